"""Random bits from a state. JAX's usual keys need no row: it spells their generator out."""

from __future__ import annotations

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.stablehlo.tables import CUSTOM_CALL
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import INT64
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import UINT64, Values, check, count_to, flat
from graphlift.ops.math.philox import WORD, scramble, words
from graphlift_mappings.from_stablehlo.array.broadcasting import shape_of


@stablehlo.op("stablehlo.dynamic_rng_bit_generator", domain=CUSTOM_CALL)
def dynamic_random_bits(state: Value, target: Value, *, rng_algorithm: str, results: list[Type]) -> Values:
    """Philox, as XLA runs it on a CPU. The state is the key and the counter, whose high half may be the key again."""
    dtype = results[1].dtype
    if rng_algorithm not in ("DEFAULT", "PHILOX") or dtypes.kind(dtype) not in dtypes.INTEGER:
        raise UnsupportedError(f"expected integers from PHILOX, not {dtypes.name(dtype)} from {rng_algorithm}")
    check(state.dtype == UINT64 and state.length(0) in (2, 3), f"expected a state of 2 or 3 uint64, not {state.type}")
    key, low, high = state[0], state[1], state[2 % state.length(0)]
    count, per_block = ops.reduce_prod(target.astype(INT64)), 2 if dtype.itemsize == 8 else 4
    blocks = (count + per_block - 1) // per_block

    def counter(steps: Value) -> Values:
        return (moved := low + steps.astype(UINT64)), high + (moved < low).astype(UINT64)

    bits = flat(ops.stack(*scramble(words(*counter(count_to(blocks))), words(key)), axis=-1))
    bits = bits[::2] + bits[1::2] * WORD if dtype.itemsize == 8 else bits
    following = ops.stack(key, *counter(blocks))[: state.length(0)]
    return following, ops.reshape(bits[:count], target).astype(dtype)


@stablehlo.op("rng_bit_generator")
def random_bits(state: Value, *, rng_algorithm: str, results: list[Type]) -> Values:
    return dynamic_random_bits(state, shape_of(results[1]), rng_algorithm=rng_algorithm, results=results)
