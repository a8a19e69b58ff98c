"""Types, tensors and attributes as ONNX's protos."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift.errors import UnsupportedError
from graphlift.formats.onnx.schema import Proto, TensorProto, TypeProto
from graphlift.formats.onnx.types import to_code
from graphlift.ir import Array, Type, dtypes

# The field that holds an attribute, by its `AttributeProto.type`.
_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 5: "g", 6: "floats", 7: "ints", 8: "strings", 13: "tp"}


def value_info(name: str, type: Type) -> dict[str, Any]:
    if dtypes.kind(type.dtype) == "c":
        raise UnsupportedError(f"{name!r} is {type}, and ONNX Runtime has no complex tensors")
    return {"name": name, "type": _type_proto(type)}


def _type_proto(type: Type) -> Proto:
    if not type.nest:
        dims = [{"dim_param" if isinstance(dim, str) else "dim_value": dim} for dim in type.shape or ()]
        shape = None if type.shape is None else {"dim": dims}
        return TypeProto(tensor={"elem_type": to_code(type.dtype), "shape": shape})
    if type.nest[0] == "optional":
        return TypeProto(optional={"item": _type_proto(type.element)})
    if type.nest[0] == "list":
        return TypeProto(list={"item": _type_proto(type.element.with_shape(None))})
    key = dtypes.STRING if type.nest[0] == "string_map" else dtypes.INT64
    return TypeProto(map={"key_type": to_code(key), "item": _type_proto(type.element)})


def raw_data(array: Array) -> bytes:
    if array.dtype.isbuiltin == 1:
        return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    from onnx import numpy_helper  # it packs the dtypes that are narrower than a byte

    return numpy_helper.from_array(array).raw_data


def tensor_fields(array: Array) -> dict[str, Any]:
    content = {"string_data": array.flat} if array.dtype == dtypes.STRING else {"raw_data": raw_data(array)}
    return {"data_type": to_code(array.dtype), "dims": array.shape, **content}


def attribute(name: str, attr: Any, kind: int) -> dict[str, Any]:
    field = _FIELDS[kind]
    if isinstance(attr, np.dtype):
        attr = to_code(attr)
    elif isinstance(attr, Type):
        attr = _type_proto(attr)
    elif field == "t":
        attr = TensorProto(**tensor_fields(attr))
    elif field in ("f", "floats", "i", "ints"):
        attr = np.asarray(attr, float if field[0] == "f" else np.int64).tolist()
    elif field in ("s", "strings"):
        attr = dtypes.as_array(attr, dtypes.STRING).tolist()
    return {"name": name, "type": kind, field: attr}
