import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.tflite import schema
from graphlift.formats.tflite.write.kernels import KERNELS
from tests.formats.tflite.written import Written, normal, written

PADS = ((1, 1), (1, 1))


def mobile_block(x):
    wide = ops.relu6(ops.conv(x, normal(8, 4, 1, 1), normal(8)))
    spatial = ops.clip(ops.conv(wide, normal(8, 1, 3, 3), groups=8, padding=PADS), 0, 6)
    norm = [normal(4, seed=seed) ** 2 + 0.5 for seed in range(4)]
    y = ops.relu(x + ops.batch_norm(ops.conv(spatial, normal(4, 8, 1, 1)), *norm))
    return ops.softmax(ops.gemm(ops.reduce_mean(y, [2, 3]), normal(3, 4), normal(3), transpose_b=True))


def test_a_channels_first_network_is_what_one_would_write_by_hand(tmp_path):
    file = written(mobile_block, tmp_path, open_axes=[0], x=normal(3, 4, 6, 6))
    expected = "TRANSPOSE CONV_2D DEPTHWISE_CONV_2D CONV_2D ADD MEAN FULLY_CONNECTED SOFTMAX"
    assert file.ops == expected.split()
    assert {code["version"] for code in file.codes} == {1}
    assert list(file.main["tensors"][file.main["inputs"][0]]["shape_signature"]) == [-1, 4, 6, 6]


def test_with_its_input_as_nhwc_it_has_no_transpose(tmp_path):
    graph = graphlift.build(mobile_block, x=("float32", [1, 4, 6, 6]))
    assert graphlift.convert(graph, path := tmp_path / "m.tflite", inputs_as_nhwc=["x"]).ok
    assert "TRANSPOSE" not in Written(path).ops


def test_a_network_over_time_stays_in_four_dimensions(tmp_path):
    def network(x):
        for seed in range(3):
            x = ops.relu(ops.conv(x, normal(3, 4, 4, seed=seed), channels_last=True) + normal(4))
        return x

    assert written(network, tmp_path, open_axes=[0], x=normal(2, 9, 4)).ops == ["RESHAPE", *["CONV_2D"] * 3, "RESHAPE"]


def test_a_dense_layer_on_a_sequence_takes_in_its_bias_and_has_one_gelu(tmp_path):
    def layer(x):
        y = x @ normal(4, 5) + normal(5)
        return y * (ops.erf(y / 2**0.5) + 1) * 0.5

    file = written(layer, tmp_path, x=normal(2, 3, 4))
    assert [(code["builtin_code"], code["version"]) for code in file.codes] == [("FULLY_CONNECTED", 5), ("GELU", 1)]


def test_splitting_heads_needs_no_shape_arithmetic_for_an_open_batch(tmp_path):
    def heads(x):
        both = ops.concat(x, x)  # so the batch is no longer the input's
        return ops.reshape(both @ normal(4, 6), [ops.shape(both)[0], 3, -1, 2])

    assert written(heads, tmp_path, open_axes=[0], x=normal(2, 3, 4)).ops == [
        "CONCATENATION",
        "FULLY_CONNECTED",
        "RESHAPE",
    ]


def test_two_inputs_with_one_name_for_their_batch_may_still_differ(tmp_path):
    batch = ("float32", ["batch", 6])
    graph = graphlift.build(lambda x, y: ops.reshape(x, [ops.shape(y)[0], -1]), x=batch, y=batch)
    graphlift.save(graph, path := tmp_path / "m.tflite")
    assert Written(path).run({"x": normal(2, 6), "y": normal(3, 6)})[0].shape == (3, 4)


def test_a_result_that_is_read_twice_keeps_its_activation_apart(tmp_path):
    def both(x):
        y = x @ normal(4, 5)
        return y, ops.relu(y), ops.relu(y + y)

    assert written(both, tmp_path, x=normal(2, 4)).ops == ["FULLY_CONNECTED", "RELU", "ADD"]


def test_tied_weights_are_stored_once_and_aligned(tmp_path):
    table = ops.constant(normal(500, 8))
    file = written(
        lambda ids: ops.gather(table, ids) @ ops.transpose(table, perm=(1, 0)), tmp_path, ids=np.int64([3, -1])
    )
    assert file.bytes.count(table.static.tobytes()) == 1
    assert file.bytes.index(table.static.tobytes()) % 16 == 0
    assert "TRANSPOSE" not in file.ops


def test_outputs_that_are_inputs_constants_or_each_other_have_tensors_of_their_own(tmp_path):
    def outputs(x):
        y = x + 1
        return {"same": x, "y": y, "again": y, "fixed": ops.constant([1, 2]), "nothing": x[:0]}

    file = written(outputs, tmp_path, x=normal(2))
    names = [file.main["tensors"][index]["name"] for index in file.main["outputs"]]
    assert names == ["same", "y", "again", "fixed", "nothing"]


@pytest.mark.parametrize("open_axes", [(), (0, 3)])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x < x[:1, :, :1, :, :1, :, :1],
        lambda x: x * x[:, :, :, :1, :1],
        lambda x: ops.transpose(x, perm=(6, 4, 2, 0, 5, 3, 1)),
        lambda x: ops.transpose(x, perm=(0, 1, 4, 5, 6, 2, 3)),
        lambda x: ops.reduce_mean(x, [1, 2, 5]),
        lambda x: ops.pad(x, [[0, 1], [0, 0], [0, 0], [2, 0], [0, 0], [0, 0], [1, -1]], 7),
        lambda x: x[:, ::-1, :, 1] @ x[:1, :, :, 0],
    ],
)
def test_seven_axes_are_brought_within_the_kernels_limits(function, open_axes, tmp_path):
    file = written(function, tmp_path, open_axes, x=normal(2, 3, 2, 3, 2, 2, 2))
    for op, operator in zip(file.ops, file.operators):
        if op not in ("RESHAPE", "SHAPE", "BROADCAST_TO", "GATHER", "EXPAND_DIMS", "SQUEEZE"):
            assert len(file.main["tensors"][operator["inputs"][0]]["shape"]) <= 5, op


