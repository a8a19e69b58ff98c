"""TensorFlow.js's graph models and weights. Its layers models are Keras's, but for how weights are named."""

import base64
import json
import shutil

import numpy as np
import pytest

import graphlift
from graphlift.errors import ModelError
from graphlift.formats.tfjs.weights import read_weights
from tests import oracles
from tests.formats.keras.models import VERSIONS, predict, randomize
from tests.safety.specimens import FIXTURES

FLOATS = {"type": "DT_FLOAT"}
X = np.random.default_rng(0).normal(size=(1, 2, 2, 3)).astype("float32")


def write(folder, topology, weights):
    entries = [{"name": name, "shape": x.shape, "dtype": x.dtype.name} for name, x in weights.items()]
    (folder / "shard").write_bytes(b"".join(x.tobytes() for x in weights.values()))
    model = {"modelTopology": topology, "weightsManifest": [{"paths": ["shard"], "weights": entries}]}
    (folder / "model.json").write_text(json.dumps(model))
    return folder / "model.json"


def texts(*items):
    return [base64.b64encode(item.encode()).decode() for item in items]


def node(name, op, *inputs, **attrs):
    return {"name": name, "op": op, "input": inputs, "attr": attrs or {"T": FLOATS}}


def constant(name, dtype="DT_FLOAT"):
    return node(name, "Const", dtype={"type": dtype}, value={"tensor": {"dtype": dtype}})


def fused(op, *inputs, steps, **attrs):
    window = {"strides": {"list": {"i": ["1"] * 4}}, "padding": {"s": texts("SAME")[0]}}
    return node("y", op, *inputs, T=FLOATS, fused_ops={"list": {"s": texts(*steps)}}, **window, **attrs)


SCALES, BIAS, SLOPES = np.float32([1, -2, 3]), np.float32([0.5, 0, -1]), np.float32([0.1, 2, -1])
WEIGHTS = {"full": np.diag(SCALES)[None, None], "each": SCALES.reshape(1, 1, 3, 1), "bias": BIAS, "slopes": SLOPES}
SUMS = X * SCALES + BIAS


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (
            fused("_FusedConv2D", "x", "full", "bias", "slopes", steps=["BiasAdd", "Prelu"]),
            np.where(SUMS > 0, SUMS, SUMS * SLOPES),
        ),
        (
            fused("_FusedConv2D", "x", "full", "bias", steps=["BiasAdd", "LeakyRelu"], leakyrelu_alpha={"f": 0.5}),
            np.maximum(SUMS, SUMS / 2),
        ),
        (fused("FusedDepthwiseConv2dNative", "x", "each", "bias", steps=["BiasAdd", "Relu6"]), SUMS.clip(0, 6)),
        (fused("FusedDepthwiseConv2dNative", "x", "each", steps=["NoOp", "Relu"]), (X * SCALES).clip(0)),
        (node("y", "Prelu", "x", "slopes"), np.where(X > 0, X, X * SLOPES)),
    ],
)
def test_fused_ops(last, expected, tmp_path):
    shape = {"shape": {"dim": [{"size": size} for size in X.shape]}}
    nodes = [node("x", "Placeholder", dtype=FLOATS, shape=shape), *map(constant, WEIGHTS), last]
    path = write(tmp_path, {"node": nodes}, WEIGHTS)
    oracles.assert_same(graphlift.load(path, outputs="y")(X), expected)
    report = graphlift.validate(path, outputs="y")
    assert report.ok
    assert "in TensorFlow" in str(report)


