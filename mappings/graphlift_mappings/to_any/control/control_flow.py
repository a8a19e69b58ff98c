"""Checks, which a target may drop, and the gradients of loops, which none can hold."""

from __future__ import annotations

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Value
from graphlift.mapping.export import to_any
from graphlift.ops.control import tape

to_any.op(ops.guard)(lambda x, condition, message: x)


@to_any.op(tape.push, tape.pop)
def loop_gradient(*_: Value) -> Value:
    raise UnsupportedError("the gradient of a loop can only be saved in the native format (.safetensors)")
