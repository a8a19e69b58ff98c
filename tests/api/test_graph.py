import weakref

import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.errors import InputError, NotStaticError
from graphlift.runtime import Executor
from tests import oracles
from tests.conftest import FIXTURES
from tests.models import graph_def, onnx_text


def test_any_tensor_is_an_input_or_an_output_under_the_callers_spelling(shapes, pictures):
    results = shapes.run({"image:0": pictures}, ["features:0", "probabilities"])
    assert list(results) == ["features:0", "probabilities"]
    head = graphlift.load(FIXTURES / "shapes.pb", inputs=["features"])
    assert [(name, value.shape) for name, value in head.inputs.items()] == [("features", (None, 16))]
    oracles.assert_same(head(results["features:0"]), results["probabilities"])


def test_the_format_is_told_by_content(shapes, pictures, tmp_path):
    for suffix in ("onnx", "pb", "safetensors"):
        graphlift.save(shapes, path := tmp_path / f"model.{suffix}")
        misnamed = path.rename(tmp_path / f"{suffix}.{'onnx' if suffix == 'pb' else 'pb'}")
        for source in (misnamed, str(misnamed), misnamed.read_bytes()):
            oracles.assert_same(graphlift.load(source)(pictures), shapes(pictures))


def test_feeds_stay_as_they_are_and_results_are_the_callers_own():
    weights = np.float32([1, 2])
    graph = graphlift.build(lambda x: [x, ops.constant(weights), ops.relu(ops.reshape(x, [2]))], x=("float32", [2]))
    feed = np.float32([-3, 4])
    for result in graph(feed):
        result[:] = 9
    assert feed.tolist() == [-3, 4]
    assert [result.tolist() for result in graph(feed)] == [[-3, 4], [1, 2], [0, 4]]


@pytest.mark.parametrize(
    "convert", [np.asfortranarray, lambda x: x.astype(">f4"), lambda x: x.astype("f8"), np.ndarray.tolist]
)
def test_feeds_as_users_have_them(shapes, pictures, convert):
    oracles.assert_same(shapes(convert(pictures[:2])), shapes(pictures[:2]))


@pytest.mark.parametrize(
    ("dtype", "feed", "cause"),
    [
        ("int32", np.float32([1.5]), "its feed is float32"),
        ("float32", np.uint8([1]), "its feed is uint8"),
        ("int8", [300], "300, which does not fit"),
        ("float32", np.float64([1e300]), "does not fit"),
        ("float32", [[1], [2, 3]], "inhomogeneous"),
    ],
)
def test_a_feed_is_not_converted_where_that_could_change_its_meaning(dtype, feed, cause):
    with pytest.raises(InputError, match=f"the input 'x' takes {dtype}.*{cause}"):
        graphlift.build(lambda x: -x, x=(dtype, None))(feed)


def test_an_open_rank_is_settled_by_each_feed(tmp_path):
    def build(tf):
        x = tf.placeholder("float32", None, "x")
        tf.einsum("...i,...i->...", x, x, name="y")

    graph = graphlift.load(graph_def(build))
    for x in (np.ones(3, "f4"), np.ones((2, 4), "f4")):
        oracles.assert_same(graph(x), (x * x).sum(-1))
    with pytest.raises(NotStaticError, match="--shape"):
        graphlift.save(graph, tmp_path / "model.onnx")


def test_only_what_the_outputs_need_is_imported():
    model = onnx_text("(float[2] x, float[2] z) => (float[2] y, float[2] w)", "y = Neg(x) w = Unheard(z)")
    assert list(graphlift.load(model, outputs=["y"]).inputs) == ["x"]


def test_a_tensor_is_freed_after_its_last_use():
    alive = []

    def watch(node, function):
        def run(*arrays, **named):
            (result,) = function(*arrays, **named)
            alive.append(sum(reference() is not None for reference in made))
            made.append(weakref.ref(result))
            return [result]

        return run

    def chain(x):
        for _ in range(10):
            x = ops.cumsum(x, 0)
        return x

    made = []
    Executor(graphlift.build(chain, x=("float32", [4]))._cut.graph, watch)(np.ones(4, "f4"))
    assert len(alive) == 10 and max(alive) <= 1
