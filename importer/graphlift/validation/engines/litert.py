"""LiteRT, on the CPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from graphlift.api.graph import Graph, cut_of, source_of
from graphlift.formats.tflite.read.cutting import file_between
from graphlift.formats.tflite.read.source import TfliteSource
from graphlift.formats.tflite.read.tensors import Tensor
from graphlift.ir import DType, Type
from graphlift.validation.engines.engine import Engine

# The plainest first. The reference kernels lack a few ops, and only the default ones have MediaPipe's.
_PLAIN_KERNELS = (OpResolverType.BUILTIN_REF, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.AUTO)


class LiteRt(Engine):
    name = "LiteRT"

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        source = source_of(graph)
        assert isinstance(source, TfliteSource)
        self._source = source
        self._interpreters: dict[tuple[str, ...] | None, Any] = {}  # by the inner tensors that each gives

    def load(self) -> None:
        with self.blaming():
            self._interpreter(None, {})

    def reset(self) -> None:
        if self.graph.state:
            self._interpreters.clear()

    def can_pass(self, dtype: DType) -> bool:
        return dtype.isbuiltin != 2  # which marks the types that ml_dtypes adds

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        return self._fetch(feeds, None)

    def trace(self, feeds: Mapping[str, Any], tensors: Sequence[str]) -> dict[str, Any]:
        """Weights are left out: LiteRT's default kernels unpack them on their own, and leave the tensors blank."""
        computed = set(map(self._source.tensor, feeds))
        for operator in self._source.subgraph.operators:
            if operator.op not in ("DEQUANTIZE", "DENSIFY") or not computed.isdisjoint(operator.operands):
                computed.update(operator.outputs)
        return self._fetch(feeds, tuple(name for name in tensors if self._source.tensor(name) in computed))

    def extract(self, inputs: Mapping[str, Type], output: str, folder: Path) -> dict[str, str]:
        fed, wanted = list(map(self._source.tensor, inputs)), self._source.tensor(output)
        (folder / "model.tflite").write_bytes(file_between(self._source, fed, [wanted]))
        return {name: self._source.canonical(name) for name in (*inputs, output)}

    def _fetch(self, feeds: Mapping[str, Any], inner: tuple[str, ...] | None) -> dict[str, Any]:
        given = {self._source.tensor(name).index: np.asarray(x, order="C") for name, x in feeds.items()}
        with self.blaming():
            interpreter = self._interpreter(inner, given)
            for index, array in given.items():
                if array.size:  # its Python interface passes no empty array, in either direction
                    interpreter.set_tensor(index, array)
            interpreter.invoke()
            results = {
                found["index"]: np.empty(found["shape"], found["dtype"])
                if 0 in found["shape"]
                else interpreter.get_tensor(found["index"])
                for found in interpreter.get_output_details()
            }
        return {name: results[self._source.tensor(name).index] for name in (*self.graph.outputs, *(inner or ()))}

    def _interpreter(self, inner: tuple[str, ...] | None, feeds: Mapping[int, Any]) -> Any:
        """One that is ready for feeds of these shapes. It lives on, since it holds the model's state."""
        if inner in self._interpreters:
            return _fitted(self._interpreters[inner], feeds)
        model = self._model([*self.graph.outputs, *(inner or ())])
        *preferred, last = (OpResolverType.AUTO,) if inner is None else self._plain_kernels()
        for kernels in preferred:
            try:
                return self._start(inner, model, kernels, feeds)
            except (ValueError, RuntimeError):
                continue
        return self._start(inner, model, last, feeds)

    def _plain_kernels(self) -> Sequence[Any]:
        """The reference kernel of one op leaves a channel out of its window, unlike TensorFlow and the others."""
        ops = {operator.op for operator in self._source.model.walk(self._source.subgraph.operators)}
        return _PLAIN_KERNELS[1:] if "LOCAL_RESPONSE_NORMALIZATION" in ops else _PLAIN_KERNELS

    def _start(self, inner: tuple[str, ...] | None, model: bytes, kernels: Any, feeds: Mapping[int, Any]) -> Any:
        interpreter = _fitted(Interpreter(model_content=model, experimental_op_resolver_type=kernels), feeds)
        self._interpreters[inner] = interpreter
        return interpreter

    def _model(self, outputs: Sequence[str]) -> bytes:
        """The file itself, if it is the whole of it that runs."""
        source, subgraph = self._source, self._source.subgraph
        fed, wanted = self._tensors(list(cut_of(self.graph).inputs)), self._tensors(outputs)
        is_whole = set(fed) == set(subgraph.inputs) and set(wanted) == set(subgraph.outputs)
        if is_whole and source.subgraph_index == 0 and not source.data_files():
            return bytes(source.data)
        return file_between(source, fed, wanted)

    def _tensors(self, names: Sequence[str]) -> list[Tensor]:
        return list(dict.fromkeys(map(self._source.tensor, names)))


def _fitted(interpreter: Any, feeds: Mapping[int, Any]) -> Any:
    """Without feeds, it is left unprepared if a size is open: the file's own may be too small for its ops."""
    inputs = interpreter.get_input_details()
    for declared in inputs:
        if declared["index"] in feeds and tuple(declared["shape"]) != feeds[declared["index"]].shape:
            interpreter.resize_tensor_input(declared["index"], np.array(feeds[declared["index"]].shape, np.int32))
    if feeds or not any(-1 in declared["shape_signature"] for declared in inputs):
        interpreter.allocate_tensors()
    return interpreter
