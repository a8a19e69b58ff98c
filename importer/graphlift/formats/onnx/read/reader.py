"""An ONNX model as a source."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from google.protobuf.message import EncodeError

from graphlift.errors import InputError, ModelError, OpError, UnsupportedError, nearest
from graphlift.formats.files import map_file
from graphlift.formats.onnx.read.bodies import Body
from graphlift.formats.onnx.read.building import Frame
from graphlift.formats.onnx.read.library import Library, opsets_of
from graphlift.formats.onnx.read.parsing import parse_model
from graphlift.formats.onnx.read.tensors import (
    Storage,
    decode_type,
    external_parts,
    location,
    stored_bytes,
    tensor_type,
)
from graphlift.formats.onnx.schema import ModelProto, Proto
from graphlift.formats.source import Contents, Description, Interface, Source
from graphlift.ir import Scope, Type, Value


def read(source: Any) -> OnnxSource:
    """Open a path, bytes or a ModelProto."""
    if isinstance(source, str | os.PathLike):
        return OnnxSource(map_file(Path(source)), Path(source))
    try:
        data = source.SerializeToString() if hasattr(source, "graph") else bytes(source)
    except EncodeError:
        raise InputError("a ModelProto past 2 GB cannot be read from memory: give the model's path") from None
    return OnnxSource(memoryview(data))


class OnnxSource(Source):
    format = "onnx"
    decodes_strings = True

    def __init__(self, data: memoryview, path: Path | None = None) -> None:
        self.path = path
        self._model, self.data = parse_model(data)
        self._storage = Storage(self.data, path)
        self._library = Library(self._model)
        self._body = Body.of_graph(self._model.graph)
        self._inputs = {info.name: info for info in self._model.graph.input}
        self._fed = [name for name in self._inputs if name not in self._body.initializers]

    def canonical(self, name: str) -> str:
        for spelling in (name, name.removesuffix(":0"), f"{name}:0"):
            if spelling in self._body.names:
                return spelling
        raise InputError(f"there is no tensor called {name!r}{nearest(name, self._body.names)}")

    def select(self, inputs: Sequence[str] | None, outputs: Sequence[str] | None) -> Interface:
        given = {name: self.canonical(name) for name in inputs or ()}
        wanted = {name: self.canonical(name) for name in outputs} if outputs else self._own_outputs()
        cut = set(given.values())
        needed = self._fed if inputs is None and outputs is None else self._feeds_for(list(wanted.values()), cut)
        given |= {name: name for name in needed if name not in cut}
        declared = {info.name: info.type for info in self._model.graph.output}
        return Interface(
            {name: self._input_type(tensor) for name, tensor in given.items()},
            {name: decode_type(declared[tensor]) if tensor in declared else None for name, tensor in wanted.items()},
        )

    def _own_outputs(self) -> dict[str, str]:
        if not (names := self._body.outputs):
            read = {name for call in self._body.calls for name in call.reads}
            names = [name for name in self._body.producers if name not in read]
        if not names:
            raise ModelError("the graph has no outputs")
        if dangling := [name for name in names if name not in self._body.names]:
            raise ModelError(f"dangling name: nothing defines the output {dangling[0]!r}")
        return {name: name for name in names}

    def _feeds_for(self, outputs: Sequence[str], cut: set[str]) -> list[str]:
        read = {*outputs, *(name for call in self._body.needed(outputs, cut) for name in call.reads)}
        return [name for name in self._fed if name in read]

    def _input_type(self, name: str) -> Type:
        if name in self._inputs and (type := decode_type(self._inputs[name].type)):
            return type
        if name in self._body.initializers:
            return tensor_type(self._body.initializers[name])
        if name in self._inputs:
            if self._inputs[name].type.WhichOneof("kind") in ("sparse", "opaque"):
                raise UnsupportedError(f"the input {name!r} is of a sparse or opaque type")
            raise ModelError(f"the input {name!r} has no element type")
        try:
            with Scope() as scope:
                feeds = {fed: scope.parameter(self._input_type(fed)) for fed in self._feeds_for([name], set())}
                return self.emit(feeds, [name])[name].type
        except (UnsupportedError, OpError):
            return self._hinted_type(name)

    def _hinted_type(self, name: str) -> Type:
        """The type of a tensor that cannot be imported. The file's sizes for it may be stale, so they are left open."""
        for info in (*self._model.graph.value_info, *self._model.graph.output):
            if info.name == name and (type := decode_type(info.type)):
                return type.with_shape(type.shape and (None if isinstance(dim, int) else dim for dim in type.shape))
        raise UnsupportedError(f"cannot cut at {name!r}: it cannot be imported, and the file does not give its dtype")

    def emit(self, inputs: Mapping[str, Value], outputs: Sequence[str]) -> dict[str, Value]:
        calls = self._body.needed(outputs, inputs)
        self._library.check(calls)
        frame = Frame(self._library, self._storage, self._body, self._library.opsets, dict(inputs))
        frame.build(calls)
        return {name: frame.require(name) for name in (*frame.values, *outputs)}

    def contents(self) -> Contents:
        name = self.path.name if self.path else "model.onnx"
        return Contents({name: self.data, **self.external_data()})

    def metadata(self) -> bytes:
        """What the model says about itself, as a ModelProto that holds nothing else."""
        fields = ("domain", "model_version", "doc_string", "metadata_props")
        return bytes(ModelProto(**{name: getattr(self._model, name) for name in fields}).SerializeToString())

    def describe(self) -> Description:
        model, library = self._model, self._library
        ops, unsupported, tensors = Counter[str](), {}, list[Proto]()
        functions = [(function, opsets_of(function.proto, library.opsets)) for function in library.functions.values()]
        for root, opsets in [(self._body, library.opsets), *functions]:
            for body in root.walk():
                tensors += body.initializers.values()
                for call in body.calls:
                    name, op = call.origin
                    ops[op] += 1
                    tensors += [attribute.t for attribute in call.proto.attribute if attribute.HasField("t")]
                    if (refusal := library.meaning(call, opsets).refusal) is not None and op not in unsupported:
                        unsupported[op] = f"{name}: {refusal}" if refusal else name
        facts = {
            "producer": b" ".join([model.producer_name, model.producer_version]).decode(errors="replace").strip(),
            "IR version": str(model.ir_version),
            "opsets": ", ".join(f"{domain or 'ai.onnx'} {version}" for domain, version in library.opsets.items()),
        }
        types = [tensor_type(tensor) for tensor in tensors]
        sizes = sum(type.size or 0 for type in types), sum(map(stored_bytes, types))
        return Description({key: text for key, text in facts.items() if text}, dict(ops), unsupported, *sizes)

    def data_files(self) -> list[str]:
        return sorted({*map(location, self._external_tensors())})

    def external_data(self) -> dict[str, memoryview]:
        """The external data files by name. Every tensor, needed or not, must be in a file inside the model's folder."""
        return self._storage.files(self._external_tensors())

    def _external_tensors(self) -> list[Proto]:
        bodies = [body for root in (self._body, *self._library.functions.values()) for body in root.walk()]
        attributes = [attribute for body in bodies for call in body.calls for attribute in call.proto.attribute]
        attributes += [default for function in self._model.functions for default in function.attribute_proto]
        tensors = [tensor for body in bodies for tensor in body.initializers.values()]
        tensors += [tensor for x in attributes for tensor in (x.t, x.sparse_tensor, *x.tensors, *x.sparse_tensors)]
        return [part for tensor in tensors for part in external_parts(tensor)]
