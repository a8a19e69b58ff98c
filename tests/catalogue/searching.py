import numpy as np

from tests.catalogue.case import bools, const, floats, ints, onnx, tf

f32, i32, i64 = np.float32, np.int32, np.int64
WORDS = np.array([b"b", b"a", b"b", b""], object)
ROWS = i64([[2, 1], [1, 5], [2, 1], [1, 0]])

CASES = [
    tf("Where", condition=bools(2, 3)),
    tf("Where", condition=np.float64([0, np.nan, -0.0, 1e-300])),
    tf("Where", condition=np.zeros((2, 0), bool)),
    tf("Unique", x=f32([2, np.nan, 1, 2, np.nan, np.inf])),
    tf("Unique", x=i32([])),
    tf("UniqueWithCounts", x=WORDS, out_idx="int64"),
    tf("UniqueV2", x=ROWS.T, axis=const([-1])),
    tf("UniqueV2", x=ROWS[:, :0], axis=const([0])),
    tf("UniqueWithCountsV2", x=ints(9, low=0, high=3), axis=const([], "i4")),
    tf("ListDiff", x=i32([4, 1, 4, 2, 7]), y=i32([7, 1, 1, 9])),
    tf("ListDiff", x=WORDS, y=WORDS[1:2], out_idx="int64"),
    tf("LowerBound", sorted_inputs=f32([[0, 1, 1, 3], [2, 2, 2, 2]]), values=f32([[1, 9, np.nan], [2, 0, 3]])),
    tf("UpperBound", sorted_inputs=const([[0, 1, 1, 3]]), values=i64([[1, -1, 3]]), out_type="int64"),
    tf("Bucketize", input=f32([[-1, 0.5], [np.nan, 3]]), boundaries=[0, 0.5, 2]),
    tf("Bucketize", input=ints(5, low=-5, high=45), boundaries=list(range(40))),
    onnx("NonZero", ints(2, 3, low=0, high=2)),
    onnx("NonZero", f32(2)).expect(np.zeros((0, 1), "i8")),
    onnx("Compress", floats(3, 2), np.array([False, True, True, False, True])),
    onnx("Compress", floats(2, 3), np.array([True, False]), axis=-1),
    onnx("Unique", f32([[2, 1], [1, 3]]), outputs=4).at_kink(),
    onnx("Unique", ROWS, outputs=4, axis=0),
    onnx("Unique", ROWS.astype("i1"), outputs=3, sorted=0),
    onnx("Unique", WORDS, outputs=4).refused("tf"),
    tf("UniqueV2", x=np.int32([[1, 2, 1], [3, 4, 3]]), axis=np.int32([1])),
    tf("UniqueWithCounts", x=np.float32([2, np.nan, np.inf, 2, np.nan, 3e38])),
]
