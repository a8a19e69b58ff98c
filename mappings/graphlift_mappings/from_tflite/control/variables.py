"""Resource variables."""

from __future__ import annotations

from graphlift.errors import ModelError
from graphlift.formats.tflite.operands import Handle, Run
from graphlift.ir import Value
from graphlift.mapping import tflite
from graphlift.ops.helpers import check

tflite.op("VAR_HANDLE")(lambda *, container, shared_name, run: run.variable(container, shared_name))


def name_of(handle: Handle) -> str:
    check(isinstance(handle, Handle), "its first input is no resource")
    return handle.name


@tflite.op("READ_VARIABLE")
def read(handle: Handle, *, run: Run) -> Value:
    if name_of(handle) not in run.variables:
        raise ModelError(f"the variable {handle.name!r} is read before it is certain to have a value")
    return run.variables[handle.name]


@tflite.op("ASSIGN_VARIABLE")
def assign(handle: Handle, value: Value, *, run: Run) -> None:
    check(isinstance(value, Value), "a variable cannot hold a resource")
    run.variables[name_of(handle)] = value
