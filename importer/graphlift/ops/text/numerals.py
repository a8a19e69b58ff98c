"""Numbers to strings, and back."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.errors import RunError
from graphlift.ir import Array, DType, Type, Value, dtypes
from graphlift.ir.dtypes import INT64, STRING
from graphlift.ops.core.definition import check, composite, opaque
from graphlift.ops.math.elementwise import is_inf, is_nan, where

_INTEGER = re.compile(rb"[+-]?\d+")
_DECIMAL = re.compile(rb"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)
_HEXADECIMAL = re.compile(rb"[+-]?0x[\da-f]+(\.[\da-f]*)?(p[+-]?\d+)?", re.IGNORECASE)


def each(function: Callable[..., Any], *arrays: Array, dtype: DType = STRING) -> Array:
    """For kernels: `function` of the elements of `arrays`, which broadcast."""
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), dtype)


@opaque(same="x", kinds="s", pointwise=True)
def parse_number(x: Array, *, dtype: DType, truncate: bool = False) -> Array:
    """The numbers that strings spell. With `truncate`, an integer may be spelled with a fraction, which is dropped."""
    is_float = dtypes.kind(dtype) == "f"
    low, high = (-math.inf, math.inf) if dtype == dtypes.BOOL else dtypes.bounds(dtype)

    def parse(text: bytes) -> float:
        number: float | None = None
        if not is_float and _INTEGER.fullmatch(text.strip()):
            number = int(text)
        elif (is_float or truncate) and _DECIMAL.fullmatch(text.strip()):
            number = float(text)
        elif is_float and _HEXADECIMAL.fullmatch(text.strip()):
            number = float.fromhex(text.decode())
        if number is None or not (is_float or low - 1 < number < high + 1):
            raise RunError(f"cannot read {text!r:.60} as {dtypes.name(dtype)}")
        return number if is_float else int(number)

    return each(parse, x, dtype=dtypes.FLOAT64 if is_float else dtypes.widened(dtype))


@parse_number.rule
def _(x: Value, *, dtype: DType, truncate: bool) -> Type:
    check(dtypes.kind(dtype) in "biuf", f"strings cannot be read as {dtypes.name(dtype)}")
    return x.type.with_dtype(dtype)


@opaque(same="x", kinds="iuf", pointwise=True)
def format_number(x: Array, *, notation: str = "f", precision: int = 6, width: int = 0, flag: str = "") -> Array:
    """Numbers as C prints them with `%<flag><width>.<precision><notation>`, or integers with `%<flag><width>d`."""
    conversion = f".{precision}{notation}" if x.dtype.kind == "f" else "d"
    finite, other = (f"%{flags}{width or ''}{conversion}".encode() for flags in (flag, flag.strip("0")))

    def spell(number: float) -> bytes:
        if math.isfinite(number):
            return finite % number
        # Unlike Python, C pads these only with spaces, and gives NaN a sign.
        return (other % math.copysign(math.inf, number)).replace(b"inf", b"nan" if math.isnan(number) else b"inf")

    return each(spell, x)


@format_number.rule
def _(x: Value, *, notation: str, precision: int, width: int, flag: str) -> Type:
    check(notation in ("e", "f", "g"), f"notation must be e, f or g, not {notation!r}")
    check(flag in ("", " ", "+", "-", "0", "#"), f"flag must be empty, a space, +, -, 0 or #, not {flag!r}")
    check(0 <= precision <= 4096 and 0 <= width <= 4096, "the precision and the width must be from 0 to 4096")
    return x.type.with_dtype(STRING)


@composite(same="x", kinds="biuf", pointwise=True, raw=True)
def to_string(x: Value) -> Value:
    """Numbers as ONNX's Cast spells them: eight digits, NaN, INF and -INF; bools as 0 and 1."""
    if dtypes.kind(x.dtype) != "f":
        return format_number(x.astype(INT64) if x.dtype == dtypes.BOOL else x)
    x = x.astype(dtypes.widened(x.dtype))
    digits = format_number(x, notation="g", precision=8)
    return where(is_nan(x), "NaN", where(is_inf(x), where(x < 0, "-INF", "INF"), digits))
