"""Gradients of whole graphs. The catalogue checks each op's."""

import numpy as np
import onnx.parser
import pytest
import tensorflow as tf
from tensorflow.python.ops import control_flow_util

import graphlift
from graphlift import ops
from graphlift.errors import InputError, NotStaticError, UnsupportedError
from tests.conftest import FIXTURES
from tests.oracles import assert_same, run_onnxruntime, run_tensorflow, tensorflow_gradients

v1 = tf.compat.v1
VECTOR, SCALAR = ("float32", [None]), ("float32", [])
X = np.float32([1, -2, 3])


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def gradient_of(function, x):
    return graphlift.grad(graphlift.build(function, x=("float32", [None] * np.ndim(x))))(x)


def looped(count, step, *state):
    return ops.while_loop(lambda i, *_: i < count, lambda i, *rest: [i + 1, *step(*rest)], [0, *state])[1:]


def test_inputs_weights_and_inner_tensors_as_tensorflow(shapes, pictures):
    wrt = ["image", *shapes.weights, "dense/weights/read", "conv1/Relu", "features", "logits"]
    feeds = {"image": pictures[:4]}
    wanted = tensorflow_gradients((FIXTURES / "shapes.pb").read_bytes(), feeds, {"logits": np.ones((4, 4), "f4")}, wrt)
    found = graphlift.grad(shapes, of="logits", wrt=wrt).run(feeds)
    assert list(found) == [f"grad/{name}" for name in wrt]
    assert_same(list(found.values()), [wanted[name] for name in wrt])


def test_an_identity_has_the_gradient_of_its_own_uses():
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [], "x")
        tf.add(2 * tf.identity(x, "copy"), 5 * x, "y")
    assert graphlift.grad(graphlift.load(graph.as_graph_def()), wrt=["copy", "x", "x"])(1) == (2, 7, 7)


def test_a_weight_gets_the_gradients_of_all_calls(shapes, pictures):
    def loss(image):
        (inside,) = looped(2, lambda y: [y + shapes(image * 2)], shapes(image))
        return ops.cond(image[0, 0, 0, 0] < 99, lambda: inside + shapes(-image), lambda: inside)[0][:, 0]

    x, wrt = pictures[:2] / 4, ["conv1/weights", "dense/bias"]
    once = graphlift.grad(graphlift.build(lambda image: shapes(image)[:, 0], shapes.inputs), wrt=wrt)
    wanted = [a + 2 * b + c for a, b, c in zip(once(x), once(2 * x), once(-x))]
    assert_same(graphlift.grad(graphlift.build(loss, shapes.inputs), wrt=wrt)(x), wanted)


@pytest.mark.parametrize("wrt", [["image"], ["features", "conv1/Relu", "dense/bias"]])
def test_a_gradient_graph_keeps_the_weights_by_name(shapes, pictures, wrt):
    gradients = graphlift.grad(graphlift.build(lambda image: shapes(image)[:, 0], shapes.inputs), wrt=wrt)
    imported = graphlift.grad(shapes, "logits", wrt)
    weights = {name: -w for name, w in imported.weights.items()}
    assert "dense/weights" in weights and gradients.weights.keys() == shapes.weights.keys()
    wanted = graphlift.grad(shapes.with_weights(weights), "logits", wrt).run({"image": pictures})
    assert_same(list(imported.with_weights(weights).run({"image": pictures}).values()), list(wanted.values()))


