import pickle

import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.errors import GraphliftError, InputError, OpError
from tests.conftest import FIXTURES
from tests.oracles import assert_same, run_onnxruntime, run_tensorflow

VECTOR, SCALAR = ("float32", [None]), ("float32", [])
X = np.float32([[1, -2, 3], [0.5, 4, -1]])

EXPRESSIONS = {
    "arithmetic": lambda x: (2 - x) * x / 3 + -x + abs(x) ** 2,
    "reflected": lambda x: X[0] * x + 2**x - 1 / x + np.float32(2) * x,
    "floor": lambda x: x // 2 + x % 2 + 7 % x,
    "product": lambda x: X.T @ x @ X[0],
    "logic": lambda x: ((x > 0) & ~(x >= 3)) | ((x < -1) ^ (x <= 0.5)),
    "slices": lambda x: x[::-1, None, 1:][..., -1],
    "rows": lambda x: sum(row for row in x),
    "cast": lambda x: x.astype("int32") * 2,
    "ops": lambda x: ops.softmax(ops.concat(x, ops.relu(x), axis=1), axis=0),
    "lists": lambda x: ops.reshape(ops.concat([x, -x], axis=1), [ops.shape(x)[1], -1]),
    "branch": lambda x: ops.cond(ops.reduce_sum(x) > 0, lambda: x * 2, lambda: x)[0],
    "loop": lambda x: ops.while_loop(lambda y: ops.reduce_max(y) < 50, lambda y: [y * 2 + x], [x])[0],
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_a_function_gives_the_same_on_arrays_and_as_a_graph(name):
    function = EXPRESSIONS[name]
    eager = function(X)
    assert isinstance(eager, np.ndarray)
    assert_same(graphlift.build(function, x=("float32", [2, None]))(X), eager)


def test_eager_calls_give_the_right_numbers():
    assert EXPRESSIONS["loop"](X).tolist() == (15 * X).tolist()
    assert ops.concat([X[0], X[1]]).tolist() == X.ravel().tolist()
    assert ops.reduce_sum([[1, 2], [3, 4]], [0]).tolist() == [4, 6]


def test_outputs_are_named_by_what_the_function_returns():
    assert list(graphlift.build(lambda x: x + 1, x=X).outputs) == ["output"]
    assert list(graphlift.build(lambda x: (x, -x), x=X).outputs) == ["output_0", "output_1"]
    graph = graphlift.build(lambda x: {"same": x, "two": 2.0}, {"a/b": X})
    assert_same(list(graph.run({"a/b": X}).values()), [X, np.float32(2)])


def test_inputs_go_to_the_parameters_of_their_names():
    assert graphlift.build(lambda x, y: x - y, y=SCALAR, x=SCALAR).run({"x": 5, "y": 1})["output"] == 4
    assert graphlift.build(lambda a, b: a - b, y=SCALAR, x=SCALAR).run({"x": 5, "y": 1})["output"] == -4


def test_a_graph_keeps_its_own_copy_of_an_array():
    factor = np.float32([1, 2])
    graph = graphlift.build(lambda x: x * factor, x=VECTOR)
    factor[:] = 0
    assert graph([3, 3]).tolist() == [3, 6]


@pytest.mark.parametrize(
    ("function", "spec", "cause"),
    [
        (lambda x: x, "float32", "describe the input 'x'"),
        (lambda x: x, ("float32", [2.5]), "describe the input 'x'"),
        (lambda x: x, ("real", [2]), "describe the input 'x'"),
        (lambda x, y: x, VECTOR, "cannot take the inputs"),
        (lambda x: None, VECTOR, "must return a value"),
        (lambda x: [x, [x]], VECTOR, "must return a value"),
        (lambda x: {0: x}, VECTOR, "named by text"),
        (lambda x: {"x": -x}, VECTOR, "both an input and an output"),
        (lambda x: x if x > 0 else -x, SCALAR, "no truth value"),
        (lambda x: x + np.ones(2), VECTOR, "one dtype, not float32 and float64"),
        (lambda x: x + X, ("float32", [2]), "do not broadcast"),
        (lambda x: x * (x == 0), VECTOR, "ops.equal"),
        (lambda x: x * (x != 0), VECTOR, "ops.equal"),
        (lambda x: x[True], VECTOR, "an index must be a scalar"),
        (lambda x: np.sort(x), VECTOR, "graphlift.ops"),
        (lambda x: np.mean([x, x]), VECTOR, "graphlift.ops"),
    ],
)
def test_mistakes_are_named(function, spec, cause):
    with pytest.raises(GraphliftError, match=cause):
        graphlift.build(function, x=spec)


def test_an_ill_typed_branch_is_a_warning_and_an_error_when_it_is_taken():
    with pytest.warns(UserWarning, match="add: inputs must have one dtype"):
        graph = graphlift.build(lambda x: ops.cond(x > 0, lambda: x, lambda: x + np.ones(2)), x=SCALAR)
    assert graph(1) == 1
    with pytest.raises(GraphliftError, match="add: inputs must have one dtype"):
        graph(-1)


def test_a_value_of_another_graph_is_refused(shapes):
    with pytest.raises(InputError, match="another graph"):
        graphlift.build(lambda x: x + shapes.outputs["probabilities"], x=VECTOR)


def test_a_built_graph_is_saved_in_every_format(shapes, pictures, tmp_path):
    graph = graphlift.build(lambda x: {"best": ops.reduce_max(shapes(x / 255), [1])}, x=shapes.inputs["image"])
    feeds, wanted = {"x": pictures * 255}, shapes(pictures).max(1)
    for name in ("a.onnx", "a.pb", "a.safetensors", "saved"):
        graphlift.save(graph, tmp_path / name)
        assert_same(graphlift.load(tmp_path / name).run(feeds)["best"], wanted)
    assert_same(run_onnxruntime((tmp_path / "a.onnx").read_bytes(), feeds, ["best"]), [wanted])
    assert_same(run_tensorflow((tmp_path / "a.pb").read_bytes(), feeds, ["best"]), [wanted])
    assert_same(pickle.loads(pickle.dumps(graph))(pictures * 255), wanted)


def called_in_many_places(model):
    def function(image):
        outside = model(image) + model(-image)
        (chosen,) = ops.cond(ops.reduce_sum(image) > -1e9, lambda: model(image * 2), lambda: outside)
        return ops.while_loop(lambda i, _: i < 2, lambda i, y: [i + 1, y + model(image[::-1])], [0, outside + chosen])[
            1
        ]

    return function


def test_every_call_of_a_graph_uses_the_same_weights(shapes, pictures):
    graph = graphlift.build(called_in_many_places(shapes), shapes.inputs)
    assert graph.weights.keys() == shapes.weights.keys()
    for weights in ({}, {"dense/bias": [1, 2, 3, 4]}):
        model, x = shapes.with_weights(weights), pictures[:3]
        assert_same(graph.with_weights(weights)(x), model(x) + model(-x) + model(2 * x) + 2 * model(x[::-1]))


def test_a_weight_that_only_a_branch_uses_keeps_its_name(shapes):
    def function(image):
        return ops.cond(ops.reduce_sum(image) > 0, lambda: shapes(image), lambda: image[:, 0, :4, 0])

    assert graphlift.build(function, shapes.inputs).weights.keys() == shapes.weights.keys()


def test_a_name_that_would_mean_two_tensors_is_numbered(shapes, pictures):
    other = graphlift.load(FIXTURES / "shapes.pb").with_weights({"dense/bias": [1, 2, 3, 4]})
    graph = graphlift.build(lambda image: shapes(image) - other(image), shapes.inputs)
    assert graph.weights["2/dense/bias"].tolist() == [1, 2, 3, 4]
    assert_same(graph.run({"image": pictures}, "1/probabilities")["1/probabilities"], shapes(pictures))
    with pytest.raises(InputError, match=r"did you mean '[12]/dense/bias"):
        graph.with_weights({"dense/bias": [0, 0, 0, 0]})


def test_an_argument_must_fit_the_called_graph(shapes, pictures):
    with pytest.raises(InputError, match="the input 'image' takes float32"):
        graphlift.build(shapes, x=("float32", [None, 8, 8, 1]))
    graph = graphlift.build(shapes, x=("float32", None))
    assert_same(graph(pictures), shapes(pictures))
    with pytest.raises(OpError, match="actual and expected shapes"):
        graph(pictures[:, :8])


def test_weights_become_inputs_and_constants_again(shapes, pictures):
    weights = shapes.weights
    assert list(weights) == [f"{layer}/{kind}" for layer in ("conv1", "conv2", "dense") for kind in ("weights", "bias")]
    assert not weights["dense/bias"].flags.writeable
    opened = shapes.with_inputs(*weights)
    assert list(opened.inputs) == ["image", *weights] and not opened.weights
    assert_same(opened(pictures, *weights.values()), shapes(pictures))
    bias = np.float32([0, 0, 0, 1e4])
    closed = opened.with_weights(weights | {"dense/bias": bias})
    bias[:] = 0
    assert list(closed.inputs) == ["image"] and (closed(pictures).argmax(1) == 3).all()
    assert (shapes(pictures).argmax(1) != 3).any()
    with pytest.raises(InputError, match=r"'dense/bias' takes float32\[4\]"):
        shapes.with_weights({"dense/bias": [1.0]})
