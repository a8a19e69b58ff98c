import numpy as np

from tests.catalogue.case import const, floats, ints, onnx, tf

f32, i32, i64 = np.float32, np.int32, np.int64

CASES = [
    tf("Fill", dims=i32([2, 3]), value=floats()),
    tf("Fill", dims=i64([2, 0]), value=const(True)),
    tf("Fill", dims=i32([2]), value=const(b"word", object)),
    tf("Fill", dims=i32([2, -1]), value=floats()).fails("negative"),
    tf("Empty", shape=i32([2, 1]), dtype="int64", init=True),
    tf("ZerosLike", x=np.array([b"a", b"b"], object)),
    tf("OnesLike", x=floats(2, 3, dtype="f2")),
    tf("LinSpace", start=floats(), stop=floats(), num=i32(7)),
    tf("LinSpace", start=floats(dtype="f8"), stop=floats(dtype="f8"), num=const(1)),
    tf("LinSpace", start=floats(), stop=floats(), num=i32(0)).fails("positive"),
    tf("Range", start=i32(7), limit=i32(-2), delta=i32(-3)),
    tf("Range", start=const(3), limit=i64(3), delta=const(1)),
    tf("Range", start=f32(0.5), limit=f32(2), delta=f32(0.4)),
    tf("Range", start=i32(3), limit=i32(1), delta=i32(1)).fails("delta must be positive"),
    tf("Range", start=i32(1), limit=i32(3), delta=i32(0)).fails("must not be 0"),
    tf("OneHot", indices=i64([[0, 2], [-1, 5]]), depth=i32(3), on_value=floats(), off_value=floats(), axis=1),
    tf("OneHot", indices=np.uint8([1, 0]), depth=const(2, "i4"), on_value=const(True), off_value=const(False)),
    tf("OneHot", indices=i32([1]), depth=i32(-1), on_value=floats(), off_value=floats()).fails("negative"),
    onnx("ConstantOfShape", i64([2, 3])),
    onnx("ConstantOfShape", i64([]), value=i32([7])),
    onnx("ConstantFill", shape=[2], value=1.5, opset=1).expect(f32([1.5, 1.5])),
    onnx("ConstantFill", floats(2), extra_shape=[1], dtype=7, value=3.0, opset=1).expect(i64([[3], [3]])),
    onnx("ConstantFill", i64([1, 2]), input_as_shape=1, dtype=9, value=1.0, opset=1).expect(np.ones((1, 2), bool)),
    onnx("ConstantFill", floats(2), shape=[2], opset=1).fails("not both"),
    onnx("GivenTensorFill", shape=[2, 1], values=[1.0, 2.0], opset=1).expect(f32([[1], [2]])),
    onnx("Range", f32(1), f32(-1), f32(-0.3)),
    onnx("Range", np.int16(5), np.int16(1), np.int16(2)),
    onnx("OneHot", i64([[0, -1], [3, -4]]), i64(3), floats(2), axis=0),
    onnx("OneHot", f32([1, 2]), f32([3]), const([-1, 4])).expect(i64([[-1, 4, -1], [-1, -1, 4]])),
    onnx("OneHot", ints(1, low=-1, high=0), i32(2), const([0, 1], "i4"), opset=9).expect(i32([[0, 0]])),
]
