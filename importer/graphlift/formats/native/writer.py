"""Writing the native format."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from graphlift.errors import LimitError, UnsupportedError
from graphlift.formats.native import KEY, LARGEST_HEADER, VERSION
from graphlift.formats.record import Export
from graphlift.ir import Array, Graph, Type, Value, dtypes

_IN_SAFETENSORS = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64"


def write(export: Export, path: Path) -> dict[str, str]:
    encoder = _Encoder(export.graph)
    metadata = encoder.metadata(export.source.decodes_strings)
    path.touch()
    mode = path.stat().st_mode  # the usual permissions of a new file; safetensors would make it private to the user
    try:
        safetensors.numpy.save_file(encoder.stored, path, metadata)
    except safetensors.SafetensorError as error:
        raise OSError(str(error)) from None
    path.chmod(mode)
    return {name: name for name in (*export.graph.inputs, *export.graph.outputs)}


def to_bytes(graph: Graph, decodes_strings: bool) -> bytes:
    encoder = _Encoder(graph)
    metadata = encoder.metadata(decodes_strings)
    return safetensors.numpy.save(encoder.stored, metadata)


class _Encoder:
    def __init__(self, graph: Graph) -> None:
        self.stored: dict[str, Array] = {}
        self._top = graph
        self._tensors: dict[str, Any] = {}
        self._keys: dict[Value, str] = {}
        self._names = {value: name for name, value in reversed(graph.names.items()) if name != "__metadata__"}

    def metadata(self, decodes_strings: bool) -> dict[str, str]:
        document = {
            "version": VERSION,
            "strings": "str" if decodes_strings else "bytes",
            "graph": self._graph(self._top),
            "tensors": self._tensors,
        }
        metadata = {KEY: json.dumps(document, separators=(",", ":"), allow_nan=False)}
        # The header holds this text as a string, and an entry for each tensor that is about as long as ours.
        if (size := len(json.dumps([metadata, self._tensors]))) > LARGEST_HEADER:
            raise LimitError(
                f"its {sum(1 for _ in self._top.walk()):,} nodes take {size:,} bytes, and a native file has room for "
                f"{LARGEST_HEADER:,}, a limit that cannot be raised: save it as ONNX or TensorFlow"
            )
        return metadata

    def _graph(self, graph: Graph) -> dict[str, Any]:
        defined = [*graph.inputs.values(), *(value for node in graph.nodes for value in node.outputs)]
        numbers = {value: number for number, value in enumerate(defined)}

        def refer(value: Value | None) -> int | str | None:
            if value is None:
                return None
            return numbers[value] if value in numbers else self._constant(value)

        nodes = [
            {
                "op": node.op.name,
                "inputs": [refer(value) for value in node.inputs],
                "attrs": {name: self._attribute(attr) for name, attr in node.attrs.items()},
                "outputs": len(node.outputs),
                "origin": node.origin,
            }
            for node in graph.nodes
        ]
        return {
            "inputs": {name: _type(value.type) for name, value in graph.inputs.items()},
            "nodes": nodes,
            "outputs": {name: refer(value) for name, value in graph.outputs.items()},
            "names": {
                name: refer(value) for name, value in graph.names.items() if value in numbers or value.is_constant
            },
        }

    def _constant(self, value: Value) -> str:
        if value not in self._keys:
            self._keys[value] = self._tensor(value.require(), self._names.get(value, ""))
        return self._keys[value]

    def _tensor(self, array: Array, name: str = "") -> str:
        key = name if name.isprintable() and name else f"#{len(self._tensors)}"
        while key in self._tensors:
            key += "#"
        # A broadcast axis, as in a large fill, is stored with length 1.
        core = array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
        self._tensors[key] = {"dtype": dtypes.name(array.dtype), "shape": array.shape, "stored": core.shape}
        if array.dtype == dtypes.STRING:
            lengths = np.array([len(item) for item in core.flat], "<u8")
            self.stored[key] = np.frombuffer(lengths.tobytes() + b"".join(core.flat), np.uint8)
        elif array.dtype.name in _IN_SAFETENSORS.split():
            self.stored[key] = np.asarray(core, order="C")
        else:
            self.stored[key] = np.ascontiguousarray(core).reshape(-1).view(np.uint8)
        return key

    def _attribute(self, attr: Any) -> Any:
        match attr:
            case float() if not math.isfinite(attr):
                return {"float": str(attr)}
            case None | bool() | int() | float() | str():
                return attr
            case tuple():
                return [self._attribute(item) for item in attr]
            case bytes():
                return {"bytes": attr.hex()}
            case np.dtype():
                return {"dtype": dtypes.name(attr)}
            case np.ndarray():
                return {"tensor": self._tensor(attr)}
            case Type():
                return {"type": _type(attr)}
            case Graph():
                return {"graph": self._graph(attr)}
        raise UnsupportedError(f"an attribute of type {type(attr).__name__} cannot be saved")


def _type(type: Type) -> dict[str, Any]:
    return {"dtype": dtypes.name(type.dtype), "shape": type.shape, "nest": type.nest, "blank": type.blank}
