"""Reading the native format. Every node is built anew, so the ops' own rules check the file."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import GraphliftError, LimitError, ModelError, UnsupportedError
from graphlift.formats.files import map_file
from graphlift.formats.memory import GraphSource
from graphlift.formats.native import KEY, LARGEST_HEADER, VERSION
from graphlift.formats.source import unsupported_ops
from graphlift.ir import Array, Graph, Origin, Scope, Type, Value, coming_from, dtypes
from graphlift.ir.tracing import DATA_FAULTS, as_values
from graphlift.mapping.table import import_plugins
from graphlift.ops.core.definition import OPS, Op, all_ops

_PLAIN_TYPES: dict[Any, Any] = {"bool": int, "int": int, "float": int | float, "str": str | bytes}


def read(source: Path | bytes) -> GraphSource:
    data = memoryview(map_file(source) if isinstance(source, Path) else bytes(source))
    try:
        end = 8 + int.from_bytes(data[:8], "little")
        if end > len(data):
            raise ModelError("the file is truncated")
        if end - 8 > LARGEST_HEADER:
            raise LimitError(f"its header takes {end - 8:,} bytes, and a safetensors file allows {LARGEST_HEADER:,}")
        header = json.loads(bytes(data[8:end]))
        if KEY not in header.get("__metadata__", {}):
            raise ModelError("this safetensors file holds weights but no graph: graphlift did not write it")
        document = json.loads(header["__metadata__"][KEY])
        if document["version"] > VERSION:
            raise UnsupportedError(
                f"the format version is {document['version']}, and this graphlift reads up to {VERSION}: upgrade it"
            )
        tensors = {key: _tensor(key, entry, header[key], data[end:]) for key, entry in document["tensors"].items()}
        opened = GraphSource(_Decoder(tensors).graph(document["graph"]), document["strings"] == "str")
    except GraphliftError:
        raise
    except (*DATA_FAULTS, RecursionError) as error:
        raise ModelError(f"the file is damaged ({type(error).__name__}: {error})") from None
    opened.path = source if isinstance(source, Path) else None
    return opened


def _tensor(key: str, entry: dict[str, Any], place: dict[str, Any], data: memoryview) -> Value:
    start, stop = place["data_offsets"]
    if not 0 <= start <= stop <= len(data):
        raise ModelError(f"the file is truncated: the tensor {key!r} lies outside it")
    dtype, content = dtypes.as_dtype(entry["dtype"]), data[start:stop]
    flat = _strings(content, math.prod(entry["stored"])) if dtype == dtypes.STRING else np.frombuffer(content, dtype)
    return Value.of(np.broadcast_to(flat.reshape(entry["stored"]), entry["shape"]))


def _strings(content: memoryview, count: int) -> Array:
    ends = [8 * count, *(8 * count + np.cumsum(np.frombuffer(content, "<u8", count))).tolist()]
    if ends[-1] != len(content):
        raise ValueError("the lengths of a tensor's strings do not add up")
    return np.array([bytes(content[start:stop]) for start, stop in pairwise(ends)], object)


def _type(entry: dict[str, Any]) -> Type:
    shape = None if entry["shape"] is None else tuple(entry["shape"])
    _check_shape(shape)
    return Type(dtypes.as_dtype(entry["dtype"]), shape, tuple(map(str, entry["nest"])), bool(entry["blank"]))


def _check_shape(shape: Sequence[Any] | None) -> None:
    if not all(dim is None or isinstance(dim, str) or (type(dim) is int and dim >= 0) for dim in shape or ()):
        raise ModelError(f"the file is damaged: {shape} is not a shape")


def _check_attributes(op: Op[Any], attrs: dict[str, Any]) -> None:
    """A rule checks the attributes that it reads, but some are read only by a kernel or a writer."""
    for name, attr in attrs.items():
        declared = op.annotations.get(name)
        if declared in _PLAIN_TYPES and not isinstance(attr, _PLAIN_TYPES[declared] | np.ndarray | None):
            raise ModelError(f"the file is damaged: the attribute {name} must be of type {declared}, not {attr!r:.60}")


class _Subgraph:
    """A placeholder for a subgraph, while the node that owns it is rebuilt."""

    def __init__(self, entry: dict[str, Any]) -> None:
        self.entry, self.outputs = entry, entry["outputs"]


class _Decoder:
    def __init__(self, tensors: dict[str, Value]) -> None:
        self._tensors = tensors

    def graph(self, entry: dict[str, Any]) -> Graph:
        with Scope() as scope:
            inputs = {name: scope.parameter(_type(type)) for name, type in entry["inputs"].items()}
            values = self._emit(entry, list(inputs.values()))
        outputs, names = (
            {n: self._value(to, values) for n, to in entry[side].items()} for side in ("outputs", "names")
        )
        return Graph(inputs, outputs, scope.effects, names)

    def _replay(self, subgraph: _Subgraph, arguments: Sequence[Value]) -> list[Value]:
        values = self._emit(subgraph.entry, list(arguments))
        return [self._value(reference, values) for reference in subgraph.outputs.values()]

    def _emit(self, entry: dict[str, Any], values: list[Value]) -> list[Value]:
        if len(values) != len(entry["inputs"]):
            raise ModelError("the file is damaged: a subgraph is given the wrong number of inputs")
        nodes = [(node, Origin(*map(str, node["origin"])) if node["origin"] else None) for node in entry["nodes"]]
        # Asking for a public op imports its family.
        if not all(node["op"] in OPS or (isinstance(getattr(ops, node["op"], None), Op)) for node, _ in nodes):
            all_ops()
            import_plugins()
        if unknown := [Origin(origin.name if origin else "", n["op"]) for n, origin in nodes if n["op"] not in OPS]:
            reason = "it was saved by a newer graphlift, or with a plugin that is missing here"
            raise unsupported_ops(unknown, {origin.op: reason for origin in unknown})
        for node, origin in nodes:
            op, attrs = OPS[node["op"]], {name: self._attribute(attr) for name, attr in node["attrs"].items()}
            inputs = [None if reference is None else self._value(reference, values) for reference in node["inputs"]]
            with coming_from(origin):
                _check_attributes(op, attrs)
                outputs = as_values(op.rebuild(self._replay, *inputs, **attrs) if op.rebuild else op(*inputs, **attrs))
                for output in outputs:
                    _check_shape(output.shape)  # a rule may have taken it from an attribute of the wrong type
            if len(outputs) != node["outputs"]:
                raise ModelError(f"the file is damaged: a {op.name} node has the wrong number of outputs")
            values += outputs
        return values

    def _value(self, reference: int | str, values: list[Value]) -> Value:
        if isinstance(reference, int) and not 0 <= reference < len(values):
            raise ModelError(f"the file is damaged: value {reference} is used before it is defined")
        return values[reference] if isinstance(reference, int) else self._tensors[reference]

    def _attribute(self, attr: Any) -> Any:
        match attr:
            case list():
                return tuple(map(self._attribute, attr))
            case {"float": text}:
                return float(text)
            case {"bytes": text}:
                return bytes.fromhex(text)
            case {"dtype": name}:
                return dtypes.as_dtype(name)
            case {"tensor": key}:
                return self._tensors[key].static
            case {"type": entry}:
                return _type(entry)
            case {"graph": entry}:
                return _Subgraph(entry)
            case dict():
                raise ModelError(f"the file is damaged: {attr!s:.60} is not an attribute")
        return attr