def test_a_function_with_weights_and_a_fused_op(tmp_path):
    signature = {"name": "f", "inputArg": [{"name": "a", **FLOATS}], "outputArg": [{"name": "b", **FLOATS}]}
    body = [constant("slopes"), node("bent", "Prelu", "a", "slopes:output:0")]
    function = {"signature": signature, "nodeDef": body, "ret": {"b": "bent:activations:0"}}
    types = {"list": {"type": ["DT_FLOAT"]}}
    nodes = [
        node("x", "Placeholder", dtype=FLOATS),
        node("y", "PartitionedCall", "x", Tin=types, Tout=types, f={"func": {"name": "f"}}),
    ]
    path = write(tmp_path, {"node": nodes, "library": {"function": [function]}}, {"f/slopes": SLOPES})
    oracles.assert_same(graphlift.load(path)(X), np.where(X > 0, X, X * SLOPES))


def test_a_constant_keeps_the_dtype_of_its_node(tmp_path):
    path = write(tmp_path, {"node": [constant("y", "DT_INT64")]}, {"y": np.int32([1, -2])})
    oracles.assert_same(graphlift.load(path, outputs="y").run({})["y"], np.int64([1, -2]))


@pytest.mark.parametrize(
    ("entry", "data", "expected"),
    [
        ({"dtype": "float32", "quantization": {"dtype": "float16"}}, np.float16([1.5, -2]), np.float32([1.5, -2])),
        (
            {"dtype": "float32", "quantization": {"dtype": "uint16", "scale": 0.5, "min": -1}},
            np.uint16([0, 300]),
            np.float32([-1, 149]),
        ),
        (
            {"dtype": "int32", "quantization": {"dtype": "uint8", "scale": 0.3, "min": -1}},
            np.uint8([1, 9]),
            np.int32([-1, 2]),
        ),
        ({"dtype": "bool"}, np.uint8([1, 0]), np.array([True, False])),
        ({"dtype": "string"}, np.frombuffer(b"\2\0\0\0hi\0\0\0\0", "uint8"), np.array([b"hi", b""], object)),
    ],
)
def test_weights(entry, data, expected, tmp_path):
    (tmp_path / "shard").write_bytes(data.tobytes())
    manifest = [{"paths": ["shard"], "weights": [{"name": "w", "shape": [2], **entry}]}]
    oracles.assert_same(read_weights(manifest, tmp_path / "model.json")["w"], expected)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_layers_model_finds_its_weights_by_name(version, tmp_path):
    keras, layers = VERSIONS[version], VERSIONS[version].layers
    inner = keras.Sequential([layers.DepthwiseConv2D(1), layers.BatchNormalization(), layers.SeparableConv2D(2, 1)])
    stack = [
        inner,
        layers.Reshape([4, 2]),
        layers.TimeDistributed(layers.Dense(2)),
        layers.Bidirectional(layers.SimpleRNN(2)),
    ]
    model = randomize(keras.Sequential([keras.Input(X.shape[1:]), *stack, layers.Dense(4), layers.Dense(4)]))
    weights = {
        getattr(x, "path", x.name).removesuffix(":0"): np.asarray(x)
        for layer in model.layers[::-1]
        for x in layer.weights
    }
    topology = {"keras_version": keras.__version__, "model_config": json.loads(model.to_json())}
    oracles.assert_same(graphlift.load(write(tmp_path, topology, weights))(X), predict(model, {"x": X})[0])


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "'group1-shard2of2.bin' is not beside it"), (b"\0", "'bias' needs 8 bytes"), (bytes(9), "3 bytes fewer")],
)
def test_a_missing_or_wrong_shard(content, message, tmp_path):
    shard = shutil.copytree(FIXTURES / "tfjs_graph", tmp_path / "model") / "group1-shard2of2.bin"
    shard.write_bytes(content) if content else shard.unlink()
    with pytest.raises(ModelError, match=message):
        graphlift.load(tmp_path / "model")


def test_a_shard_outside_the_folder(tmp_path):
    model = shutil.copytree(FIXTURES / "tfjs_graph", tmp_path / "model") / "model.json"
    shutil.move(model.with_name("group1-shard1of2.bin"), tmp_path)
    model.write_text(model.read_text().replace("group1-shard1", "../group1-shard1"))
    with pytest.raises(ModelError, match="outside the model's folder"):
        graphlift.load(model)
