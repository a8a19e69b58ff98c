import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.errors import InputError
from tests.formats.tflite.written import Written, normal, written

STEP = 0.05


def rounded(x, scale=STEP, zero=-3, dtype="int8"):
    grid = np.float32(scale), np.array(zero + 128 * (dtype == "uint8"), dtype)
    return ops.dequantize(ops.quantize(x, *grid, dtype=dtype), *grid, dtype="float32")


def weights(*shape, axis=None, zero=None, seed=0):
    codes = np.random.default_rng([seed, *shape]).integers(-127, 128, shape).astype("int8")
    scale = 0.002 if axis is None else np.linspace(0.001, 0.003, shape[axis])
    return ops.dequantize(codes, np.float32(scale), zero, dtype="float32", axis=axis or 0)


def six_convolutions(x, dtype="int8"):
    x = rounded(x, dtype=dtype)
    for seed in range(6):
        y = ops.conv(x, weights(4, 4, 3, 3, axis=0, seed=seed), normal(4) / 9, padding=((1, 1), (1, 1)))
        x = rounded(ops.relu(y), dtype=dtype)
    return x


def float_ops(file):
    """Those that neither read nor write codes."""
    sides = [file.types([*operator["inputs"][:3], *operator["outputs"]]) for operator in file.operators]
    return [op for op, types in zip(file.ops, sides) if not {"INT8", "UINT8", "INT16"} & set(types)]


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_six_convolutions_with_relus_are_six_integer_kernels(dtype, tmp_path):
    file = written(lambda x: six_convolutions(x, dtype), tmp_path, atol=2.01 * STEP, x=normal(1, 4, 6, 6))
    assert [op for op in file.ops if op != "TRANSPOSE"] == ["QUANTIZE", *["CONV_2D"] * 6, "DEQUANTIZE"]
    first = file.operators[file.ops.index("CONV_2D")]
    assert file.types([*first["inputs"], *first["outputs"]]) == ["INT8", "INT8", "INT32", "INT8"]


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_inputs_and_outputs_are_integers_on_request(dtype, tmp_path):
    def classifier(x):
        features = rounded(ops.reduce_mean(six_convolutions(x), [2, 3]), 0.01)
        return ops.softmax(rounded(features @ weights(4, 3), 0.002))

    graph = graphlift.build(classifier, x=("float32", [None, 4, 6, 6]))
    report = graphlift.convert(graph, path := tmp_path / "m.tflite", integer_io=dtype, inputs_as_nhwc=["x"])
    assert report.ok, report
    file = Written(path)
    assert file.types([*file.main["inputs"], *file.main["outputs"]]) == [dtype.upper()] * 2
    assert "FLOAT32" not in file.types(range(len(file.main["tensors"])))


def test_a_float_model_has_no_integer_inputs_to_give(tmp_path):
    with pytest.raises(InputError, match="quantises none"):
        graphlift.convert(graphlift.build(ops.relu, x=("float32", [2])), tmp_path / "m.tflite", integer_io="int8")


LAST = {"channels_last": True}
NORM = [np.float32([1.5, -0.5, 1, 2]), normal(4), normal(4, seed=1), np.float32([1, 2, 3, 4])]
LAYERS = {
    "depthwise": lambda x: ops.relu6(
        ops.conv(x, weights(3, 3, 1, 8, axis=3), groups=4, padding=((2, 0), (0, 1)), **LAST)
    ),
    "over time": lambda x: ops.relu(ops.conv(x[:, 0], weights(3, 4, 5, axis=2), **LAST) + normal(5)),
    "transposed": lambda x: ops.conv_transpose(x, weights(3, 3, 5, 4, axis=2), normal(5), strides=(2, 2), **LAST),
    "normalised": lambda x: ops.relu(ops.batch_norm(ops.conv(x, weights(1, 1, 4, 4), **LAST), *NORM, **LAST)),
    "lopsided weights": lambda x: ops.conv(x, weights(3, 3, 4, 2, zero=np.int8(9)), **LAST),
    "dense": lambda x: ops.reshape(x, [2, -1]) @ weights(100, 3, axis=1) + normal(3),
    "sum": lambda x: ops.relu(x + rounded(x[:, ::-1], 0.1)),
    "product": lambda x: x * rounded(ops.sigmoid(x), 1 / 255, -128),
    "joined": lambda x: ops.concat(ops.pad(x, [[0, 0], [0, 0], [0, 0], [1, 0]]), rounded(x + x, 0.1), axis=3),
    "pooled": lambda x: rounded(ops.max_pool(x, size=(2, 2), padding=((1, 0), (1, 0)), **LAST)) - x,
    "averaged": lambda x: ops.average_pool(x, size=(3, 3), **LAST),
    "attention": lambda x: (
        rounded(ops.softmax(rounded(x @ ops.transpose(x, perm=(0, 1, 3, 2)), 0.25)), 1 / 256, -128) @ x
    ),
    "sloped": lambda x: ops.prelu(x, weights(4)),
    "hard swish": ops.hard_swish,
    "resized": lambda x: ops.resize(x, [10, 10], axes=(1, 2)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_between_pairs_runs_on_codes(name, tmp_path):
    file = written(lambda x: rounded(LAYERS[name](rounded(x))), tmp_path, atol=2.01 * STEP, x=normal(2, 5, 5, 4))
    assert (float_ops(file), file.ops.count("DEQUANTIZE")) == ([], 1)


def test_sixteen_bit_activations_keep_their_eight_bit_weights(tmp_path):
    def layer(x):
        x = rounded(x, 1e-3, 0, "int16")
        y = rounded(ops.conv(x, weights(3, 3, 4, 4, axis=3), normal(4), padding="same", **LAST), 2e-3, 0, "int16")
        return rounded(x + y, 3e-3, 0, "int16")

    file = written(layer, tmp_path, atol=4e-3, x=normal(2, 5, 5, 4))
    assert file.ops == ["QUANTIZE", "CONV_2D", "ADD", "DEQUANTIZE"]


def test_a_result_that_is_also_needed_unrounded_stays_float(tmp_path):
    def layer(x):
        y = rounded(x) @ weights(4, 3)
        return y, rounded(y)

    assert "FULLY_CONNECTED" in float_ops(written(layer, tmp_path, x=normal(2, 4)))


def test_moves_between_pairs_stay_on_the_codes(tmp_path):
    def padded(codes):
        grid = np.float32(0.5), np.int8(3)
        return ops.quantize(ops.pad(ops.dequantize(codes, *grid, dtype="float32"), [[1, 0]]), *grid, dtype="int8")

    assert written(padded, tmp_path, codes=np.int8([-128, 5])).ops == ["PAD"]


def test_without_integer_kernels_ties_go_to_even_and_codes_are_plain_numbers(tmp_path):
    def codes(x):
        found = ops.quantize(x, np.float32(0.5), np.int8(1), dtype="int8")
        return found, found < 2, ops.dequantize(found, np.float32(3), dtype="float32")

    written(codes, tmp_path, x=np.float32([0.25, 0.75, -0.25, 1.25, 1e30, -1e30]))
