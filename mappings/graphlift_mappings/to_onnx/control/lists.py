"""Lists, as sequences, and optionals.

A sequence has no holes. One whose shape is known is written as zeros, and any other as an empty tensor of a shape that
no model uses, which the readers that may meet a hole look for.
"""

from __future__ import annotations

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Type, Value, dtypes
from graphlift.mapping import to_onnx
from graphlift.ops.helpers import Values, repeat, scalar, split_by_slicing, tabulate, vector, with_entry

_MARK = 1_000_000_007

to_onnx.same(SequenceLength=ops.list_length, SequenceInsert=ops.list_push)


def _index(x: Value) -> Value:
    return scalar(x).astype(dtypes.INT64)


def _check_flat(*values: Value) -> None:
    if any(len(value.type.nest) > 1 for value in values):
        raise UnsupportedError("an ONNX sequence holds only tensors")


def _sequence(op: str, *inputs: Value, of: DType, **attrs: object) -> Value:
    _check_flat(*inputs)
    return to_onnx.node(op, *inputs, like=Type(of, None, ("list",)), since=0, **attrs)


def _at(items: Value, index: Value) -> Value:
    """The item at `index`. Its shape is left open, since it may be a hole."""
    _check_flat(items)
    return to_onnx.node("SequenceAt", items, _index(index))


def _zeros(dims: Value, dtype: DType) -> Value:
    return ops.fill(dims, dtypes.zeros((), dtype), dtype=dtype)


def _is_hole(x: Value) -> Value:
    return ops.equal(ops.reduce_max(vector(ops.shape(x), 0)), _MARK)


def _is_whole(element_shape: Value) -> Value:
    return ops.reduce_min(vector(element_shape, 0)) >= 0


def _hole_shape(items: Value, element_shape: Value) -> Value:
    """The shape of a hole: the reader's if it is complete, or else another item's. If neither is, the run fails."""

    def of_an_item() -> Value:
        def step(i: Value, found: Value) -> Values:
            return ops.cond(_is_hole(x := _at(items, i)), lambda: found, lambda: ops.shape(x))

        return repeat(ops.list_length(items), step, [vector(element_shape)])[0]

    return ops.cond(_is_whole(element_shape), lambda: vector(element_shape), of_an_item)[0]


def _any_hole(items: Value) -> Value:
    return repeat(ops.list_length(items), lambda i, found: [found | _is_hole(_at(items, i))], [False])[0]


def _typed(x: Value, like: Value) -> Value:
    """`x` with the type of `like`. A branch's result has lost the shape that later nodes rely on."""
    return to_onnx.node("Identity", x, like=like)


@to_onnx.op(ops.list_reserve, to="SequenceEmpty")
def list_reserve(length: Value, element_shape: Value | None, *, dtype: DType, nested: bool) -> Value:
    _check_flat(ops.list_reserve(length, dtype=dtype, nested=nested))
    if length.static is not None and not length.static.item():
        return _sequence("SequenceEmpty", of=dtype, dtype=dtype)
    dims = mark = vector(0, _MARK)
    if element_shape is not None:
        (dims,) = ops.cond(_is_whole(element_shape), lambda: vector(element_shape), lambda: mark)
    return list_unstack(_zeros(vector(length, dims), dtype), None, axis=0)


@to_onnx.op(ops.list_unstack, to="SplitToSequence")
def list_unstack(x: Value, element_shape: Value | None, *, axis: int) -> Value:
    if to_onnx.runs("SplitToSequence", x.dtype):
        return _sequence("SplitToSequence", x, of=x.dtype, axis=axis, keepdims=0)
    return tabulate(ops.shape(x)[axis], lambda i: to_onnx.node("Gather", x, i, axis=axis), x.dtype)


@to_onnx.op(ops.list_split, to="SplitToSequence")
def list_split(x: Value, sizes: Value, element_shape: Value | None, *, axis: int) -> Value:
    if to_onnx.runs("SplitToSequence", x.dtype):
        return _sequence("SplitToSequence", x, sizes, of=x.dtype, axis=axis)
    return split_by_slicing(x, sizes, axis)


@to_onnx.op(ops.list_get, to="SequenceAt")
def list_get(items: Value, index: Value, element_shape: Value | None) -> Value:
    item = _at(items, index)
    if element_shape is None:
        return item
    (read,) = ops.cond(_is_hole(item), lambda: _zeros(_hole_shape(items, element_shape), items.dtype), lambda: item)
    return _typed(read, ops.list_get(items, index, element_shape))


@to_onnx.op(ops.list_insert, to="SequenceInsert")
def list_insert(items: Value, index: Value, item: Value) -> Value:
    return _sequence("SequenceInsert", items, item, _index(index), of=item.dtype)


@to_onnx.op(ops.list_erase, to="SequenceErase")
def list_erase(items: Value, index: Value) -> Value:
    return _sequence("SequenceErase", items, _index(index), of=items.dtype)


