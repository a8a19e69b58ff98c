"""The table against JAX itself. tests/benchmarks/jax_programs.py runs every program, in every form and target."""

import functools

import jax
import numpy as np
import onnx
import pytest

import graphlift
from fixtures import make_jax
from graphlift import mapping
from graphlift.errors import GraphliftError
from graphlift.formats.stablehlo.bytecode import parse
from graphlift.formats.stablehlo.program import row_for, walk
from tests import oracles
from tests.conftest import FIXTURES
from tests.formats.stablehlo.programs import PROGRAMS, expected_of, exported, feeds_of
from tests.formats.stablehlo.texts import TEXTS, module_of

# JAX spells these with ops that other programs cover, and takes long to compile them.
LEFT_OUT = ("special.", "random.", "linalg.", "nn.", "resize", "gamma", "randint", "permutation", "truncated_normal")
CHECKED = [name for name in PROGRAMS if not name.startswith(LEFT_OUT)]
EARLY = FIXTURES / "jax_0.4.20.mlirbc"


@functools.cache
def module(name):
    return exported(PROGRAMS[name], is_open=True) or exported(PROGRAMS[name], is_open=False)


@functools.cache
def expected(name):
    return expected_of(PROGRAMS[name])


@pytest.mark.parametrize("name", CHECKED)
def test_a_program_gives_what_jax_does(name):
    results = graphlift.load(module(name)).run(feeds_of(PROGRAMS[name]))
    oracles.assert_same(list(results.values()), expected(name), 3e-4)


@pytest.mark.parametrize("name", TEXTS)
def test_what_jax_does_not_emit(name):
    text = TEXTS[name]
    oracles.assert_same(graphlift.load(module_of(text)).run({"arg0": text.x})["result0"], text.expected)


def test_the_custom_calls_of_early_versions():
    a = np.random.default_rng(0).normal(size=(4, 4)).astype("f4")
    results = graphlift.load(EARLY).run({"arg0": a})
    oracles.assert_same(list(results.values()), list(map(np.asarray, make_jax.early(a))), 3e-4)


def test_every_row_has_a_case():
    """Rows that share their function, as LAPACK's four dtypes do, count as one."""
    modules = [*map(module, CHECKED), *map(module_of, TEXTS.values()), EARLY.read_bytes()]
    used = {row_for(operation).function.__code__ for data in modules for operation in walk(parse(data))}
    unused = [row.full_name for row in mapping.stablehlo if row.function.__code__ not in used]
    assert unused == ["custom_call.tf.call_tf_function"]  # which needs a SavedModel, as in test_saved_models.py


@pytest.mark.parametrize(
    ("name", "most", "present"),
    [
        ("gelu exact", 1, "Gelu"),
        ("layer norms", 2, "LayerNormalization"),
        ("average pool", 5, "AveragePool"),
        ("max pool", 3, "MaxPool"),
        ("conv", 3, "Conv"),
        ("bi,ij->bj", 1, "MatMul"),
        ("embedding", 5, "Gather"),
        ("lstm backwards", 20, "LSTM"),
        ("attention", 45, "Softmax"),
        ("transformer", 50, "Gelu LayerNormalization Softmax"),
    ],
)
def test_the_written_onnx_is_short_and_keeps_the_batch_open(name, most, present, tmp_path):
    graph = graphlift.load(module(name))
    graphlift.save(graph, path := tmp_path / "m.onnx")
    model = onnx.load(path)
    assert len(model.graph.node) <= most
    assert set(present.split()) <= {node.op_type for node in model.graph.node}
    assert not model.graph.input[0].type.tensor_type.shape.dim[0].dim_value
    results = oracles.run_onnxruntime(path.read_bytes(), feeds_of(PROGRAMS[name]), list(graph.outputs))
    oracles.assert_same(results, expected(name), 3e-4)


def test_a_gradient_through_a_scan_is_that_of_jax():
    graph = graphlift.load(exported(PROGRAMS["lstm gradient"]._replace(function=PROGRAMS["lstm"].function), True))
    loss = graphlift.build(lambda x: graphlift.ops.reduce_sum(graph(x)[2]), graph.inputs)
    (found,) = graphlift.grad(loss).run(feeds_of(PROGRAMS["lstm gradient"])).values()
    oracles.assert_same(found, expected("lstm gradient")[0], 3e-4)


def test_the_gradient_of_an_exact_gelu_is_finite_near_zero():
    graph = graphlift.load(module("gelu exact"))
    loss = graphlift.build(lambda x: graphlift.ops.reduce_sum(graph(x)), graph.inputs)
    (found,) = graphlift.grad(loss).run({"arg0": np.float32([[0, 1e-4, -1e-3, 1, 20, -20]])}).values()
    np.testing.assert_allclose(found, [[0.5, 0.50008, 0.4992, 1.08332, 1, 0]], atol=1e-5)


@pytest.mark.parametrize(
    ("shapes", "message"), [([(3, 6), (1, 6)], "inconsistency between dimension size"), ([(0, 6), (0, 6)], ">= 1")]
)
def test_the_assertions_on_shapes_are_checked(shapes, message):
    with pytest.raises(GraphliftError, match=message):
        graphlift.load(module("clamp")).run({f"arg{i}": np.ones(shape, "f4") for i, shape in enumerate(shapes)})


@pytest.mark.parametrize(
    "function",
    [
        lambda x: jax.lax.reduce(x, 0.0, lambda total, y: total + y * y, [0]),
        lambda x: jax.lax.reduce_window(x, 0.0, lambda total, y: total - y, [3], [1], "VALID"),
    ],
)
def test_a_reduction_that_depends_on_its_order_is_refused(function):
    exported = jax.export.export(jax.jit(function))(np.ones(5, "float32"))
    with pytest.raises(GraphliftError, match="not associative"):
        graphlift.load(exported.mlir_module_serialized)
