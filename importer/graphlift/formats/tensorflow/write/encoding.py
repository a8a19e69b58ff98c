"""Python values as TensorFlow's attributes."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.errors import UnsupportedError
from graphlift.formats.tensorflow.attributes import FIELDS
from graphlift.formats.tensorflow.write.kernels import data_type
from graphlift.ir import Array, DType, Shape, Type, dtypes

_SCALARS = {
    "string": lambda item: item if isinstance(item, bytes) else item.encode(errors="surrogateescape"),
    "int": int,
    "float": float,
    "bool": bool,
}


def encode_dtype(type: Type | DType | int) -> int:
    if not (number := data_type(type)):
        raise UnsupportedError(f"TensorFlow has no dtype for {type}")
    return number


def encode_shape(shape: Shape, proto: Any) -> None:
    proto.SetInParent()
    proto.unknown_rank = shape is None
    for dim in shape or ():
        proto.dim.add(size=dim if isinstance(dim, int) else -1)


def _encode_tensor(array: Array, proto: Any) -> None:
    limits.check("tensor_bytes", array.nbytes)
    proto.dtype = encode_dtype(array.dtype)
    encode_shape(array.shape, proto.tensor_shape)
    if array.dtype == dtypes.STRING:
        proto.string_val.extend(array.flat)
    else:
        proto.tensor_content = np.ascontiguousarray(array).tobytes()


def _encode_function(name: str, proto: Any) -> None:
    proto.name = name


_MESSAGES: dict[str, Any] = {"shape": encode_shape, "tensor": _encode_tensor, "func": _encode_function}


def encode_attribute(value: Any, declared: str, proto: Any) -> None:
    """Fill an AttrValue. `declared` is the attribute's type as TensorFlow spells it, such as list(int)."""
    kind = declared.removeprefix("list(").removesuffix(")")
    convert: Any = _SCALARS.get(kind, encode_dtype)
    if kind != declared:
        proto.list.SetInParent()
        items = getattr(proto.list, FIELDS[kind])
        for item in value:
            _MESSAGES[kind](item, items.add()) if kind in _MESSAGES else items.append(convert(item))
    elif kind in _MESSAGES:
        _MESSAGES[kind](value, getattr(proto, FIELDS[kind]))
    else:
        setattr(proto, FIELDS[kind], convert(value))
