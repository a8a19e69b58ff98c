import numpy as np

from tests.catalogue.case import bools, const, floats, ints, onnx, tf, tf_graph

i32, i64 = np.int32, np.int64
WORDS = np.array([[b"a", b"b"], [b"c", b"dd"]], object)


def bounds(begin, end, strides):
    return {"begin": const(begin, "i4"), "end": const(end, "i4"), "strides": const(strides, "i4")}


def updated(x, update, starts):
    def build(tf, *inputs):
        from tensorflow.compiler.tf2xla.python import xla

        return xla.dynamic_update_slice(*inputs)

    return tf_graph(build, x, update, np.array(starts, "int32"), name="XlaDynamicUpdateSlice")


CASES = [
    tf("Slice", input=floats(3, 4), begin=const([1, 1]), size=const([-1, 2])),
    tf("Slice", input=floats(3, 4), begin=i32([3, 1]), size=i32([0, -1])),
    tf("Slice", input=floats(3, 4), begin=i32([2, 0]), size=i32([2, 1])).fails("cannot take"),
    tf("StridedSlice", input=floats(4, 5), **bounds([1, 0], [9, 0], [2, -2]), begin_mask=2, end_mask=2),
    tf(
        "StridedSlice",
        input=floats(2, 3, 4),
        **bounds([0, 0, 1, -1], [0, 0, 3, 0], [1, 1, 1, 1]),
        new_axis_mask=1,
        ellipsis_mask=2,
        shrink_axis_mask=8,
    ),
    tf(
        "StridedSlice",
        input=floats(4, 5),
        begin=i64([-1, 3]),
        end=i64([0, 0]),
        strides=i64([1, -1]),
        shrink_axis_mask=1,
    ).static(),
    tf("StridedSlice", input=floats(4), **bounds([-9], [-20], [-1])),
    tf("StridedSlice", input=floats(4), **bounds([2], [2**31 - 1], [-1])),
    tf("StridedSlice", input=floats(4), **bounds([4], [5], [1]), shrink_axis_mask=1).fails("out of range"),
    tf(
        "StridedSliceGrad", shape=i32([3, 4]), **bounds([1, 3], [2, 0], [1, -2]), dy=floats(2), shrink_axis_mask=1
    ).static(),
    tf("TensorStridedSliceUpdate", input=floats(3, 4), **bounds([0, 1], [3, 4], [2, 1]), value=floats(2, 3)),
    tf("TensorStridedSliceUpdate", input=ints(3, 4), **bounds([1], [3], [1]), value=ints(4)),
    tf("ReverseV2", tensor=floats(2, 3, 2), axis=const([-1, 1], "i4")),
    tf("ReverseV2", tensor=bools(2, 3), axis=i64([1])),
    tf("Reverse", tensor=floats(2, 3), dims=np.array([True, False])),
    tf("ReverseSequence", input=floats(3, 4, 2), seq_lengths=i64([0, 4, 2]), seq_dim=1),
    tf("ReverseSequence", input=floats(3, 2, 2), seq_lengths=i32([3, 2]), seq_dim=0, batch_dim=2),
    tf("ReverseSequence", input=floats(1, 2), seq_lengths=i32([3]), seq_dim=1).fails("out of range"),
    tf("Roll", input=floats(3, 4), shift=const([1, -6, 3]), axis=const([0, -1, 1])),
    tf("Roll", input=ints(3, 0), shift=i32(2), axis=i32(1)),
    tf("Pad", input=floats(2, 3), paddings=const([[1, 0], [2, 1]])),
    tf("Pad", input=floats(0, 1), paddings=i32([[1, 0], [0, 1]])),
    tf("Pad", input=floats(3), paddings=i32([[-1, 0]])).fails("negative"),
    tf("PadV2", input=floats(2), paddings=i32([[1, 2]]), constant_values=floats()),
    tf("PadV2", input=WORDS, paddings=const([[1, 0], [0, 1]]), constant_values=const(b"-", object)),
    tf("MirrorPad", input=floats(3, 3), paddings=const([[2, 0], [1, 2]]), mode="REFLECT"),
    tf("MirrorPad", input=floats(2, 3), paddings=i32([[2, 1], [0, 3]]), mode="SYMMETRIC"),
    tf("MirrorPad", input=floats(2), paddings=const([[2, 0]]), mode="REFLECT").fails("too few"),
    tf("MirrorPadGrad", input=floats(6, 4), paddings=const([[2, 1], [0, 1]], "i4"), mode="REFLECT"),
    tf("Tile", input=floats(2, 3), multiples=i32([2, 2])),
    tf("Tile", input=WORDS, multiples=const([0, 2])),
    onnx("Slice", floats(3, 4), starts=[-3], ends=[99], axes=[1], opset=9),
    onnx("Slice", floats(3, 4), const([1, -1]), const([2**63 - 1, -(2**63)]), const([0, -1]), const([1, -2])),
    onnx("Slice", floats(3, 4), i32([-9, 0]), i32([-20, 3]), None, i32([-1, 2])),
    onnx("Slice", floats(3, 4), i64([1]), i64([3]), i64([-1])),
    onnx("DynamicSlice", floats(3, 4), i64([1]), i64([3]), opset=9).expect(lambda x, *_: x[1:3]),
    onnx("ReverseSequence", floats(3, 2), i64([3, 1])),
    onnx("Pad", floats(2), paddings=[1, 0], value=1.0, opset=1).expect(lambda x: np.pad(x, (1, 0), constant_values=1)),
    onnx("Pad", floats(2, 3), pads=[0, 2, 3, 0], mode="edge", opset=2),
    onnx("Pad", floats(3, 4), i64([1, -1, -2, 2]), floats()),
    onnx("Pad", ints(3), i64([-4, 2]), const(7, "i4")).expect(i32([7])),
    onnx("Pad", floats(2, 4), const([2, -1]), None, const([-1]), mode="reflect"),
    onnx("Pad", floats(2, 3), const([1, 0, 1, 1]), mode="wrap", opset=19),
    onnx("Pad", ints(2), const([3, 5]), mode="wrap", opset=19).expect(lambda x: np.pad(x, (3, 5), "wrap")),
    onnx("Tile", floats(2, 3), const(2.0), const(1.0), opset=1).expect(lambda x: np.tile(x, (1, 2))),
    onnx("Tile", floats(2, 1), i64([1, 3])),
    updated(np.zeros((2, 4), "f4"), np.float32([[1, 2]]), [1, 1]).expect(np.float32([[0, 0, 0, 0], [0, 1, 2, 0]])),
    updated(np.zeros((2, 3), "i4"), np.int32([[1, 2]]), [-1, 9]).expect(np.int32([[0, 1, 2], [0, 0, 0]])),
    updated(floats(2), floats(3), [0]).fails("larger"),
]
