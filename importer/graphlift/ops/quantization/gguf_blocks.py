"""Weights in the block formats of GGUF files. The `gguf` package, an optional dependency, decodes them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift.errors import UnsupportedError
from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.ir.types import merge_shapes
from graphlift.ops.core.definition import check, constant, opaque


def _codec(format: str) -> Any:
    try:
        from gguf import quants
    except ImportError:
        raise UnsupportedError("GGUF weights need the gguf package: pip install 'graphlift[gguf]'") from None
    if (codec := getattr(quants, format.upper(), None)) is None or not hasattr(codec, "dequantize_blocks"):
        raise UnsupportedError(f"the installed gguf package cannot decode the format {format!r}")
    return codec


@opaque(same="x", kinds="u", raw=True, whole=True)
def dequantize_gguf(x: Array, *, format: str, dims: tuple[int, ...]) -> Array:
    """The float32 tensor of shape `dims` that the bytes `x` hold in a GGUF `format`, such as q4_0."""
    return np.reshape(_codec(format).dequantize(np.ascontiguousarray(x)) if x.size else x, dims)


@dequantize_gguf.rule
def _(x: Value, *, format: str, dims: tuple[int, ...]) -> Type:
    codec = _codec(format)
    check(x.dtype == np.uint8, f"the payload must be uint8, not {x.type}")
    fits = dims and min(dims) >= 0 and dims[-1] % codec.block_size == 0
    check(fits, f"the shape {list(dims)} does not have rows of whole blocks of {codec.block_size}")
    merge_shapes(
        x.shape,
        (math.prod(dims) // codec.block_size * codec.type_size,),
        "the actual and expected sizes of the payload",
    )
    return Type(FLOAT32, dims)


def decoded_now(x: Value, *, format: str, dims: tuple[int, ...]) -> Value:
    """For exports: no engine decodes these formats, so a file gets the floats."""
    assert dequantize_gguf.compute
    return constant(dequantize_gguf.compute(x.require("a GGUF payload"), format=format, dims=dims), FLOAT32)
