"""Branches and loops. The reader inlines calls, and turns TensorFlow 1's frames into If, Case and While first."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from graphlift import ops
from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats.tensorflow.resources import Callee, Handle, Resource, Variable, read
from graphlift.ir import Value, dtypes
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import COND, WHILE


class _Threaded:
    """The state of the resources among some inputs, as one list of values that a branch or a loop hands on."""

    def __init__(self, inputs: Sequence[Handle]) -> None:
        self._sizes = {x: len(x.state) for x in inputs if isinstance(x, Resource)}

    def get(self) -> list[Value]:
        return [value for resource, size in self._sizes.items() for value in resource.state[:size]]

    def set(self, values: Sequence[Value]) -> None:
        remaining = iter(values)
        for resource, size in self._sizes.items():
            resource.state = tuple(next(remaining) for _ in range(size))


@tensorflow.op("ToBool")
def to_bool(x: Value) -> Value:
    """A scalar is true unless it is zero or empty text; any other tensor, unless it has no elements."""
    if x.dtype == dtypes.BOOL and not x.shape:
        return x
    if x.rank:
        return ops.reduce_prod(ops.shape(x), [0]) > 0
    return ~ops.equal(x, dtypes.zeros((), x.dtype))


def _either(predicate: Value, then: Callee, otherwise: Callee, inputs: Sequence[Handle]) -> list[Handle]:
    if predicate.static is not None:
        return (then if predicate.static.item() else otherwise)(*inputs)
    threaded = _Threaded(inputs)
    before = threaded.get()
    returned: list[list[Handle]] = []

    def traced(branch: Callee) -> Callable[[], list[Value]]:
        def build() -> list[Value]:
            threaded.set(before)
            results = branch(*inputs)
            values = [read(x) if isinstance(x, Value | Variable) else ops.constant(False) for x in results]
            returned.append(results)
            return [*values, *threaded.get()]

        return build

    values = ops.cond(predicate, traced(then), traced(otherwise))
    threaded.set(values[len(returned[0]) :])
    chosen: list[Handle] = []
    for value, one, other in zip(values, returned[0], returned[-1]):
        if one is not other and not all(isinstance(x, Value | Variable) for x in (one, other)):
            raise UnsupportedError("the branches give different tables")
        chosen.append(one if one is other and isinstance(one, Resource) else value)
    return chosen


@tensorflow.op("If", "StatelessIf", to=COND)
def if_(predicate: Handle, inputs: list[Handle], *, then_branch: Callee, else_branch: Callee) -> list[Handle]:
    return _either(to_bool(read(predicate)), then_branch, else_branch, inputs)


@tensorflow.op("Case", "StatelessCase")
def case(selector: Handle, inputs: list[Handle], *, branches: Sequence[Callee]) -> list[Handle]:
    index = read(selector)

    def among(low: int, high: int) -> Callee:
        """Choose by bisection, which keeps the nesting shallow.

        An index out of range takes the last branch, as in TensorFlow.
        """
        if high - low <= 1:
            return branches[low]
        middle = (low + high) // 2
        return lambda *xs: _either((index >= 0) & (index < middle), among(low, middle), among(middle, high), xs)

    return among(0, len(branches))(*inputs)


@tensorflow.op("While", "StatelessWhile", to=WHILE)
def while_(inputs: list[Handle], *, cond: Callee, body: Callee) -> list[Handle]:
    threaded = _Threaded(inputs)
    tensors = {position: x for position, x in enumerate(inputs) if isinstance(x, Value)}

    def entered(state: Sequence[Value]) -> list[Handle]:
        threaded.set(state[len(tensors) :])
        return list((dict(enumerate(inputs)) | dict(zip(tensors, state))).values())

    def test(*state: Value) -> Value:
        (flag,) = cond(*entered(state))
        if any(now is not before for now, before in zip(threaded.get(), state[len(tensors) :])):
            raise UnsupportedError("a loop's condition assigns to a variable")
        return to_bool(read(flag))

    def step(*state: Value) -> list[Value]:
        results = body(*entered(state))
        if len(results) != len(inputs):
            raise ModelError(f"the loop has {len(inputs)} variables, but its body gives {len(results)}")
        if any(isinstance(x, Resource) and result is not x for x, result in zip(inputs, results)):
            raise UnsupportedError("a loop variable is a different resource from one pass to the next")
        return [*(read(results[position]) for position in tensors), *threaded.get()]

    return entered(ops.while_loop(test, step, [*tensors.values(), *threaded.get()]))


# What is left of TensorFlow 1's frames once they are structured: each of these hands its input on.


@tensorflow.op("Switch", "RefSwitch", "_SwitchN", hints=["num_outs"])
def switch(data: Handle, _predicate: Handle, *, node: SourceNode) -> list[Handle]:
    return [data] * node.outputs


@tensorflow.op("Merge", "RefMerge")
def merge(inputs: list[Handle]) -> tuple[Handle, Value]:
    (only,) = inputs
    return only, ops.constant(0, np.int32)


@tensorflow.op("Enter", "RefEnter", hints=["frame_name"])
def enter(data: Handle, *, is_constant: bool, node: SourceNode) -> Handle:
    starts_from_variable = isinstance(data, Variable) and data.is_ref and node.op == "Enter" and not is_constant
    return read(data) if starts_from_variable else data


@tensorflow.op("Exit", "RefExit", "NextIteration", "RefNextIteration", "LoopCond")
def hand_on(data: Handle) -> Handle:
    return data


@tensorflow.op("PartitionedCall", "StatefulPartitionedCall", hints=["config", "config_proto", "executor_type"])
def call(inputs: list[Handle], *, f: Callee) -> list[Handle]:
    return f(*inputs)


_BATCHING = (
    "allowed_batch_sizes", "batch_timeout_micros", "batching_queue", "container", "enable_large_batch_splitting",
    "max_batch_size", "max_enqueued_batches", "num_batch_threads", "shared_name",
)  # fmt: skip


# The other attributes only say how a server groups requests, which does not change the function's results.
@tensorflow.op("BatchFunction", hints=_BATCHING)
def batch_function(inputs: list[Handle], captured: list[Handle], *, f: Callee) -> list[Handle]:
    return f(*inputs, *captured)