@pytest.mark.parametrize("op", [ops.floor_divide, ops.divide, ops.truncate_mod, ops.bitwise_and, ops.bitwise_or])
def test_int64_arithmetic_that_has_no_kernel_is_exact(op, tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.integers(-(2**63), 2**63, (2, 2000)) >> rng.integers(0, 63, (2, 2000))
    x[:4], y[:4] = [2**63 - 1, -(2**63), -(2**63), 2**63 - 1], [1, 1, 3, -(2**63)]
    written(op, tmp_path, x=x, y=np.where(y == 0, 7, y))


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_a_tensor_is_not_overwritten_through_its_reshaped_view(dtype, tmp_path):
    def twice_read(x):
        y = x * x + x
        return ops.reshape(ops.reshape(y, [-1]) * 3, [2, 3]) - y

    written(twice_read, tmp_path, x=np.arange(6, dtype=dtype).reshape(2, 3))


@pytest.mark.parametrize("sign", [1, -1])
def test_branches_may_give_different_open_sizes(sign, tmp_path):
    def chosen(x):
        return ops.cond(ops.reduce_sum(x) > 0, lambda: (x, ops.constant(1)), lambda: (ops.concat(x, -x), 2))

    written(chosen, tmp_path, [0], x=np.full((3, 2), sign, "f4"))


def test_a_loop_may_grow_a_tensor_from_nothing_and_swap_its_variables(tmp_path):
    def grow(x):
        def step(found, a, b):
            return ops.concat(found, a[:1]), b, a

        return ops.while_loop(lambda found, *_: ops.shape(found)[:, None] < 3, step, [np.zeros(0, "f4"), x, -x])

    written(grow, tmp_path, x=normal(2))


@pytest.mark.parametrize("open_axes", [(), (0, 1)])
def test_a_recurrent_layer_fills_one_buffer_and_keeps_nothing_between_calls(open_axes, tmp_path):
    def layer(x):
        return ops.lstm(x, normal(2, 12, 4), normal(2, 12, 3), normal(2, 24), direction="bidirectional")

    file = written(layer, tmp_path, open_axes, x=normal(9, 2, 4))
    assert (file.ops.count("WHILE"), file.ops.count("DYNAMIC_UPDATE_SLICE")) == (2, 2)
    assert not any(tensor["is_variable"] for tensor in file.main["tensors"])


def test_a_layer_whose_last_state_alone_is_used_keeps_no_history(tmp_path):
    file = written(lambda x: ops.gru(x, normal(1, 9, 4), normal(1, 9, 3))[1], tmp_path, [1], x=normal(9, 2, 4))
    assert "DYNAMIC_UPDATE_SLICE" not in file.ops


@pytest.mark.parametrize("threshold", [0.0, 0.25, 1.0])
def test_suppression_takes_ties_in_order_and_boxes_without_an_area_once(threshold, tmp_path):
    rng = np.random.default_rng(0)
    boxes, scores = rng.integers(0, 4, (2, 40, 4)).astype("f4"), rng.integers(0, 5, (2, 3, 40)).astype("f4")
    written(lambda b, s: ops.non_max_suppression(b, s, 25, threshold, 1.0), tmp_path, b=boxes, s=scores)


def test_half_weights_halve_the_file_but_spare_those_that_would_overflow(tmp_path):
    graph = graphlift.build(lambda x: x @ normal(200, 200) @ (normal(200, 2) * 1e6), x=("float32", [None, 200]))
    assert graphlift.convert(graph, path := tmp_path / "m.tflite", float16=True).ok
    assert Written(path).ops == ["DEQUANTIZE", "FULLY_CONNECTED", "FULLY_CONNECTED"]
    assert path.stat().st_size < 0.55 * 4 * 200 * 200


def test_a_half_precision_network_computes_in_float32_from_half_weights(tmp_path):
    def network(x):
        y = ops.relu(ops.conv(x, (normal(40, 40, 3, 3) / 20).astype("f2"), normal(40).astype("f2"), padding=PADS))
        return ops.reduce_mean(y, [2, 3]).astype("float32") @ ops.constant(normal(40, 999).astype("f2")).astype(
            "float32"
        )

    file = written(network, tmp_path, atol=0.02, x=normal(1, 40, 4, 4).astype("f2"))
    assert file.ops == ["CAST", "TRANSPOSE", "DEQUANTIZE", "CONV_2D", "MEAN", "DEQUANTIZE", "FULLY_CONNECTED"]


def test_all_that_cannot_be_written_is_named_at_once(tmp_path):
    graph = graphlift.build(lambda x, text: (ops.erf(x), ops.strip(text)), x=("float64", [2]), text=("string", [2]))
    with pytest.raises(UnsupportedError, match=r"(?s)erf: .*float64.*strip: "):
        graphlift.save(graph, tmp_path / "m.tflite")
    assert not list(tmp_path.iterdir())


def test_every_listed_kernel_is_a_built_in_op():
    assert set(KERNELS) <= set(schema.ENUMS["BuiltinOperator"])
