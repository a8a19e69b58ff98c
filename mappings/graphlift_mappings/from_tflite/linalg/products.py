"""Matrix products."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import DType, Value
from graphlift.mapping import tflite
from graphlift.ops.helpers import check, transposed
from graphlift_mappings.from_tflite.nn.activations import activated


def as_rows(x: Value, width: int) -> Value:
    return x if x.shape is not None and x.shape[1:] == (width,) else ops.reshape(x, [-1, width])


@tflite.op("FULLY_CONNECTED", to=ops.gemm, hints=["asymmetric_quantize_inputs", "quantized_bias_type"])
def fully_connected(
    x: Value, w: Value, bias: Value | None = None, *, fused_activation_function: str, keep_num_dims: bool
) -> Value:
    """`w` is [outputs, inputs]. Unless it keeps its dimensions, `x` is cut into rows of that many inputs."""
    check(w.rank == 2, f"the weights must be a matrix, not {w.type}")
    w, bias = w.astype(x.dtype), None if bias is None else bias.astype(x.dtype)  # they may be float16
    if keep_num_dims and (x.shape is None or x.rank != 2):
        y = x @ transposed(w)
        return activated(y if bias is None else y + bias, fused_activation_function)
    rows = x if keep_num_dims else as_rows(x, w.length(1))
    return activated(ops.gemm(rows, w, bias, transpose_b=True), fused_activation_function)


@tflite.op("BATCH_MATMUL", to=ops.matmul, hints=["asymmetric_quantize_inputs"])
def batch_matmul(x: Value, y: Value, *, adj_x: bool, adj_y: bool, result_dtype: DType) -> Value:
    """Integers that are not quantised are summed in the result's wider type."""
    if x.dtype.kind == "i":
        x, y = x.astype(result_dtype), y.astype(result_dtype)
    return (transposed(x) if adj_x else x) @ (transposed(y) if adj_y else y)
