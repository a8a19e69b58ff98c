"""What ONNX Runtime runs, for casting around the rest."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift.formats.casting import Kernels
from graphlift.formats.onnx.runtime_kernels import has_kernel, type_variables
from graphlift.formats.onnx.write.runtime_ops import MICROSOFT
from graphlift.ir import DType, Node, Type, Value
from graphlift.mapping import to_onnx

OTHER_OPSETS = {"ai.onnx.ml": 3, MICROSOFT: 1}  # the version that each further domain is written at


class OnnxKernels(Kernels):
    table = to_onnx
    type_bound = """Cast CastLike BitCast QuantizeLinear DequantizeLinear DynamicQuantizeLinear QLinearConv
        QLinearMatMul ConstantOfShape EyeLike RandomNormal RandomUniform RandomNormalLike RandomUniformLike
        SequenceEmpty"""
    picking = "Relu Clip Max Min ArgMax ArgMin ReduceMax ReduceMin MaxPool TopK Sign Abs Less Greater Unique OneHot"
    sign_blind = """Add Sub Mul Neg MatMul Gemm CumSum Equal Where Pad Trilu Tile Expand NonZero OneHot
        BitwiseAnd BitwiseOr BitwiseXor BitwiseNot ScatterND ScatterElements"""

    def __init__(self, opset: int) -> None:
        self.opset, self.engine = opset, f"ONNX Runtime at opset {opset}"

    def _opset_of(self, node: Node) -> int:
        return OTHER_OPSETS.get(node.attrs["attrs"].get("domain"), self.opset)

    def variables(self, node: Node) -> list[str]:
        return type_variables(node.attrs["op"], self._opset_of(node), len(node.inputs), len(node.outputs))

    def runs(self, node: Node, types: Sequence[Type | None]) -> bool:
        if node.attrs["attrs"].get("domain") == MICROSOFT:  # it is written as the source had it
            return True
        return has_kernel(node.attrs["op"], self._opset_of(node), self.variables(node), types)

    def cast(self, value: Value, dtype: DType) -> Value:
        return to_onnx.node("Cast", value, to=dtype, like=value.type.with_dtype(dtype))
