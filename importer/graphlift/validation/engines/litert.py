"""LiteRT, on the CPU and in a process of its own."""

from __future__ import annotations

import pickle
import sys
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import numpy as np

from graphlift.api.graph import Graph, cut_of, source_of
from graphlift.formats.tflite.read.cutting import file_between
from graphlift.formats.tflite.read.source import TfliteSource
from graphlift.formats.tflite.read.tensors import Tensor
from graphlift.ir import DType, Type
from graphlift.validation.engines.engine import Engine

# The plainest first. The reference kernels lack a few ops, and only the default ones have MediaPipe's.
_PLAIN_KERNELS = ("BUILTIN_REF", "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "AUTO")


class _Worker:
    """A process that runs `litert_worker.py`. LiteRT aborts on models that it was not made for, and logs to stderr."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", str(Path(__file__).with_name("litert_worker.py"))]
        self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        self.started: set[Any] = set()  # the keys of its interpreters
        weakref.finalize(self, _stop, self._process)

    def ask(self, *request: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            answer, failure = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise ChildProcessError(f"it crashed, with the exit status {self._process.wait()}") from None
        if failure:
            raise RuntimeError(failure)
        return answer


def _stop(process: Popen[bytes]) -> None:
    process.kill()
    process.communicate()


class LiteRt(Engine):
    name = "LiteRT"

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        source = source_of(graph)
        assert isinstance(source, TfliteSource)
        self._source = source
        self._worker: _Worker | None = None

    def load(self) -> None:
        self._ask(None, None)

    def reset(self) -> None:
        if self._worker and self.graph.state:
            self._worker.started.clear()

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
        results = self._ask(inner, given)
        return {name: results[self._source.tensor(name).index] for name in (*self.graph.outputs, *(inner or ()))}

    def _ask(self, inner: tuple[str, ...] | None, feeds: Mapping[int, Any] | None) -> Any:
        """There is an interpreter for each choice of inner tensors. It lives on, since it holds the model's state."""
        with self.blaming():
            worker = self._worker = self._worker or _Worker()
            try:
                if inner not in worker.started:
                    kernels = ("AUTO",) if inner is None else self._plain_kernels()
                    worker.ask("start", inner, self._model([*self.graph.outputs, *(inner or ())]), kernels, feeds)
                    worker.started.add(inner)
                return None if feeds is None else worker.ask("run", inner, feeds)
            except ChildProcessError:
                self._worker = None
                raise

    def _plain_kernels(self) -> Sequence[str]:
        """The reference kernel of one op leaves a channel out of its window, unlike TensorFlow and the others."""
        ops = {operator.op for operator in self._source.model.walk(self._source.subgraph.operators)}
        return _PLAIN_KERNELS[1:] if "LOCAL_RESPONSE_NORMALIZATION" in ops else _PLAIN_KERNELS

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
