import numpy as np

from graphlift import ops
from tests.catalogue.case import bools, built, const, floats, ints, onnx, tf

EDGES = np.float32([0, 1, -1, 0.5, -2.5, np.inf, -np.inf, np.nan])
DIVIDENDS, DIVISORS = np.int64([7, -7, 7, -7, 6, 2**62 + 1]), np.int64([2, 2, -2, -2, -3, -7])
ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Pow": np.power}
COMPARISONS = {"Equal": np.equal, "Less": np.less, "Greater": np.greater}
LOGIC = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}


def positive(*shape, dtype="float32"):
    return floats(*shape, low=0.3, dtype=dtype)


def old_binary(op, function, a, b):
    """`b` lies along the first axis of `a`."""
    return onnx(op, a, b, opset=6, broadcast=1, axis=0).expect(lambda a, b: function(a, b[:, None]))


CASES = [
    *(
        tf(op, x=floats(2, 3))
        for op in [
            "Neg",
            "Abs",
            "Sign",
            "Floor",
            "Ceil",
            "Exp",
            "Expm1",
            "Sin",
            "Cos",
            "Tanh",
            "Square",
            "Reciprocal",
            "Inv",
        ]
    ),
    *(tf(op, x=positive(3)) for op in ["Sqrt", "Rsqrt", "Log", "Log1p"]),
    *(tf(op, x=EDGES) for op in ["IsNan", "IsInf", "IsFinite"]),
    *(tf(op, x=np.float32([0.5, 1.5, -2.5, 0.7])).at_kink() for op in ["Rint", "Round"]),
    *(
        tf(op, x=floats(2, 1), y=floats(3))
        for op in [
            "Add",
            "AddV2",
            "Sub",
            "Mul",
            "Div",
            "RealDiv",
            "Maximum",
            "Minimum",
            "SquaredDifference",
            "FloorDiv",
            "FloorMod",
            "Mod",
        ]
    ),
    *(tf(op, x=DIVIDENDS, y=DIVISORS) for op in ["Div", "FloorDiv", "FloorMod", "TruncateDiv", "TruncateMod"]),
    *(tf(op, x=ints(2, 3), y=ints(3)) for op in ["Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"]),
    *(tf(op, x=ints(4, dtype="int16"), y=ints(4, dtype="int16")) for op in ["BitwiseAnd", "BitwiseOr", "BitwiseXor"]),
    *(tf(op, x=bools(2, 3), y=bools(3)) for op in ["LogicalAnd", "LogicalOr"]),
    *(tf(op, x=np.int8([-77, 77, -3, 5]), y=np.int8([2, 3, 20, -1])) for op in ["LeftShift", "RightShift"]),
    *(tf(op, x=const([0.0, 0, 2]), y=const([0.0, -1, 3])) for op in ["Xdivy", "Xlogy", "Xlog1py"]),
    *(tf(op, x=np.float32([0, 2]), y=positive(2)) for op in ["Xlogy", "Xlog1py"]),
    tf("DivNoNan", x=floats(3), y=np.float32([0, 2, -1])).at_kink(),
    tf("MulNoNan", x=np.float32([np.inf, np.nan, 2]), y=const([0.0, 0, 3])),
    tf("MulNoNan", x=floats(2), y=np.float32([0, 3])),
    tf("Add", x=np.array([b"a", b"bc"], object), y=np.array([b"d"], object)),
    tf("Mul", x=floats(0, 3, dtype="float16"), y=floats(3, dtype="float16")),
    tf("Add", x=floats(2), y=floats(3)).fails("do not broadcast"),
    tf("FloorDiv", x=ints(2), y=np.int32([1, 0])).fails("division by zero"),
    tf("TruncateDiv", x=floats(4), y=floats(4)),
    tf("Round", x=ints(3)),
    tf("Expm1", x=np.float64([1e-12])),
    tf("Log1p", x=np.float64([1e-12])),
    tf("Pow", x=positive(2, 3), y=floats(3)),
    tf("Pow", x=floats(3), y=const(3.0)),
    tf("Pow", x=np.int64([3, -3, 0, 7]), y=np.int64([39, 5, 0, 30])),
    tf("Pow", x=ints(3), y=const(2, "int32")),
    tf("Pow", x=np.int32([2]), y=np.int32([-1])).fails("negative powers"),
    tf("Maximum", x=EDGES, y=EDGES[::-1]),
    tf("Invert", x=ints(3, low=0, dtype="uint8")),
    tf("LogicalNot", x=bools(3)),
    tf("ApproximateEqual", x=np.float32([1, 1]), y=np.float32([1.05, 1.2]), tolerance=0.1),
    tf("Equal", x=const(ints(2)), y=const(ints(3)), incompatible_shape_error=False),
    tf("NotEqual", x=ints(2, 3), y=ints(3), incompatible_shape_error=False),
    tf("Equal", x=ints(2), y=ints(3), incompatible_shape_error=False).fails("broadcast"),
    tf("AddN", inputs=[floats(2), floats(2), floats(2)]),
    tf("AccumulateNV2", inputs=[ints(2), ints(2)], shape=[2]).expect(lambda a, b: a + b),
    tf("Select", condition=np.array([True, False]), x=floats(2, 2), y=floats(2, 2)),
    tf("SelectV2", condition=bools(3), t=floats(2, 1), e=floats()),
    tf("ClipByValue", t=floats(6), clip_value_min=const(-1.0), clip_value_max=const(0.5)),
    tf("ClipByValue", t=ints(4), clip_value_min=np.int32(3), clip_value_max=np.int32(1)),
    *(
        onnx(op, floats(2, 3))
        for op in ["Neg", "Abs", "Sign", "Floor", "Ceil", "Round", "Exp", "Sin", "Cos", "Tanh", "Reciprocal"]
    ),
    *(onnx(op, positive(3)) for op in ["Sqrt", "Log"]),
    onnx("Expm1", floats(3), opset=29).expect(np.expm1),
    onnx("Log1p", positive(3), opset=29).expect(np.log1p),
    *(onnx(op, floats(2, 1), floats(3)) for op in ["Add", "Sub", "Mul", "Div"]),
    *(onnx(op, floats(2, 1), floats(3), floats(1)) for op in ["Max", "Min", "Sum", "Mean"]),
    *(onnx(op, ints(2, 3), ints(3)) for op in ["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"]),
    *(onnx(op, ints(3), ints(3)) for op in ["BitwiseAnd", "BitwiseOr", "BitwiseXor"]),
    *(onnx(op, bools(2, 3), bools(3)) for op in ["And", "Or", "Xor"]),
    *(old_binary(op, function, positive(2, 2), floats(2)) for op, function in ARITHMETIC.items()),
    *(old_binary(op, function, ints(2, 2), ints(2)) for op, function in COMPARISONS.items()),
    *(old_binary(op, function, bools(2, 2), np.array([True, False])) for op, function in LOGIC.items()),
    onnx("Add", floats(2, 3), const(floats(3)), opset=6).fails("broadcast is not set"),
    onnx("Not", bools(3)),
    onnx("BitwiseNot", ints(3)),
    onnx("Div", DIVIDENDS, DIVISORS),
    onnx("Mod", DIVIDENDS, DIVISORS),
    onnx("Mod", floats(4), floats(4), fmod=1),
    onnx("Pow", positive(3), ints(3, dtype="int64")),
    onnx("Pow", np.int32([4, 9]), np.float32([0.5, 1.5])),
    onnx("BitShift", np.uint8([200, 7]), np.uint8([1, 2]), direction="LEFT"),
    onnx("BitShift", np.int32([-9, -9, 9]), np.int32([1, 40, -1]), direction="RIGHT", opset=28),
    onnx("IsNaN", EDGES),
    onnx("IsInf", EDGES, detect_negative=0),
    onnx("Where", bools(2, 1), floats(3), floats(1)),
    onnx("Clip", floats(6), None, const(0.5)),
    onnx("Clip", floats(6), np.float32(1), np.float32(-1)),
    onnx("Clip", floats(6), min=-1.0, opset=7),
    built(ops.power, np.int32([2, -1, -1, 1]), np.int32([-1, -3, -2, -5])).expect(np.int32([0, -1, 1, 1])),
    tf("BesselI0e", x=floats(5, high=9)),
    tf("BesselI1e", x=floats(5, high=9)),
    *(tf(op, x=np.float64([-300, -39, 1e-3, 41])) for op in ("BesselI0e", "BesselI1e")),
]
