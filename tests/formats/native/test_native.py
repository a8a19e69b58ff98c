import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

import graphlift
from graphlift import ops
from graphlift.errors import GraphliftError, LimitError, ModelError, UnsupportedError
from graphlift.formats.onnx.types import to_dtype
from graphlift.ir import dtypes
from graphlift.ops.core.definition import OPS, like_first, primitive
from tests.conftest import FIXTURES
from tests.safety.mutators import join_native, split_native

SOUND = (FIXTURES / "control_flow.safetensors").read_bytes()


def edited(change):
    header, document, tensors = split_native(SOUND)
    change(document)
    return join_native(header, document, tensors)


@pytest.mark.parametrize("code", range(1, 27))
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 2)])
def test_every_dtype_keeps_its_bits(code, shape, tmp_path):
    dtype = to_dtype(code)
    items = [b"", b"a\0", b"\xff", "é".encode(), b"\0", b"long" * 99] if dtype == dtypes.STRING else [1, 0, 1, 1, 0, 2]
    array = (
        np.array(items, object if dtype == dtypes.STRING else "i1").astype(dtype)[: int(np.prod(shape))].reshape(shape)
    )
    graphlift.save(graphlift.build(lambda: ops.constant(array.T)), path := tmp_path / "model.safetensors")
    result = graphlift.load(path).run({})["output"]
    assert (result.dtype, result.shape) == (dtype, shape[::-1])
    assert result.tolist() == array.T.tolist() if dtype == dtypes.STRING else result.tobytes() == array.T.tobytes()


def test_a_file_that_is_cut_anywhere_is_refused():
    for length in range(len(SOUND)):
        with pytest.raises(ModelError, match="truncated" if length > 8 else None):
            graphlift.load(SOUND[:length])


@pytest.mark.parametrize("size", [True, 0.5, [3], {}])
def test_an_attribute_of_the_wrong_type_does_not_become_a_shape(size):
    graph = graphlift.build(lambda x: ops.ensure_shape(x, dims=[3]), x=("float32", [None]))
    header, document, tensors = split_native(graph.__reduce__()[1][0])
    document["graph"]["nodes"][0]["attrs"]["dims"] = [size]
    with pytest.raises(GraphliftError, match=r"is not a shape|damaged"):
        graphlift.load(join_native(header, document, tensors))


@pytest.mark.parametrize("keepdims", [[[]], 0.5, "no"])
def test_an_attribute_of_the_wrong_type_is_refused_though_the_rule_takes_it(keepdims):
    graph = graphlift.build(lambda x: ops.reduce_sum(x, keepdims=True), x=("float32", [3]))
    header, document, tensors = split_native(graph.__reduce__()[1][0])
    document["graph"]["nodes"][0]["attrs"]["keepdims"] = keepdims
    with pytest.raises(ModelError, match="keepdims must be of type bool"):
        graphlift.load(join_native(header, document, tensors))


def test_a_newer_version_is_refused():
    with pytest.raises(UnsupportedError, match=r"format version is 2, .* reads up to 1: upgrade"):
        graphlift.load(edited(lambda document: document.update(version=2, graph="in a new form")))


@pytest.mark.parametrize("metadata", [None, {"format": "pt"}])
def test_plain_weights_are_not_a_model(metadata):
    with pytest.raises(ModelError, match="holds weights but no graph"):
        graphlift.load(safetensors.numpy.save({"w": np.ones(2)}, metadata))


def test_subgraphs_nest_up_to_the_limit(tmp_path, monkeypatch):
    def nest(x, depth):
        return ops.cond(x > depth, lambda: nest(x, depth - 1) + 1, lambda: x)[0] if depth else x

    monkeypatch.setattr(graphlift.limits, "nesting", 33)
    for depth in (32, 33):
        graph = graphlift.build(lambda x, depth=depth: nest(x, depth), x=("int64", ()))
        graphlift.save(graph, tmp_path / f"{depth}.safetensors")
    monkeypatch.undo()
    assert graphlift.load(tmp_path / "32.safetensors")(100) == 132
    with pytest.raises(LimitError, match="GRAPHLIFT_MAX_NESTING"):
        graphlift.load(tmp_path / "33.safetensors")


def test_json_that_nests_without_end_is_refused():
    text = b'{"a":' + b"[" * 100_000
    with pytest.raises(ModelError, match="damaged"):
        graphlift.load(len(text).to_bytes(8, "little") + text)


def test_a_plugins_op_needs_its_plugin(own_rows, tmp_path):
    @primitive()
    def thrice(x):
        return 3 * x

    thrice.rule(like_first)
    graphlift.save(graphlift.build(thrice, x=("float32", ())), path := tmp_path / "model.safetensors")
    assert graphlift.load(path)(2.0) == 6
    del OPS["thrice"]
    with pytest.raises(UnsupportedError, match=r"(?s)thrice \(1 node.*--plugin"):
        graphlift.load(path)


def test_a_file_cannot_hold_the_nodes_of_another_format(tmp_path):
    graphlift.save(graphlift.load(SOUND), tmp_path / "model.pb")  # which imports the writers' own op for such nodes
    with pytest.raises(GraphliftError, match=r"(?s)unsupported ops.*_foreign"):
        graphlift.load(edited(lambda document: document["graph"]["nodes"][0].update(op="_foreign")))


def test_the_gradient_of_a_loop_opens_in_a_new_process(tmp_path):
    gradient = graphlift.grad(graphlift.load(SOUND, outputs="y"))
    graphlift.save(gradient, path := tmp_path / "gradient.safetensors")
    program = f"import graphlift; print(graphlift.load({str(path)!r})([[1, 2, 3]]))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[[8. 8. 8.]]\n"


def test_it_has_the_permissions_of_any_new_file(tmp_path):
    graphlift.save(graphlift.load(SOUND), tmp_path / "model.safetensors")
    (tmp_path / "other").touch()
    assert (tmp_path / "model.safetensors").stat().st_mode == (tmp_path / "other").stat().st_mode


def test_a_graph_past_the_headers_room_is_refused(shapes, tmp_path, monkeypatch):
    graphlift.save(shapes, tmp_path / "fits.safetensors")
    for module in ("reader", "writer"):
        monkeypatch.setattr(f"graphlift.formats.native.{module}.LARGEST_HEADER", 1000)
    with pytest.raises(graphlift.errors.LimitError, match=r"nodes take .* room for 1,000"):
        graphlift.save(shapes, tmp_path / "large.safetensors")
    with pytest.raises(graphlift.errors.LimitError, match="allows 1,000"):
        graphlift.load(tmp_path / "fits.safetensors")
    assert [path.name for path in tmp_path.iterdir()] == ["fits.safetensors"]