def test_the_variables_of_a_saved_model(tmp_path):
    module = tf.Module()
    module.table, module.kernel = tf.Variable(floats(5, 3), name="table"), tf.Variable(floats(3, 3), name="kernel")

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32, "ids")])
    def call(ids):
        state = tf.zeros([1, 3])
        for i in ids:
            state = tf.tanh(state @ module.kernel + tf.gather(module.table, i))
        return {"y": state}

    tf.saved_model.save(module, tmp_path, call)
    with tf.GradientTape() as tape:
        y = call(ids := np.int32([4, 0, 4]))["y"]
    wanted = [tf.convert_to_tensor(g).numpy() for g in tape.gradient(y, [module.table, module.kernel])]
    graph = graphlift.load(tmp_path)
    assert {"table", "kernel"} <= graph.weights.keys()
    assert_same(graphlift.grad(graph, wrt=["table", "kernel"])(ids), wanted)

    @tf.function(input_signature=call.input_signature)
    def taped(ids):
        with tf.GradientTape() as tape:
            y = call(ids)["y"]
        return [tf.convert_to_tensor(g) for g in tape.gradient(y, [module.table, module.kernel])]

    tf.saved_model.save(module, tmp_path / "taped", taped)
    assert_same(graphlift.load(tmp_path / "taped", outputs=["output_0", "output_1"])(ids), wanted)


def test_a_variable_that_is_assigned_has_the_gradient_at_its_start():
    with tf.Graph().as_default() as graph:
        v = tf.raw_ops.VariableV2(shape=[], dtype=tf.float32, name="v")
        square = v * v
        with tf.control_dependencies([square]), tf.control_dependencies([v1.assign_add(v, 10.0)]):
            tf.identity(square, "y")
    assert graphlift.grad(graphlift.load(graph.as_graph_def(), "v", "y").with_weights({"v": 3}), wrt="v")() == 6


def recurrence(x):
    w = tf.constant(floats(3, 3), name="w")
    steps = tf.shape(x)[0]
    rows = tf.TensorArray(tf.float32, steps).unstack(x)

    def step(i, state, states):
        state = tf.tanh(state @ w + rows.read(i))
        state = tf.cond(i % 2 > 0, lambda: state * state, lambda: -state)
        return i + 1, state, states.write(i, state)

    _, last, states = tf.while_loop(lambda i, *_: i < steps, step, [0, x[0], tf.TensorArray(tf.float32, steps)])
    return tf.add(tf.reduce_sum(states.stack() ** 2), tf.reduce_sum(last), "y"), [x, w]


def nested_loops(x):
    def outer(i, y):
        return i + 1, tf.while_loop(lambda j, _: j <= i, lambda j, z: (j + 1, tf.sin(z * x)), [0, y])[1]

    return tf.identity(tf.while_loop(lambda i, _: i < 3, outer, [0, x])[1], "y"), [x]


def convolutions(x):
    w, depthwise, scale = (tf.constant(floats(*dims)) for dims in [(3, 3, 3, 4), (2, 2, 4, 1), (4,)])
    y = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x[None], w, 1, "SAME"), scale))
    y = tf.nn.relu6(v1.nn.fused_batch_norm(tf.nn.depthwise_conv2d(y, depthwise, [1] * 4, "SAME"), scale, scale)[0])
    y = tf.reduce_mean(tf.nn.avg_pool2d(tf.nn.max_pool2d(y, 2, 1, "SAME"), 2, 2, "SAME"), [1, 2])
    return tf.identity(tf.nn.sparse_softmax_cross_entropy_with_logits([1], y), "y"), [x, w, depthwise, scale]


def embeddings(x):
    table = tf.constant(floats(6, 3))
    rows = tf.concat([tf.nn.embedding_lookup(table, [[5, 0, 5], [1, 1, 2]]), tf.gather(x[:, 0], [[0], [3]])], 1)
    return tf.identity(tf.nn.softmax(tf.einsum("bij,bkj->bik", rows, rows))[..., 0], "y"), [x, table]


