"""Constants, and ops that read or change a shape."""

from __future__ import annotations

from graphlift import ops
from graphlift.formats.stablehlo.tables import CUSTOM_CALL
from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import INT32
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Ints, reverse
from graphlift_mappings.from_stablehlo.array.broadcasting import permuted, shape_of, stretched, unstretched


@stablehlo.op("constant")
def constant(*, value: Array) -> Value:
    is_repeated = value.size > 1 and not any(value.strides)
    return ops.broadcast(value.flat[:1].reshape(()), value.shape) if is_repeated else Value.of(value)


@stablehlo.op("AllocateBuffer", domain=CUSTOM_CALL)
def allocate_buffer(*, result: Type) -> Value:
    """`lax.empty`, whose content is not specified."""
    return ops.fill(shape_of(result), False, dtype=result.dtype)


@stablehlo.op("get_dimension_size")
def get_dimension_size(x: Value, *, dimension: int) -> Value:
    return ops.shape(x, dtype=INT32)[dimension]


@stablehlo.op("dynamic_reshape")
def dynamic_reshape(x: Value, target: Value) -> Value:
    """Where at most one size is open, the target is a constant."""
    if (source := unstretched(x)).shape == () and x.shape != ():
        return stretched(source, target)
    dims = [dim if isinstance(dim, int) else -1 for dim in target.entries() or ()]
    is_plain = len(dims) == target.length(0) and dims.count(-1) <= (0 not in dims)
    if not is_plain:
        return ops.reshape(x, target)
    y = ops.reshape(x, dims)
    is_label_lost = any(old is None and new is not None for old, new in zip(y.dims, target.entries() or ()))
    return ops.ensure_shape(y, dims=target.entries()) if is_label_lost else y


@stablehlo.op("reshape", to=ops.reshape)
def reshape(x: Value, *, result: Type) -> Value:
    return dynamic_reshape(x, shape_of(result))


stablehlo.op("transpose", to=ops.transpose)(lambda x, *, permutation: permuted(x, permutation))
stablehlo.op("concatenate", to=ops.concat)(lambda *parts, dimension: ops.concat(*parts, axis=dimension))


@stablehlo.op("reverse")
def reverse_axes(x: Value, *, dimensions: Ints) -> Value:
    return reverse(x, dimensions) if dimensions else x
