"""Constants, feeds, checks, and the ops that only pass tensors on."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.errors import InputError
from graphlift.formats.tensorflow.resources import Handle
from graphlift.ir import Array, DType, Shape, Value, dtypes
from graphlift.mapping import tensorflow


@tensorflow.op("Const", "HostConst")
def const(*, value: Array) -> Value:
    return Value.of(value)


@tensorflow.op("Placeholder", "PlaceholderV2", hints=["shape"])
def placeholder() -> Value:
    raise InputError("it must be fed")


@tensorflow.op("Identity", "RefIdentity", "Snapshot", "DeepCopy", "GuaranteeConst", "DebugGradientIdentity")
def identity(x: Handle) -> Handle:
    return x


@tensorflow.op("IdentityN")
def identity_n(xs: list[Handle]) -> list[Handle]:
    return xs


@tensorflow.op("PlaceholderWithDefault", hints=["shape"])
def placeholder_with_default(default: Value) -> Value:
    return default


@tensorflow.op("StopGradient", "PreventGradient", to=ops.stop_gradient)
def stop_gradient(x: Value, *, message: str = "") -> Value:
    """jax2tf adds one only to say that it saved no gradient for TensorFlow. graphlift derives its own."""
    return x if x.type.nest or message.startswith("The jax2tf-converted function") else ops.stop_gradient(x)


@tensorflow.op("NoOp", "ControlTrigger")
def no_op() -> None:
    pass


# A model is data, so it prints nothing.
@tensorflow.op("Print", hints=["message", "first_n", "summarize"])
def print_and_pass(x: Value, _shown: list[Value]) -> Value:
    return x


@tensorflow.op("PrintV2", hints=["output_stream", "end"])
def print_text(_text: Value) -> None:
    pass


@tensorflow.op("FakeParam")
def fake_param(*, dtype: DType, shape: Shape) -> Value:
    """Stands in one branch for a result that only the other branch gives, and that nothing then reads."""
    return Value.of(
        np.broadcast_to(dtypes.zeros((), dtype), [dim if isinstance(dim, int) else 0 for dim in shape or ()])
    )