@to_onnx.op(ops.list_set)
def list_set(items: Value, index: Value, item: Value, *, grow: bool, once: bool) -> Value:
    items = _padded(items, _index(index) + 1) if grow else items
    return list_insert(list_erase(items, index), index, item)


def _padded(items: Value, length: Value) -> Value:
    hole = dtypes.zeros((0, _MARK), items.dtype)
    return repeat(length - ops.list_length(items), lambda _, longer: [ops.list_push(longer, hole)], [items])[0]


@to_onnx.op(ops.list_resize)
def list_resize(items: Value, length: Value) -> Value:
    excess = ops.list_length(items) - _index(length)
    (cut,) = repeat(excess, lambda _, shorter: [_sequence("SequenceErase", shorter, of=items.dtype)], [items])
    return _padded(cut, _index(length))


@to_onnx.op(ops.list_add)
def list_add(a: Value, b: Value) -> Value:
    def total(i: Value) -> Value:
        x, y = _at(a, i), _at(b, i)
        return ops.cond(_is_hole(x), lambda: y, lambda: ops.cond(_is_hole(y), lambda: x, lambda: x + y))[0]

    return tabulate(ops.list_length(a), total, a.dtype)


def _joined(items: Value, axis: int, new_axis: int) -> Value:
    return to_onnx.node("ConcatFromSequence", items, axis=axis, new_axis=new_axis)


def _known_shape(items: Value, element_shape: Value) -> Value:
    """What is known of the shape of the items of an empty list."""
    dims = ops.list_get(items, 0, element_shape).shape
    if dims is None or (element_shape.static is None and element_shape.shape != ()):
        return vector(element_shape)
    return vector([dim if isinstance(dim, int) else -1 for dim in dims])


@to_onnx.op(ops.list_stack, to="ConcatFromSequence")
def list_stack(items: Value, element_shape: Value | None, *, axis: int) -> Value:
    if element_shape is None:
        return _joined(items, axis, 1)

    def with_holes() -> Value:
        dims = _hole_shape(items, element_shape)
        return _joined(tabulate(ops.list_length(items), lambda i: _filled(items, i, dims), items.dtype), axis, 1)

    def empty() -> Value:
        one = ops.expand_dims(_zeros(_known_shape(items, element_shape), items.dtype), [axis])
        return to_onnx.node("Slice", one, vector(0), vector(0), vector(axis))

    def full() -> Values:
        return ops.cond(_any_hole(items), with_holes, lambda: _joined(items, axis, 1))

    (stacked,) = ops.cond(ops.list_length(items) > 0, full, empty)
    return _typed(stacked, ops.list_stack(items, element_shape, axis=axis))


def _filled(items: Value, index: Value, dims: Value) -> Value:
    return ops.cond(_is_hole(x := _at(items, index)), lambda: _zeros(dims, items.dtype), lambda: x)[0]


@to_onnx.op(ops.list_concat, to="ConcatFromSequence")
def list_concat(items: Value, element_shape: Value | None, hole_sizes: Value | None, *, axis: int) -> Values:
    like, count = ops.list_concat(items, element_shape, hole_sizes, axis=axis)[0], ops.list_length(items)
    if element_shape is None:
        parts, joined = items, _joined(items, axis, 0)
    else:
        dims = _hole_shape(items, element_shape)

        def part(i: Value) -> Value:
            return _filled(items, i, dims if hole_sizes is None else with_entry(dims, axis, ops.gather(hole_sizes, i)))

        def empty() -> Value:
            return _zeros(with_entry(_known_shape(items, element_shape), axis, 0), items.dtype)

        parts = tabulate(count, part, items.dtype)
        joined = _typed(ops.cond(count > 0, lambda: _joined(parts, axis, 0), empty)[0], like)
    (sizes,) = repeat(count, lambda i, sizes: [vector(sizes, ops.shape(_at(parts, i))[axis])], [vector()])
    return joined, sizes


@to_onnx.op(ops.optional_of, to="Optional")
def optional_of(content: Value) -> Value:
    return to_onnx.node("Optional", content, like=ops.optional_of(content), since=15)


@to_onnx.op(ops.optional_none, to="Optional")
def optional_none(*, content: Type) -> Value:
    return to_onnx.node("Optional", type=content, like=ops.optional_none(content=content), since=15)


@to_onnx.op(ops.optional_has, to="OptionalHasElement")
def optional_has(optional: Value) -> Value:
    return to_onnx.node("OptionalHasElement", optional, like=Type(dtypes.BOOL, ()), since=15)


@to_onnx.op(ops.optional_get, to="OptionalGetElement")
def optional_get(optional: Value) -> Value:
    return to_onnx.node("OptionalGetElement", optional, like=optional.type.element, since=15)
