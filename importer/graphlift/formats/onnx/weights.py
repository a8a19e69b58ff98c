"""Storing the weights of a model that is being written: inside it or, past protobuf's 2 GB, in a file beside it."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from graphlift._limits import limits
from graphlift.ir import Array, dtypes

LARGEST_FILE = (2 << 30) - (64 << 20)  # leaves room for the nodes
_ALIGNMENT = 1 << 16  # so that any system can map a weight
_CHUNK = 1 << 22  # elements written at a time


def tensor_proto(array: Array, name: str = "") -> onnx.TensorProto:
    if array.dtype != dtypes.STRING:
        return numpy_helper.from_array(array, name)
    return onnx.TensorProto(name=name, data_type=onnx.TensorProto.STRING, dims=array.shape, string_data=array.flat)


class Weights:
    def __init__(self) -> None:
        self._arrays: dict[str, Array] = {}

    def add(self, name: str, array: Array) -> None:
        limits.check("tensor_bytes", array.nbytes)
        self._arrays[name] = array

    def store(self, graph: onnx.GraphProto, path: Path) -> None:
        is_large = sum(array.nbytes for array in self._arrays.values()) > LARGEST_FILE
        for name, array in self._arrays.items():
            if is_large and array.nbytes >= _ALIGNMENT and array.dtype != dtypes.STRING:
                graph.initializer.append(_external(name, array, path.with_name(f"{path.name}.data")))
            else:
                graph.initializer.append(tensor_proto(array, name))


def _external(name: str, array: Array, path: Path) -> onnx.TensorProto:
    with path.open("ab") as file:
        file.write(bytes(-file.tell() % _ALIGNMENT))
        offset = file.tell()
        flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
        for start in range(0, array.size, _CHUNK):
            file.write(numpy_helper.from_array(np.asarray(flat[start : start + _CHUNK])).raw_data)
        place = {"location": path.name, "offset": offset, "length": file.tell() - offset}
    tensor = onnx.TensorProto(name=name, data_type=helper.np_dtype_to_tensor_dtype(array.dtype), dims=array.shape)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in place.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor
