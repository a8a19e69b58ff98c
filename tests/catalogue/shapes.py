import numpy as np

from tests.catalogue.case import bools, const, floats, ints, onnx, tf, tf_graph

i32, i64 = np.int32, np.int64
WORDS = np.array([[b"a", b""], [b"c", b"dd"]], object)


def with_gradient(function):
    return lambda tf, *inputs: tf.gradients(tf.square(function(tf, *inputs)), list(inputs))


def stacked_in_parallel(tf, *rows):
    return tf.raw_ops.ParallelConcat(values=[tf.ensure_shape(row, [1, 2]) for row in rows], shape=[2, 2])


CASES = [
    tf("Shape", input=floats(2, 0, 3)),
    tf("ShapeN", input=[floats(), floats(2, 3)], out_type="int64"),
    tf("Size", input=floats(2, 3)),
    tf("Rank", input=WORDS),
    tf("Reshape", tensor=floats(2, 6), shape=const([-1, 4], "i4")),
    tf("Reshape", tensor=floats(2, 0), shape=i32([0, 5])),
    tf("Reshape", tensor=floats(0, 6), shape=const([0, -1, 2])).static(),
    tf("Reshape", tensor=floats(2, 3), shape=const([4, -1])).fails("cannot reshape"),
    tf("EnsureShape", input=floats(2, 3), shape=[None, 3]),
    tf("EnsureShape", input=floats(2, 3), shape=[None, 4]).fails("differ"),
    tf("ExpandDims", input=floats(2, 3), axis=const(-2, "i4")),
    tf("ExpandDims", input=floats(2, 3), axis=i64([1])),
    tf("Squeeze", input=floats(1, 2, 1, 1), axis=[0, -1]),
    tf("Squeeze", input=floats(1, 2, 1)).static(),
    tf("Squeeze", input=floats(1, 2), axis=[1]).fails("cannot squeeze"),
    tf("Transpose", x=floats(2, 3, 4), perm=const([1, -1, 0])),
    tf("ConjugateTranspose", x=floats(2, 3, dtype="c8"), perm=const([1, 0])).refused("onnx"),
    tf("BroadcastTo", input=floats(3, 1), shape=i32([2, 3, 4])),
    tf("BroadcastTo", input=bools(1), shape=const([0, 2])),
    tf("BroadcastTo", input=floats(3, 2), shape=i32([3, 1])).fails("broadcast"),
    tf("BroadcastArgs", s0=i32([3, 1, 0]), s1=i32([4, 1])),
    tf("BroadcastArgs", s0=i32([3]), s1=i32([4])).fails("do not broadcast"),
    tf("BroadcastGradientArgs", s0=i32([1, 3, 1, 5]), s1=i32([2, 1])),
    tf("BroadcastGradientArgs", s0=i64([1, 3]), s1=i64([1, 3])),
    tf("BroadcastGradientArgs", s0=i32([1, 3]), s1=i32([3])),
    tf("ConcatV2", values=[floats(2, 1), floats(2, 0), floats(2, 3)], axis=const(-1, "i4")),
    tf("Concat", concat_dim=const(0, "i4"), values=[WORDS, WORDS]),
    tf("ConcatV2", values=[floats(2, 1), floats(3, 1)], axis=const(1)).fails("differ"),
    tf("ConcatOffset", concat_dim=i32(-1), shape=[i32([2, 3]), i32([2, 4]), i32([2, 1])]),
    tf_graph(stacked_in_parallel, floats(1, 2), floats(1, 2), name="ParallelConcat").expect(lambda *x: np.vstack(x)),
    tf("Pack", values=[floats(2, 3), floats(2, 3)], axis=-2),
    tf("Unpack", value=floats(2, 3), num=3, axis=-1),
    tf("Unpack", value=floats(2, 3), num=3).fails("differ"),
    tf("Split", axis=const(1, "i4"), value=floats(2, 6), num_split=3),
    tf("Split", axis=const(1, "i4"), value=floats(2, 5), num_split=3).fails("differ"),
    tf("SplitV", value=floats(6, 2), size_splits=const([1, -1, 0]), axis=const(0, "i4"), num_split=3),
    tf("SplitV", value=ints(2, 6), size_splits=i32([-1, 2]), axis=const(-1, "i4"), num_split=2),
    tf_graph(with_gradient(lambda tf, a, b: tf.concat([a, b], 1)), floats(2, 1), floats(2, 3), name="concat-gradient"),
    tf_graph(with_gradient(lambda tf, a, b: tf.reduce_sum(a * b, 1)), floats(2, 3), floats(3), name="sum-gradient"),
    onnx("Shape", floats(2, 3), opset=9),
    onnx("Shape", floats(2, 3, 4), start=-2, end=9),
    onnx("Size", floats(2, 0)),
    onnx("Reshape", floats(2, 6), shape=[0, 2, -1], opset=1).expect(lambda x: x.reshape(2, 2, 3)),
    onnx("Reshape", floats(2, 6), const([0, 2, -1])),
    onnx("Reshape", floats(2, 6), i64([0, 2, -1])),
    onnx("Reshape", floats(2, 0), i64([0, 7]), allowzero=1),
    onnx("Flatten", floats(2, 3, 4)),
    onnx("Flatten", floats(2, 0, 4), axis=-1),
    onnx("Flatten", floats(2, 3), axis=0),
    onnx("Unsqueeze", floats(2, 3), axes=[-1, 1], opset=11),
    onnx("Unsqueeze", floats(2, 3), i64([3, 0])).static(),
    onnx("Squeeze", floats(1, 3, 1), axes=[-1], opset=11),
    onnx("Squeeze", floats(1, 3, 1), i64([0, -1])).static(),
    onnx("Transpose", floats(2, 3, 4)),
    onnx("Transpose", ints(2, 3, 4, dtype="i1"), perm=[0, 2, 1]),
    onnx("Expand", floats(3, 1), i64([2, 1, 4])),
    onnx("Expand", ints(2, 3, 1), const([1, 2])),
    onnx("Concat", floats(2, 1), floats(2, 2), opset=1).expect(lambda a, b: np.hstack([a, b])),
    onnx("Concat", floats(1, 2), floats(2, 2), axis=-2),
    onnx("Split", floats(4, 2), outputs=2, opset=13),
    onnx("Split", floats(2, 5), outputs=2, axis=1, split=[1, 4], opset=11),
    onnx("Split", floats(5), i64([2, 0, 3]), outputs=3),
    onnx("Split", floats(2, 7), outputs=3, axis=-1, num_outputs=3),
    tf("ConcatV2", values=[floats(2, 3), floats(2, 1)], axis=np.int32(-1)),
    tf("ConcatV2", values=[floats(2, 3), floats(2, 3)], axis=np.int32(2)).fails("axis must be from -2 to 1"),
    tf("Split", axis=np.int32(1), value=floats(2, 4, 2), num_split=2),
    tf("SplitV", value=floats(5, 2), size_splits=np.int32([1, -1, 2]), axis=np.int32(0), num_split=3),
    tf("Transpose", x=floats(2, 3, 4), perm=np.int32([2, 0, 1])),
]
