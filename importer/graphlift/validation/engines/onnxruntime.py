"""ONNX Runtime, on the CPU."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from graphlift.api.feeds import as_result
from graphlift.api.graph import Graph, cut_of, source_of
from graphlift.errors import GraphliftError
from graphlift.formats.files import LARGE, beside
from graphlift.formats.onnx.read.reader import OnnxSource
from graphlift.ir import DType, Type
from graphlift.validation.engines.engine import Engine, EngineError


class OnnxRuntime(Engine):
    name = "ONNX Runtime"

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        source = source_of(graph)
        assert isinstance(source, OnnxSource)
        self._source = source
        try:
            files = source.external_data()
        except GraphliftError as error:
            raise EngineError(f"it is not given to ONNX Runtime, because of a tensor: {error.cause}") from None
        self._is_large = sum(map(len, files.values())) > LARGE
        # ONNX Runtime follows no link out of the folder that it is given, and the Hugging Face cache is made of links.
        real = {name: beside(self.path, name) for name in files if self.path}
        self._folder = Path(os.path.commonpath([path.parent for path in real.values()])) if real else None
        self._locations = {name: os.path.relpath(path, self._folder) for name, path in real.items()}
        self._sessions: dict[tuple[str, ...] | None, Any] = {}

    def load(self) -> None:
        with self.blaming():
            self._session(None)

    def can_pass(self, dtype: DType) -> bool:
        return dtype.isbuiltin != 2  # which marks the types that ml_dtypes adds

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        return self._fetch(feeds, None)

    def trace(self, feeds: Mapping[str, Any], tensors: Sequence[str]) -> dict[str, Any]:
        return self._fetch(feeds, tuple(tensors))

    def _fetch(self, feeds: Mapping[str, Any], inner: tuple[str, ...] | None) -> dict[str, Any]:
        canonical, names = self._source.canonical, [*self.graph.outputs, *(inner or ())]
        given = {canonical(name): _fed(x, self.graph.inputs[name].type) for name, x in feeds.items()}
        wanted = list(dict.fromkeys(map(canonical, names)))
        with self.blaming():
            session = self._session(inner)
            used = {info.name for info in session.get_inputs() + session.get_overridable_initializers()}
            results = dict(zip(wanted, session.run(wanted, {name: x for name, x in given.items() if name in used})))
        return {name: results[canonical(name)] for name in names}

    def _session(self, inner: tuple[str, ...] | None) -> Any:
        if inner not in self._sessions:
            options = onnxruntime.SessionOptions()
            options.log_severity_level = 4
            if inner is not None:
                options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            if self._is_large:  # its weights then stay in the mapped file
                options.add_session_config_entry("session.disable_prepacking", "1")
            if self._folder:
                key = "session.model_external_initializers_file_folder_path"
                options.add_session_config_entry(key, str(self._folder))
            whole, cut = self._source.select(None, None), cut_of(self.graph)
            if inner is None and [*whole.inputs, *whole.outputs] == [*cut.inputs, *cut.outputs]:
                model = self._model().SerializeToString() if self._folder else bytes(self._source.data)
            else:
                model = self._between(cut.inputs, [*cut.outputs, *(inner or ())]).SerializeToString()
            self._sessions[inner] = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return self._sessions.pop(inner) if self._is_large else self._sessions[inner]

    def extract(self, inputs: Mapping[str, Type], output: str, folder: Path) -> dict[str, str]:
        with self.blaming():
            model = self._between(inputs, [output])
            if self._folder:
                onnx.load_external_data_for_model(model, str(self._folder))
            onnx.save(onnx.shape_inference.infer_shapes(model), folder / "model.onnx")
        return {name: self._source.canonical(name) for name in (*inputs, output)}

    def _model(self) -> onnx.ModelProto:
        """The file, with its external data named by where that really lies."""
        model = onnx.load_model_from_string(bytes(self._source.data))
        for tensor in _tensors_in(model) if self._folder else ():
            for entry in (entry for entry in tensor.external_data if entry.key == "location"):
                entry.value = self._locations.get(entry.value, entry.value)
        return model

    def _between(self, inputs: Mapping[str, Type], outputs: Sequence[str]) -> onnx.ModelProto:
        """The file's own nodes, as far as `outputs` need them given `inputs`."""
        model, canonical = self._model(), self._source.canonical
        graph, fed = model.graph, {canonical(name): type for name, type in inputs.items()}
        declared = {info.name: info for info in (*graph.output, *graph.input)}
        wanted = list(dict.fromkeys(map(canonical, outputs)))
        producers = {name: node for node in graph.node for name in node.output}
        needed, pending = set(fed), list(wanted)
        while pending:
            if (name := pending.pop()) not in needed:
                needed.add(name)
                pending += _reads(producers[name]) if name and name in producers else ()
        kept = needed - fed.keys() - {""}
        _keep(graph.node, lambda node: not kept.isdisjoint(node.output))
        _keep(graph.initializer, lambda tensor: tensor.name in kept)
        _keep(graph.input, lambda info: info.name in kept)
        for node in graph.node:
            node.output[:] = [f"{name}__unused" if name in fed else name for name in node.output]
        graph.input.extend(declared[name] if type.nest else _tensor_info(name, type) for name, type in fed.items())
        del graph.output[:], graph.value_info[:]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in wanted)
        return model


def _tensors_in(message: Any) -> Iterator[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, content in message.ListFields():
        if field.message_type:
            for part in [content] if hasattr(content, "ListFields") else content:
                yield from _tensors_in(part)


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for subgraph in (attribute.g for attribute in node.attribute):
        yield from (info.name for info in subgraph.output)
        yield from (name for inner in subgraph.node for name in _reads(inner))


def _keep(items: Any, test: Any) -> None:
    for index in reversed([index for index, item in enumerate(items) if not test(item)]):
        del items[index]


def _tensor_info(name: str, type: Type) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(type.dtype), type.shape)


def _fed(data: Any, type: Type) -> Any:
    is_plain = not type.nest and type.dtype.kind != "O"
    return np.asarray(data, order="C") if is_plain else as_result(data, type, decodes_strings=True)