@pytest.mark.parametrize(
    ("model", "is_v2"),
    [(m, is_v2) for m in (recurrence, nested_loops) for is_v2 in (False, True)]
    + [(convolutions, True), (embeddings, True)],
)
def test_our_gradients_and_the_import_of_tensorflows(model, is_v2, monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", is_v2)
    with tf.Graph().as_default() as graph:
        y, xs = model(v1.placeholder(tf.float32, [None, 2, 3], "x"))
        forward = graph.as_graph_def()
        outputs = [tf.convert_to_tensor(g).name for g in tf.gradients(y, xs)]
    feeds = {"x": floats(4, 2, 3)}
    wanted = run_tensorflow(graph.as_graph_def().SerializeToString(), feeds, outputs)
    for source in (forward, graph.as_graph_def()):
        ours = graphlift.grad(graphlift.load(source, outputs="y"), wrt=[x.name for x in xs])
        assert_same(list(ours.run(feeds).values()), wanted)
    assert_same(list(graphlift.load(graph.as_graph_def(), outputs=outputs).run(feeds).values()), wanted)


@pytest.mark.parametrize(
    "nodes",
    [
        'y = LSTM<hidden_size = 1, direction = "forward">(x, w, r)',
        """start = Constant<value = double[1, 4, 1] {0.5, 1, 2, 3}>()  n = Constant<value = int64 {3}>()
           last, y = Loop(n, , start) <body = b (int64 i, bool go, double[?, ?, ?] s) => (bool on, t, u) {
               on = Identity(go)  row = Gather(x, i)  p = Mul(s, w)  q = Add(p, row)  t = Sin(q)  u = Mul(t, r) }>""",
    ],
    ids=["LSTM", "Loop"],
)
def test_the_initializers_of_onnx_loops_by_finite_differences(nodes):
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 18]>
        g (double[T, 1, 1] x) => (y) <double[1, 4, 1] w = {{1, -1, 0.5, 2}}, double[1, 4, 1] r = {{0.3, 0.2, -1, 1}}>
        {{ {nodes} }}""")
    graph = graphlift.load(model)
    values = {"x": floats(3, 1, 1).astype("float64")} | {name: graph.weights[name] for name in "wr"}
    for name, found in zip(values, graphlift.grad(graph, wrt=list(values))(values["x"])):
        step = 1e-6 * floats(*found.shape).astype("float64")
        ahead, behind = (graph.run(values | {name: values[name] + h})["y"].sum() for h in (step, -step))
        assert np.sum(found * step) == pytest.approx((ahead - behind) / 2, rel=1e-6)


@pytest.mark.parametrize("count", [0, 1, 4])
def test_a_loop_of_any_length(count):
    assert_same(gradient_of(lambda x: looped(count, lambda y: [y * x], x), X), (count + 1) * X**count)


def test_a_loop_whose_state_grows_and_changes_places():
    def function(x):
        return looped(3, lambda a, b: [ops.concat(b, x * x), a], ops.constant([1.0]), x)[0]

    assert_same(gradient_of(function, X), 1 + 4 * X)


EDGES = {
    "relu": (ops.relu, tf.nn.relu),
    "relu6": (ops.relu6, tf.nn.relu6),
    "abs": (abs, abs),
    "maximum": (lambda x: ops.maximum(x, x[::-1] * 2), lambda x: tf.maximum(x, x[::-1] * 2)),
    "minimum": (lambda x: ops.minimum(6, x), lambda x: tf.minimum(6.0, x)),
    "clip": (lambda x: ops.clip(x, 0, 6), lambda x: tf.clip_by_value(x, 0, 6)),
    "max": (ops.reduce_max, tf.reduce_max),
    "prod": (lambda x: ops.reduce_prod(x[1:]), lambda x: tf.reduce_prod(x[1:])),
    "leaky": (lambda x: ops.leaky_relu(x, alpha=0.2), tf.nn.leaky_relu),
    "selu": (ops.selu, tf.nn.selu),
    "power": (lambda x: abs(x) ** (x + 2), lambda x: abs(x) ** (x + 2)),
    "sqrt": (lambda x: ops.sqrt(x + 1), lambda x: tf.sqrt(x + 1)),
    "pool": (
        lambda x: ops.max_pool(x[None, None], size=[2]),
        lambda x: tf.nn.max_pool1d(x[None, :, None], 2, 1, "VALID"),
    ),
}


@pytest.mark.parametrize("name", EDGES)
def test_ties_and_edges_as_tensorflow(name):
    ours, theirs = EDGES[name]
    with tf.GradientTape() as tape:
        y = theirs(x := tf.Variable([0, 6, 6, 3, -1, 0], dtype="float32"))
    assert_same(gradient_of(ours, x.numpy()), tape.gradient(y, x).numpy())


def test_a_dimension_that_turns_out_to_be_one_is_summed_back():
    gradients = graphlift.grad(graphlift.build(lambda x, y: x * y, x=VECTOR, y=VECTOR))
    assert_same(gradients([5], X), [np.float32([2]), np.float32([5, 5, 5])])


def test_higher_orders_through_a_branch():
    graph = graphlift.build(lambda x: ops.cond(x > 0, lambda: x**4, lambda: ops.sin(x)), x=SCALAR)
    for positive, negative in [(32, np.cos(-1)), (48, -np.sin(-1)), (48, -np.cos(-1))]:
        graph = graphlift.grad(graph)
        assert [graph(2), graph(-1)] == pytest.approx([positive, negative])


@pytest.mark.parametrize("product", [ops.reduce_prod, lambda x: ops.cumprod(x, 0)[-1]])
def test_the_second_derivative_of_a_product_at_zeros(product):
    first = graphlift.grad(graphlift.build(product, x=VECTOR))
    assert graphlift.grad(first)([0, 0, 3]).tolist() == [3, 3, 0]
    assert graphlift.grad(first)([0, 2, 3]).tolist() == [5, 3, 2]


def test_the_gradient_of_a_gradient_for_a_weight(shapes, pictures):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(v1.GraphDef.FromString((FIXTURES / "shapes.pb").read_bytes()), name="")
        y, x, w = map(graph.get_tensor_by_name, ["logits:0", "image:0", "conv2/weights:0"])
        (second,) = tf.gradients(tf.gradients(y, x), w)
    feeds = {"image": pictures[:2]}
    wanted = run_tensorflow(graph.as_graph_def().SerializeToString(), feeds, [second.name])
    assert_same(list(graphlift.grad(graphlift.grad(shapes, "logits"), wrt="conv2/weights").run(feeds).values()), wanted)


def test_a_gradient_graph_is_saved_in_every_format(shapes, pictures, tmp_path):
    def loss(image):
        return ops.cond(image[0, 0, 0, 0] < 99, lambda: shapes(image)[:, 0], lambda: image[:, 0, 0, 0])

    gradients = graphlift.grad(graphlift.build(loss, shapes.inputs), wrt=["image", *shapes.weights])
    feeds = {"image": pictures[:4] / 4}
    wanted = list(gradients.run(feeds).values())
    for name, run in {"a.onnx": run_onnxruntime, "a.pb": run_tensorflow, "a.safetensors": None, "saved": None}.items():
        names = graphlift.save(gradients, tmp_path / name)
        outputs = [names[output] for output in gradients.outputs]
        assert_same(list(graphlift.load(tmp_path / name).run(feeds, outputs).values()), wanted, 1e-3)
        if run:
            assert_same(run((tmp_path / name).read_bytes(), feeds, outputs), wanted, 1e-3)


def test_the_gradient_of_a_loop_is_first_order_and_native(tmp_path):
    gradients = graphlift.grad(graphlift.build(lambda x: looped(2, lambda y: [y * x], x), x=VECTOR))
    for name in ("a.onnx", "a.pb", "saved"):
        with pytest.raises(UnsupportedError, match="the gradient of a loop can only be saved in the native format"):
            graphlift.save(gradients, tmp_path / name)
    graphlift.save(gradients, tmp_path / "a.safetensors")
    for graph in (gradients, graphlift.load(tmp_path / "a.safetensors")):
        assert_same(graph(X), 3 * X**2)
        with pytest.raises(UnsupportedError, match="cannot be differentiated again"):
            graphlift.grad(graph)


@pytest.fixture
def mystery(own_rows):
    @graphlift.custom_op
    def mystery(x):
        return x + 1

    return mystery


def as_bits(x):
    return ops.bitcast(x, dtype="int32")


@pytest.mark.parametrize(
    ("function", "op"),
    [
        (lambda f, x: x + f(x), "custom.mystery"),
        (lambda f, x: ops.cond(x[0] > 0, lambda: x, lambda: f(x)), "custom.mystery"),
        (lambda f, x: looped(2, lambda a, b: [b, f(a)], x, x)[0], "custom.mystery"),
        (lambda f, x: ops.bitcast(as_bits(x), dtype="float32"), "bitcast"),
        (
            lambda f, x: ops.bitcast(ops.cond(x[0] > 0, lambda: as_bits(x), lambda: as_bits(-x))[0], dtype="f4"),
            "bitcast",
        ),
        (lambda f, x: ops.parse_number(ops.format_number(x), dtype="float32"), "format_number"),
    ],
)
def test_an_op_without_a_gradient_is_named(mystery, function, op):
    with pytest.raises(UnsupportedError, match=f"{op} has no gradient"):
        gradient_of(lambda x: function(mystery, x), X)


@pytest.mark.parametrize(
    ("function", "wanted"),
    [
        (lambda f, x: x * ops.stop_gradient(f(x)), X + 1),
        (lambda f, x: x * f(ops.stop_gradient(x)), X + 1),
        (lambda f, x: x * f(ops.floor(x)), X + 1),
        (lambda f, x: looped(2, lambda a, b: [a * b, f(b)], x, X)[0], X * (X + 1)),
        (lambda f, x: looped(2, lambda a, b: [a * 2, f(a)], x, x)[0], 0 * X + 4),
        (lambda f, x: ops.argmax(f(x), 0).astype("float32"), 0 * X),
    ],
)
def test_an_op_that_is_off_the_path_needs_no_gradient(mystery, function, wanted):
    assert_same(gradient_of(lambda x: function(mystery, x), X), wanted)


def test_the_backward_pass_sees_the_same_random_numbers():
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [100], "x")
        tf.square(tf.multiply(tf.negative(x, "h"), tf.random.uniform([100]), "noisy"), "y")
    model = graphlift.load(graph.as_graph_def())
    for_x, for_h = graphlift.grad(graphlift.build(lambda a, b: model(a + b), a=model.inputs["x"], b=model.inputs["x"]))(
        np.ones(100), np.zeros(100)
    )
    assert_same(for_x, for_h)
    assert for_x.std() > 0.1
    with pytest.raises(UnsupportedError, match="drawn twice"):
        graphlift.grad(model, wrt=["x", "h"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "name one tensor"),
        ({"of": ["y"]}, "name one tensor"),
        ({"of": "z"}, "no tensor called 'z'"),
        ({"of": "m"}, "'m' is int32"),
        ({"of": "y", "wrt": "n"}, "'n' is int32"),
        ({"of": "y", "wrt": []}, "wrt="),
        ({"graph": abs}, "takes a graph"),
    ],
)
def test_mistakes_are_named(options, cause):
    graph = graphlift.build(lambda x, n: {"y": -x, "m": -n}, x=VECTOR, n=("int32", []))
    with pytest.raises(InputError, match=cause):
        graphlift.grad(**{"graph": graph} | options)


@pytest.mark.parametrize(
    "function", [lambda x: x @ X, lambda x: ops.gemm(x, X[None], transpose_b=True, transpose_a=True)]
)
def test_an_open_rank_asks_for_shapes(function):
    with pytest.raises(NotStaticError, match="rank"):
        graphlift.grad(graphlift.build(function, x=("float32", None)))
