"""The tensor files in ONNX's `test_data_set_N` folders."""

from __future__ import annotations

from pathlib import Path

from graphlift.errors import in_file
from graphlift.formats import wire
from graphlift.formats.files import map_file
from graphlift.formats.onnx.read.tensors import Storage
from graphlift.formats.onnx.schema import TensorProto
from graphlift.ir import Array


def read_tensor(path: Path) -> Array:
    with in_file(path):
        data = map_file(path)
        return Storage(data, path).array(wire.parse(TensorProto, data, ()))
