"""Loop, Scan and SequenceMap. Each is a `while_loop` that collects its results in lists."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from graphlift import ops
from graphlift.formats.onnx.types import Subgraph
from graphlift.ir import Type, Value, dtypes, trace
from graphlift.ir.types import compatible, merge_shapes
from graphlift.mapping import onnx
from graphlift.ops.helpers import WHILE, check, empty_list, repeat, scalar
from graphlift_mappings.from_onnx.control.lists import is_optional


def _collectors(body: Subgraph, skipped: int, first_pass: Callable[[], Sequence[Value]]) -> list[Value]:
    """An empty list for each output of `body` after the `skipped`. Undeclared dtypes are found by tracing it."""
    check(len(body.outputs) >= skipped, f"its body must have at least {skipped} outputs, not {len(body.outputs)}")
    types: Sequence[Type | None] = body.outputs[skipped:]
    if None in types:
        types = [value.type for value in trace(first_pass)[0][0].outputs.values()][skipped:]
    return [empty_list(type.dtype) for type in types if type]


def _stacked(items: Value, count: Value, declared: Type | None, axis: int = 0) -> Value:
    """The results that `count` passes collected. After no passes, an unknown dimension is 0, as in ONNX Runtime."""
    hint = declared.shape if declared else None
    dims = merge_shapes(items.shape, hint) if compatible(items.shape, hint) else items.shape
    stand_in = [dim if isinstance(dim, int) else 0 for dim in dims or ()]
    stand_in.insert(axis % (len(stand_in) + 1), 0)
    empty = dtypes.zeros(tuple(stand_in), items.dtype)
    (stacked,) = ops.cond(count > 0, lambda: ops.list_stack(items, axis=axis), lambda: empty)
    if count.static is None or stacked.shape is None:
        return stacked
    known = [max(count.static.item(), 0) if i == axis % stacked.rank else None for i in range(stacked.rank)]
    return ops.ensure_shape(stacked, dims=known)


def _is_true(flag: Value) -> bool:
    return flag.static is not None and bool(flag.static)


@onnx.op("Loop", to=WHILE)
def loop(trips: Value | None = None, condition: Value | None = None, *start: Value, body: Subgraph) -> list[Value]:
    """The condition that the body returns is obeyed even if the node's own is omitted, as in ONNX Runtime."""
    limit = None if trips is None else scalar(trips).astype(dtypes.INT64)
    zero, go = ops.constant(0), ops.constant(True) if condition is None else scalar(condition)
    gives_optional: dict[int, bool] = {}

    def call(i: Value, go: Value, *state: Value) -> list[Value]:
        # Some exporters declare these two as vectors of one element.
        given = [
            x[None] if type and type.shape and len(type.shape) == 1 else x for x, type in zip((i, go), body.inputs)
        ]
        return body(*given, *state)

    def step(i: Value, go: Value, *carried: Value) -> list[Value]:
        state, collected = carried[: len(start)], carried[len(start) :]
        again, *results = call(i, go, *state)
        gives_optional.update(enumerate(map(is_optional, results)))
        following = [ops.optional_of(y) if is_optional(x) and not is_optional(y) else y for x, y in zip(state, results)]
        again = go if _is_true(go) and _is_true(again) else scalar(again)
        return [i + 1, again, *following, *map(ops.list_push, collected, results[len(start) :])]

    def test(i: Value, go: Value, *_: Value) -> Value:
        if limit is None:
            return go
        return i < limit if _is_true(go) else go & (i < limit)

    collectors = _collectors(body, 1 + len(start), lambda: call(zero, go, *start))
    count, go, *final = ops.while_loop(test, step, [zero, go, *start, *collectors])
    count = limit if limit is not None and _is_true(go) else count
    state = [
        ops.optional_get(x) if is_optional(x) and not gives_optional.get(i, True) else x
        for i, x in enumerate(final[: len(start)])
    ]
    return state + [_stacked(x, count, type) for x, type in zip(final[len(start) :], body.outputs[1 + len(start) :])]


def _each(
    body: Subgraph, count: Value, start: Sequence[Value], arguments: Callable[[Value], Sequence[Value]]
) -> tuple[list[Value], list[Value]]:
    """Run `body` on the state and `arguments(i)`, `count` times. Returns the last state, and lists of the rest."""

    def step(i: Value, *carried: Value) -> list[Value]:
        results = body(*carried[: len(start)], *arguments(i))
        return [*results[: len(start)], *map(ops.list_push, carried[len(start) :], results[len(start) :])]

    collectors = _collectors(body, len(start), lambda: body(*start, *arguments(ops.constant(0))))
    final = list(repeat(count, step, [*start, *collectors]))
    return final[: len(start)], final[len(start) :]


def _common(lengths: Sequence[Value]) -> Value:
    """The greatest of lengths that must be equal, so that a shorter input fails when it is read."""
    return reduce(ops.maximum, lengths)


def _per(values: Sequence[int] | None, count: int, name: str) -> Sequence[int]:
    check(not values or len(values) == count, f"{name} must have {count} entries")
    return values or [0] * count


def _scanned(
    body: Subgraph, count: Value, start: Sequence[Value], lists: Sequence[Value], backwards: Sequence[int]
) -> tuple[list[Value], list[Value]]:
    def arguments(i: Value) -> list[Value]:
        return [ops.list_get(items, count - 1 - i if back else i) for items, back in zip(lists, backwards)]

    return _each(body, count, start, arguments)


def _divided(inputs: Sequence[Value], scanned: int) -> tuple[Sequence[Value], Sequence[Value]]:
    check(1 <= scanned <= len(inputs), f"num_scan_inputs is {scanned}, but there are {len(inputs)} inputs")
    return inputs[:-scanned], inputs[-scanned:]


@onnx.op("Scan", since=9)
def scan(
    *inputs: Value,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] | None = None,
    scan_input_directions: Sequence[int] | None = None,
    scan_output_axes: Sequence[int] | None = None,
    scan_output_directions: Sequence[int] | None = None,
) -> list[Value]:
    start, xs = _divided(inputs, num_scan_inputs)
    axes = _per(scan_input_axes, len(xs), "scan_input_axes")
    count = _common([ops.shape(x)[axis] for x, axis in zip(xs, axes)])
    lists = [ops.list_unstack(x, axis=axis) for x, axis in zip(xs, axes)]
    state, collected = _scanned(
        body, count, start, lists, _per(scan_input_directions, len(xs), "scan_input_directions")
    )
    axes = _per(scan_output_axes, len(collected), "scan_output_axes")
    backwards = _per(scan_output_directions, len(collected), "scan_output_directions")
    for items, declared, axis, back in zip(collected, body.outputs[len(start) :], axes, backwards):
        stacked = _stacked(items, count, declared, axis)
        state.append(ops.strided_slice(stacked, [-1], [-(2**63)], [axis], [-1]) if back else stacked)
    return state


@onnx.op("Scan", until=8)
def scan_batches(
    lengths: Value | None, *inputs: Value, body: Subgraph, num_scan_inputs: int, directions: Sequence[int] | None = None
) -> list[Value]:
    """Axis 0 is a batch, and each item is scanned along axis 1. Results past an item's length are zeros."""
    start, xs = _divided(inputs, num_scan_inputs)
    backwards, longest = _per(directions, len(xs), "directions"), _common([ops.shape(x)[1] for x in xs])

    def row(b: Value) -> list[Value]:
        count = longest if lengths is None else ops.gather(lengths, b)
        lists = [ops.list_unstack(ops.gather(x, b)) for x in xs]
        state, collected = _scanned(body, count, [ops.gather(x, b) for x in start], lists, backwards)
        return state + [ops.list_stack(ops.list_resize(items, longest), -1) for items in collected]

    batch = _common([ops.shape(x)[0] for x in inputs])
    collectors = _collectors(body, 0, lambda: row(ops.constant(0)))
    rows = repeat(batch, lambda b, *collected: map(ops.list_push, collected, row(b)), collectors)
    return [_stacked(items, batch, None) for items in rows]


@onnx.op("SequenceMap")
def sequence_map(first: Value, *others: Value, body: Subgraph) -> list[Value]:
    count = _common([ops.list_length(first), *(ops.list_length(x) for x in others if x.type.nest)])
    return _each(body, count, [], lambda i: [ops.list_get(x, i) if x.type.nest else x for x in (first, *others)])[1]
