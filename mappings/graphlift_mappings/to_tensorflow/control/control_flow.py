"""Assertions. The writer itself turns `cond` and `while_loop` into If and While."""

from __future__ import annotations

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Type, Value, dtypes
from graphlift.mapping import to_tensorflow
from graphlift.ops.control import tape
from graphlift.ops.helpers import Values


@to_tensorflow.op(ops.assertion, to="Assert")
def assertion(condition: Value, *data: Value, message: str) -> Values:
    holds = condition if condition.shape == () else ops.reduce_min(condition)
    return to_tensorflow.nodes("Assert", holds, ops.constant(message), *data, like=[], effect=True)


@to_tensorflow.op(ops.fail)
def fail(*, message: str, types: tuple[Type, ...]) -> list[Value]:
    if any(type.nest for type in types):
        raise UnsupportedError(f"a branch that fails cannot be written: {message}")
    assertion(ops.constant(False), message=message)
    shapes = [tuple(dim if isinstance(dim, int) else 0 for dim in type.shape or ()) for type in types]
    return [ops.constant(dtypes.zeros(shape, type.dtype)) for shape, type in zip(shapes, types)]


@to_tensorflow.op(tape.push, tape.pop)
def loop_gradient(*_: Value) -> Value:
    raise UnsupportedError("the gradient of a loop can only be saved in the native format (.safetensors)")
