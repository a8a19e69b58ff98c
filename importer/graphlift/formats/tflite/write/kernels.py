"""The dtypes that LiteRT's kernels take as plain numbers.

These lists leave out what only the newest runtimes have. They also leave out 8 and 16 bits wherever a kernel takes
those for quantised codes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphlift.formats.casting import Kernels, types_of
from graphlift.formats.tflite.tables import to_tflite
from graphlift.formats.tflite.write.table import op_of
from graphlift.ir import DType, Node, Type, Value, dtypes


class _Kernel(NamedTuple):
    """`inputs` and `outputs` have a T for each tensor of the one dtype that may vary. Their last letter repeats."""

    dtypes: str
    inputs: str = "T-"
    outputs: str = "T"


_NUMBERS = "float32 int32 int64"
_SMALL = "int8 uint8 int16"
_CASTS = f"{_NUMBERS} {_SMALL} uint16 uint32 bool float16 bfloat16 float64 complex64"
_GROUPS = {
    """CEIL COS ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOCAL_RESPONSE_NORMALIZATION LOG LOG_SOFTMAX LOGISTIC RELU
    RELU6 RELU_N1_TO_1 ROUND RSQRT SIN SOFTMAX SQRT SQUARE TANH ATAN2 POW PRELU BATCH_MATMUL FULLY_CONNECTED CONV_2D
    DEPTHWISE_CONV_2D CONV_3D AVERAGE_POOL_2D MAX_POOL_2D""": _Kernel("float32", "T"),
    "TRANSPOSE_CONV CONV_3D_TRANSPOSE": _Kernel("float32", "-T"),
    "MEAN RESIZE_BILINEAR": _Kernel("float32"),
    "ADD SUB MUL NEG FLOOR_MOD": _Kernel(_NUMBERS, "T"),
    "ABS DIV FLOOR_DIV": _Kernel("float32 int32", "T"),
    "SIGN": _Kernel("float32 float64 int32"),
    "MAXIMUM MINIMUM": _Kernel(f"{_NUMBERS} {_SMALL}", "T"),
    "LESS LESS_EQUAL": _Kernel(_NUMBERS, "T", "-"),
    "EQUAL NOT_EQUAL": _Kernel(f"{_NUMBERS} bool string", "T", "-"),
    "LOGICAL_AND LOGICAL_OR LOGICAL_NOT": _Kernel("bool", "T"),
    "REDUCE_ALL REDUCE_ANY": _Kernel("bool"),
    "BITWISE_XOR RIGHT_SHIFT": _Kernel(f"int32 uint32 uint16 {_SMALL}", "T"),
    "SELECT_V2": _Kernel(f"{_NUMBERS} {_SMALL} bool", "-T"),
    "SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN CUMSUM": _Kernel(_NUMBERS),
    "ARG_MAX ARG_MIN": _Kernel("float32 int32 int8 uint8", outputs="-"),
    "TOPK_V2 UNIQUE": _Kernel(f"{_NUMBERS} int8 uint8", outputs="T-"),
    "UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN": _Kernel("float32 int32"),
    "SCATTER_ND": _Kernel(_NUMBERS, "-T-"),
    "RANGE": _Kernel(_NUMBERS, "T"),
    "FILL": _Kernel(f"{_NUMBERS} bool string", "-T"),
    "ONE_HOT": _Kernel(f"{_NUMBERS} int8 uint8 bool", "--T"),
    "CONCATENATION": _Kernel(f"{_NUMBERS} {_SMALL} bool", "T"),
    "PACK": _Kernel(f"{_NUMBERS} {_SMALL}", "T"),
    "UNPACK": _Kernel(f"float32 int32 {_SMALL} bool"),
    "SPLIT": _Kernel(f"float32 int32 {_SMALL}", "-T"),
    "SPLIT_V": _Kernel(f"{_NUMBERS} {_SMALL}"),
    "TRANSPOSE REVERSE_V2": _Kernel(f"{_NUMBERS} {_SMALL} bool"),
    "SLICE STRIDED_SLICE GATHER GATHER_ND": _Kernel(f"{_NUMBERS} {_SMALL} bool string"),
    "TILE": _Kernel(f"{_NUMBERS} uint8 bool string"),
    "BROADCAST_TO": _Kernel(f"{_CASTS} uint64"),
    "PAD MIRROR_PAD SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND": _Kernel(_NUMBERS),
    "PADV2": _Kernel(_NUMBERS, "T-T"),
    "SPACE_TO_DEPTH DEPTH_TO_SPACE": _Kernel(f"{_NUMBERS} int8 uint8"),
    "RESIZE_NEAREST_NEIGHBOR": _Kernel(f"float32 {_SMALL}"),
    "DYNAMIC_UPDATE_SLICE": _Kernel(f"{_NUMBERS} int8 bool", "TT-"),
    "NON_MAX_SUPPRESSION_V4": _Kernel("float32", "TT-T", "-"),
    "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL": _Kernel("float32", "-"),
}
KERNELS = {op: kernel for names, kernel in _GROUPS.items() for op in names.split()}


def _spelled(letters: str, count: int) -> str:
    return letters[:count].ljust(count, letters[-1])


class LiteKernels(Kernels):
    """An op that is not listed takes any dtype, or is only written with the dtypes that it takes."""

    table, engine = to_tflite, "LiteRT"
    type_bound = "CAST RIGHT_SHIFT UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN RANDOM_UNIFORM"
    picking = "MAX_POOL_2D RESIZE_NEAREST_NEIGHBOR"
    sign_blind = ""

    def variables(self, node: Node) -> list[str]:
        kernel = KERNELS.get(op_of(node), _Kernel("", "-", "-"))
        return list(_spelled(kernel.inputs, len(node.inputs)) + _spelled(kernel.outputs, len(node.outputs)))

    def runs(self, node: Node, types: Sequence[Type | None]) -> bool:
        op = op_of(node)
        if "grids" in node.attrs["attrs"] or (op not in KERNELS and op != "CAST"):
            return True
        if op == "CAST":
            return all(type and dtypes.name(type.dtype) in _CASTS.split() for type in types)
        return all(
            dtypes.name(type.dtype) in KERNELS[op].dtypes.split() if letter == "T" else type == original
            for letter, type, original in zip(self.variables(node), types, types_of(node))
            if type
        )

    def stand_ins(self, op: str, dtype: DType) -> Iterator[DType]:
        """Only dtypes that CAST takes have any."""
        return super().stand_ins(op, dtype) if dtypes.name(dtype) in _CASTS.split() else iter([dtype])

    def cast(self, value: Value, dtype: DType) -> Value:
        return to_tflite.node("CAST", value, like=value.type.with_dtype(dtype))
