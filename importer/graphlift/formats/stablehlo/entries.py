"""A module's attributes and types as Python values, each decoded when it is first used.

The codes are those of MLIR's BuiltinDialectBytecode.td and StableHLO's VhloBytecode.cpp, which only ever add to them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlift._limits import limits
from graphlift.formats.stablehlo.cursor import Cursor, damaged, pick
from graphlift.ir import Array, DType, Type, dtypes
from graphlift.ir.graph import MAX_RANK

# A token only orders effects. It holds nothing, as JAX spells it where there is no token type.
TOKEN = Type(dtypes.BOOL, (0,))

_OPEN_SIZE = -(2**63)
_DTYPES = {
    0: "bool", 2: "bfloat16", 3: "float16", 4: "float32", 5: "float64", 6: "float8_e4m3fn", 7: "float8_e5m2",
    9: "int64", 10: "int4", 11: "int8", 12: "int16", 13: "int32", 14: "int64", 15: "uint4", 16: "uint8", 17: "uint16",
    18: "uint32", 19: "uint64", 27: "float8_e4m3fnuz", 28: "float8_e5m2fnuz", 29: "float8_e4m3b11fnuz", 31: "int2",
    32: "uint2", 35: "float8_e4m3", 36: "float8_e3m4", 37: "float4_e2m1fn", 40: "float8_e8m0fnu",
}  # fmt: skip
_ENUMS = {
    3: ("EQ", "NE", "GE", "GT", "LE", "LT"),
    4: ("NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"),
    7: ("FFT", "IFFT", "RFFT", "IRFFT"),
    12: ("DEFAULT", "THREE_FRY", "PHILOX"),
    13: ("INVALID", "UNIFORM", "NORMAL"),
    16: ("INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"),
}


class Unread(NamedTuple):
    """An attribute or type that graphlift has no use for. It is an error only where something depends on it."""

    what: str

    def __repr__(self) -> str:
        return self.what


class Encoded(NamedTuple):
    dialect: str  # "" where the entry is only MLIR's text
    content: Cursor


class Entries:
    def __init__(self, strings: Sequence[str], attributes: Sequence[Encoded], types: Sequence[Encoded]) -> None:
        self._strings, self._encoded = strings, {"attribute": attributes, "type": types}
        self._decoded: dict[tuple[str, int], Any] = {}
        self._depth = 0

    def attribute(self, index: int) -> Any:
        return self._entry("attribute", index, {"vhlo": self._vhlo_attribute, "builtin": self._builtin_attribute})

    def type(self, index: int) -> Any:
        """A `Type` for a tensor, a dtype for an element, a list for a tuple, or `Unread`."""
        return self._entry("type", index, {"vhlo": self._vhlo_type})

    def _entry(self, kind: str, index: int, readers: dict[str, Callable[[int, Cursor], Any]]) -> Any:
        if (kind, index) not in self._decoded:
            dialect, content = pick(self._encoded[kind], index, kind)
            cursor = Cursor(content.data, content.position, content.end)
            self._depth += 1
            try:
                limits.check("nesting", self._depth)  # which also ends an entry that holds itself
                is_known = dialect in readers
                entry = readers[dialect](cursor.number(), cursor) if is_known else Unread(f"a {dialect} {kind}")
            finally:
                self._depth -= 1
            self._decoded[kind, index] = entry
        return self._decoded[kind, index]

    def _builtin_attribute(self, code: int, cursor: Cursor) -> Any:
        """Of a location, only the name that JAX gave it is kept."""
        match code:
            case 1:
                return self._dictionary(cursor)
            case 2:
                return cursor.one_of(self._strings, "string")
            case 14:
                name = str(self.attribute(cursor.number())).partition("[")[0]  # older versions list the parameters
                # "add:" only says which primitive it is, and wraps the name.
                return self.attribute(cursor.number()) if name.endswith(":") else name
        return Unread(f"the builtin attribute with code {code}")

    def _vhlo_attribute(self, code: int, cursor: Cursor) -> Any:
        match code:
            case 1:
                return tuple(map(self.attribute, cursor.several(cursor.number)))
            case 2:
                return bool(cursor.number())
            case 6:
                return self._dictionary(cursor)
            case 8 | 9:
                return _number(self._dtype(cursor), cursor)
            case 14:
                return cursor.one_of(self._strings, "string")
            case 15:
                return _tensor(self.type(cursor.number()), cursor.take(cursor.number()))
            case 17:
                return self.type(cursor.number())
        if code in _ENUMS:
            return cursor.one_of(_ENUMS[code], "the choice")
        return Unread(f"the attribute with code {code}")

    def _dictionary(self, cursor: Cursor) -> dict[str, Any]:
        pairs = cursor.several(lambda: (self.attribute(cursor.number()), self.attribute(cursor.number())))
        if not all(isinstance(name, str) for name, _ in pairs):
            raise damaged("the name of an attribute is not a string")
        return dict(pairs)

    def _vhlo_type(self, code: int, cursor: Cursor) -> Any:
        match code:
            case 1:
                part = self._dtype(cursor)
                return np.dtype(f"c{2 * part.itemsize}") if part.name in ("float32", "float64") else Unread("complex")
            case 20 | 21 | 25:
                return self._tensor_type(code, cursor)
            case 22:
                return TOKEN
            case 23:
                return list(map(self.type, cursor.several(cursor.number)))
            case 24 | 30:
                return Unread("a quantised type")
        return dtypes.as_dtype(_DTYPES[code]) if code in _DTYPES else Unread(f"the type with code {code}")

    def _tensor_type(self, code: int, cursor: Cursor) -> Type | Unread:
        if code == 21:
            cursor.number()  # upper bounds of the open sizes
        sizes = None if code == 25 else cursor.several(cursor.signed)
        if sizes and (len(sizes) > MAX_RANK or any(_OPEN_SIZE < size < 0 for size in sizes)):
            raise damaged(f"{sizes!r:.60} is not a shape")
        element = self.type(cursor.number())
        if not isinstance(element, np.dtype):
            return element if isinstance(element, Unread) else Unread("a tensor of tensors")
        return Type(element, None if sizes is None else tuple(None if size < 0 else size for size in sizes))

    def _dtype(self, cursor: Cursor) -> DType:
        if not isinstance(dtype := self.type(cursor.number()), np.dtype):
            raise damaged(f"expected the type of a number, not {dtype!s:.60}")
        return dtype


def _number(dtype: DType, cursor: Cursor) -> Any:
    """An integer or a float, both of which are stored as their bits."""
    bits = cursor.byte() if dtype.itemsize == 1 else cursor.signed()
    return np.frombuffer((bits % 256**dtype.itemsize).to_bytes(dtype.itemsize, "little"), dtype).item()


def _tensor(type: Any, data: memoryview) -> Array | Unread:
    """A view of `data`. Where all elements are equal, one is stored."""
    if isinstance(type, Unread):
        return type
    if not isinstance(type, Type) or type.shape is None or not type.is_static:
        raise damaged(f"expected a constant of known shape, not {type!s:.60}")
    shape = tuple(int(size or 0) for size in type.shape)
    count = math.prod(shape)
    limits.check("tensor_bytes", math.prod(filter(None, shape)) * type.dtype.itemsize)
    if type.dtype == dtypes.BOOL:
        data = _as_bytes(np.frombuffer(data, np.uint8), count).data
    if len(data) == count * type.dtype.itemsize:
        return np.frombuffer(data, type.dtype).reshape(shape)
    if len(data) == type.dtype.itemsize:
        return np.broadcast_to(np.frombuffer(data, type.dtype).reshape(()), shape)
    raise damaged(f"a constant of {type} needs {type.nbytes:,} bytes, but has {len(data):,}")


def _as_bytes(flags: Array, count: int) -> Array:
    """Booleans are stored as bits, or as one byte that is all zeros or all ones."""
    if flags.size == count or flags.tolist() in ([0], [255]):
        return np.asarray(flags != 0, np.uint8)
    return np.unpackbits(flags, count=count, bitorder="little") if flags.size == -(-count // 8) else flags[:0]
