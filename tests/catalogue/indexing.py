import numpy as np

from graphlift import ops
from tests.catalogue.case import bools, built, const, floats, ints, onnx, tf

f32, i32, i64 = np.float32, np.int32, np.int64
WORDS = np.array([b"a", b"", b"ccc"], object)
REPEATING = i32([[2], [0], [2]])


def scattered(reduction):
    return lambda x, updates: ops.scatter_nd(x, REPEATING, updates, reduction=reduction)


CASES = [
    tf("Gather", params=WORDS, indices=i32([[2, 0]])),
    tf("Gather", params=np.stack([WORDS, WORDS[::-1]]), indices=i32([1, 0])),
    tf("GatherV2", params=floats(2, 4, 3), indices=i64([[3, 0], [3, 1]]), axis=const(-2)),
    tf("GatherV2", params=floats(2, 3, 4, 2), indices=i32([[3, 0, 0], [1, 2, 3]]), axis=const(2), batch_dims=-1),
    tf("GatherV2", params=floats(0, 2), indices=i32([]), axis=const(0)),
    tf("GatherV2", params=floats(3), indices=i32([-1]), axis=const(0)).fails("out of range"),
    tf("GatherNd", params=floats(2, 3, 2), indices=i32([[1, 2], [1, 2], [0, 0]])).static(),
    tf("GatherNd", params=floats(2, 3), indices=const(np.zeros((2, 0), "i4"))),
    tf(
        "GatherNd", params=floats(2, 3), indices=const([[1], [2], [-1]]), bad_indices_policy="IGNORE"
    ).unlike_tensorflow(),
    tf("GatherNd", params=floats(2, 3), indices=i32([[1, 3]])).fails("out of range"),
    tf("ScatterNd", indices=const(REPEATING), updates=floats(3, 2), shape=const([4, 2], "i4")),
    tf("ScatterNd", indices=i32([[1, 0], [1, 0]]), updates=ints(2), shape=i32([2, 2])),
    tf("ScatterNd", indices=const(REPEATING), updates=bools(3), shape=const([3], "i4")),
    tf("ScatterNdNonAliasingAdd", input=floats(3), indices=const(REPEATING), updates=floats(3)),
    tf("TensorScatterUpdate", tensor=floats(3, 2), indices=i64([[2, 1], [0, 0]]), updates=floats(2)),
    tf("TensorScatterUpdate", tensor=WORDS, indices=const([[1]]), updates=WORDS[:1]),
    tf("TensorScatterUpdate", tensor=floats(3), indices=i32([[3]]), updates=floats(1)).fails("out of range"),
    tf("TensorScatterAdd", tensor=floats(3, 2, dtype="f2"), indices=const(REPEATING), updates=floats(3, 2, dtype="f2")),
    tf("TensorScatterAdd", tensor=ints(2), indices=const(REPEATING), updates=ints(3), bad_indices_policy="IGNORE"),
    tf("TensorScatterSub", tensor=floats(3), indices=REPEATING, updates=floats(3)),
    tf("TensorScatterMax", tensor=floats(3, 2), indices=const(REPEATING), updates=floats(3, 2)),
    tf("TensorScatterMin", tensor=ints(3, 2), indices=const(REPEATING), updates=ints(3, 2)),
    built(scattered("multiply"), f32([1, 2, 3]), f32([0, 4, 5])).expect(f32([4, 2, 0])),
    built(scattered("divide"), f32([1, 2, 3]), f32([2, 4, -3])).expect(f32([0.25, 2, -0.5])),
    built(scattered("divide"), i32([-7, 2, 25]), i32([2, 2, -3])).expect(i32([-3, 2, -4])),
    tf("InplaceUpdate", x=ints(3, 2), i=i32([-1, 0]), v=ints(2, 2)),
    tf("InplaceAdd", x=const(ints(3, 2)), i=i32([1, 1]), v=ints(2, 2)),
    tf("InplaceSub", x=const(ints(3)), i=i32([4]), v=ints(1)),
    tf("DynamicPartition", data=floats(2, 2, 3), partitions=i32([[2, 0], [0, 2]]), num_partitions=3),
    tf("DynamicPartition", data=floats(2), partitions=i32([0, 2]), num_partitions=2).fails("partition"),
    tf("DynamicStitch", indices=[i32(2), i32([[1, 0]])], data=[floats(3), floats(1, 2, 3)]),
    tf("DynamicStitch", indices=[i32([0, 1, 2]), i32([1])], data=[ints(3), ints(1)]),
    tf("ParallelDynamicStitch", indices=[i32([1]), i32([]), i32([0])], data=[floats(1), floats(0), floats(1)]),
    tf("InvertPermutation", x=i32([2, 0, 3, 1])),
    tf("InvertPermutation", x=i32([1, 1])).fails("repeats"),
    tf("UnravelIndex", indices=i32([0, 23, 7]), dims=i32([2, 3, 4])),
    tf("UnravelIndex", indices=i64(5), dims=i64([3, 2])),
    tf("UnravelIndex", indices=i64(6), dims=i64([3, 2])).fails("out of range"),
    onnx("Gather", floats(3, 4), i64([[-1, 0], [3, 2]]), axis=1),
    onnx("Gather", floats(3, 4), const(-1), axis=-1),
    onnx("Gather", floats(3), i32([-4])).fails("out of range"),
    onnx("GatherND", floats(2, 3, 2), const([[[-1], [0]], [[1], [1]]]), batch_dims=1),
    onnx("GatherElements", floats(3, 3), i32([[-1, 0], [1, 1]]), axis=1),
    onnx("ScatterND", floats(3, 2), const([[-1], [0]]), floats(2, 2)),
    onnx("ScatterND", floats(3, 2), const([-1, 0]), floats(), reduction="mul"),
    onnx("Scatter", floats(2, 3), i64([[1, 0]]), floats(1, 2), opset=9),
    onnx("ScatterElements", floats(2, 3), i64([[-1, 2], [0, 1]]), floats(2, 2), axis=-1, reduction="add"),
    onnx("ScatterElements", ints(3), i64([1, 1]), ints(2), reduction="min"),
    onnx("ScatterElements", i32([-2, 8]), i64([0, 0]), i32([-3, -3]), reduction="mean", opset=29).expect(i32([-3, 8])),
    onnx("ScatterND", f32([1, 5]), const([[0], [0]]), f32([2, 6]), reduction="mean", opset=29).expect(f32([3, 5])),
    built(lambda x: ops.gather(x, ops.arange(ops.shape(x)[0] - 1, -1, -1)), floats(3)).expect(lambda x: x[::-1]),
    built(lambda x: ops.gather(x, ops.arange(0, ops.shape(x)[0] - 4, 1)), floats(3)).expect(lambda x: x[:0]),
    onnx("TensorScatter", floats(2, 4, 2), floats(2, 2, 2), i64([1, 3]), mode="circular", opset=24),
    onnx("TensorScatter", floats(1, 4, 2), floats(1, 2, 2), i64([3]), opset=24).fails("out of range"),
    tf("GatherV2", params=floats(2, 3), indices=i32([[2, 0]]), axis=i32(1)),
    tf("TensorScatterAdd", tensor=floats(2, 3, 2), indices=i32([[[1, 2], [1, 2]]]), updates=floats(1, 2, 2)),
    tf("TensorScatterMax", tensor=floats(3, 2), indices=const([[2], [0]]), updates=floats(2, 2)),
]
