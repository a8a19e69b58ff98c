"""Broadcasts. StableHLO spells out every one, where our pointwise ops do them by themselves."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphlift import ops
from graphlift.ir import Type, Value
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Ints, check, count_to, vector
from graphlift_mappings.from_stablehlo.array.unit_axes import added_axes, permuted, with_axes, without_axes


def stretched(x: Value, target: Value) -> Value:
    """`x` in the shape `target`. An open size stays as it is: JAX stretches only an axis that it knows to be 1."""
    dims = target.entries() or ()
    pairs = zip((1,) * (len(dims) - x.rank) + x.dims, dims, strict=True)
    if all(old == new or not (isinstance(old, int) or isinstance(new, int)) for old, new in pairs):
        return with_axes(x, range(len(dims) - x.rank))
    return ops.broadcast(x, target)


def unstretched(x: Value) -> Value:
    """What `x` is a broadcast of, or else `x`."""
    while x.node and x.node.op is ops.broadcast and not x.node.attrs["both_ways"]:
        x = x.node.operands[0]
    return x


def pointwise(function: Callable[..., Value], *inputs: Value) -> Value:
    """`function` of inputs that have one shape, or are scalars. Their broadcasts move behind it, and mostly vanish."""
    y, rank = _before_unit_axes(function, [unstretched(x) for x in inputs]), max(x.rank for x in inputs)
    broadcasts = [x.node for x in inputs if x.node and x.rank == rank and unstretched(x) is not x]
    return stretched(y, broadcasts[0].operands[1]) if broadcasts else y


def _before_unit_axes(function: Callable[..., Value], inputs: Sequence[Value]) -> Value:
    """Axes that were added to every input are added to the result instead. A known input may simply have them."""
    rank = max(x.rank for x in inputs)

    def has_added(x: Value, axis: int) -> bool:
        own = axis - (rank - x.rank)
        return own < 0 or own in added_axes(x) or (x.static is not None and x.dims[own] == 1)

    candidates = {axis for x in inputs if x.rank == rank and x.static is None for axis in added_axes(x)}
    shared = [axis for axis in candidates if all(has_added(x, axis) for x in inputs)]
    cores = [without_axes(x, [axis - (rank - x.rank) for axis in shared if axis >= rank - x.rank]) for x in inputs]
    y = function(*cores)
    return with_axes(with_axes(y, range(rank - len(shared) - y.rank)), shared) if shared else y


def shape_of(result: Type) -> Value:
    """The shape of a result whose op has no input for it."""
    check(result.is_static, f"the result must have a fixed shape, not {result}")
    return vector(result.shape)


@stablehlo.op("dynamic_broadcast_in_dim")
def dynamic_broadcast_in_dim(
    x: Value, target: Value, *, broadcast_dimensions: Ints, known_expanding_dimensions: Ints = ()
) -> Value:
    rank, places = target.length(0), sorted(broadcast_dimensions)
    check(len(set(places) & set(range(rank))) == x.rank, f"{list(broadcast_dimensions)} does not place {x.type}")
    if known_expanding_dimensions:
        x = ops.ensure_shape(x, dims=[1 if axis in known_expanding_dimensions else None for axis in range(x.rank)])
    if not unstretched(x).rank:
        return stretched(unstretched(x), target)
    x = permuted(x, [broadcast_dimensions.index(place) for place in places])
    if places == list(range(rank - x.rank, rank)):
        return stretched(unstretched(x), target)
    return stretched(with_axes(x, [axis for axis in range(rank) if axis not in places]), target)


@stablehlo.op("broadcast_in_dim", to=ops.broadcast)
def broadcast_in_dim(x: Value, *, broadcast_dimensions: Ints, result: Type) -> Value:
    return dynamic_broadcast_in_dim(x, shape_of(result), broadcast_dimensions=broadcast_dimensions)


@stablehlo.op("broadcast")
def broadcast(x: Value, *, broadcast_sizes: Ints) -> Value:
    return ops.broadcast(x, vector(broadcast_sizes, ops.shape(x)))


@stablehlo.op("dynamic_iota")
def dynamic_iota(target: Value, *, iota_dimension: int, result: Type) -> Value:
    counted = count_to(target[iota_dimension]).astype(result.dtype)
    return dynamic_broadcast_in_dim(counted, target, broadcast_dimensions=(iota_dimension,))


@stablehlo.op("iota")
def iota(*, iota_dimension: int, result: Type) -> Value:
    return dynamic_iota(shape_of(result), iota_dimension=iota_dimension, result=result)


def is_iota(x: Value, axis: int) -> bool:
    """Whether each element of `x` is its own position along `axis`."""
    source = unstretched(x)
    dims = (1,) * (x.rank - source.rank) + source.dims
    if dims[axis] != x.dims[axis] or any(dim != 1 for dim in dims[:axis] + dims[axis + 1 :]):
        return False
    if source.node and source.node.op is ops.expand_dims:
        source = source.node.operands[0]
    if source.node and source.node.op is ops.cast and source.dtype.name in ("int32", "uint32"):
        source = source.node.operands[0]
    if not source.node or source.node.op is not ops.arange:
        return False
    start, _, step = source.node.operands
    return (start.entries(), step.entries()) == ((0,), (1,))
