"""Recurrent layers."""

from __future__ import annotations

from functools import partial
from typing import Any

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Op, Values, count_to


def _layer(op: Op[Values], x: Value, w: Value, r: Value, bias: Any, lengths: Any, *others: Any, **attrs: Any) -> Any:
    """ONNX Runtime has no layers in float64, and none that clip the cell state: those are written as loops."""
    size = r.dims[2]
    if x.dtype == dtypes.FLOAT64 or attrs.get("cell_clip") or not isinstance(size, int):
        return NotImplemented
    activations = attrs["activations"]
    flags: dict[str, Any] = {flag: 1 for flag in ("linear_before_reset", "input_forget") if attrs.get(flag)}
    inputs = x, w, r, bias, None if lengths is None else lengths.astype(dtypes.INT32), *others
    results = to_onnx.nodes(
        op.name.upper(),
        *inputs,
        like=op(*inputs, **attrs)[:3],
        hidden_size=size,
        direction=attrs["direction"],
        activations=[name for name, *_ in activations] or None,
        activation_alpha=[alpha for activation in activations for alpha in activation[1:2]] or None,
        activation_beta=[beta for activation in activations for beta in activation[2:]] or None,
        clip=attrs["clip"] or None,
        **flags,
    )
    if op is ops.rnn and lengths is not None and to_onnx.is_for_oldest_runtime:  # which leaves the padding unset
        is_live = count_to(ops.shape(x)[0])[:, None] < lengths.astype(dtypes.INT64)
        return [
            ops.where(ops.expand_dims(is_live, [1, 3]), results[0], 0),
            ops.where(lengths[:, None] > 0, results[1], 0),
        ]
    if not attrs.get("keep_cells"):
        return results
    assert op.body
    return [*results, op.body(*inputs, **attrs)[3]]  # the loop is dropped unless the cells' history is read


for _op in (ops.rnn, ops.gru, ops.lstm):
    to_onnx.op(_op, to=_op.name.upper())(partial(_layer, _op))
