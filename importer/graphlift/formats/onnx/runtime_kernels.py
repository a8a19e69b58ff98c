"""Which ops and dtypes ONNX Runtime runs on a CPU. A file that it cannot load is not worth writing.

There is a data file for the oldest release that graphlift supports, and one for the newest.
`scripts/generate_onnxruntime_data.py` writes them, one op to a line.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any

from graphlift.ir import DType, Type, Value, dtypes
from graphlift.mapping.export import ExportTable, asked_version
from graphlift.ops.core.definition import Op

OLDEST_RELEASE = "1.23"
OLDEST_RUNTIME = Path(__file__).with_name("oldest_runtime_kernels.tsv")
NEWEST_RUNTIME = Path(__file__).with_name("runtime_kernels.tsv")
OLDEST, DEFAULT = 13, 18  # opsets

_runtime: ContextVar[Path] = ContextVar("runtime", default=NEWEST_RUNTIME)

_SPELLINGS = {"float32": "float", "float64": "double", "float8_e8m0fnu": "float8e8m0"}
_CONTAINERS = {"list": "seq", "optional": "optional"}


@contextmanager
def written_for(runtime: Path) -> Iterator[None]:
    """Inside, all questions are answered for the release with this data file."""
    token = _runtime.set(runtime)
    try:
        yield
    finally:
        _runtime.reset(token)


@cache
def _lines(runtime: Path) -> dict[str, str]:
    return dict(line.split("\t") for line in runtime.read_text("utf-8").splitlines())


@cache
def _versions(runtime: Path, op: str) -> Any:
    return json.loads(_lines(runtime).get(op, "[]"))


def newest() -> int:
    """The newest opset that ONNX Runtime loads."""
    return int(_lines(_runtime.get())["newest"])


def _version_at(op: str, opset: int) -> Any:
    versions = [version for version in _versions(_runtime.get(), op) if version[0] <= opset]
    return versions[-1] if versions else [0, [], [], []]


def type_variables(op: str, opset: int, inputs: int, outputs: int) -> list[str]:
    """For each input and then each output of a node, the name that the op's schema gives its type."""
    _, input_names, output_names, _ = _version_at(op, opset)
    sides = (input_names or [""], inputs), (output_names or [""], outputs)
    return [names[min(position, len(names) - 1)] for names, count in sides for position in range(count)]


def _spelled(type: Type) -> str:
    text = _SPELLINGS.get(name := dtypes.name(type.dtype), name.replace("_", ""))
    for container in reversed(type.nest):
        text = f"{_CONTAINERS[container]}({text})"
    return text


def has_kernel(op: str, opset: int, variables: Sequence[str], types: Sequence[Type | None]) -> bool:
    typed = [(name, _spelled(type)) for name, type in zip(variables, types) if type and {*type.nest} <= {*_CONTAINERS}]
    return any(
        all(text in kernel[name] if name in kernel else name == f"tensor({text})" for name, text in typed)
        for kernel in _version_at(op, opset)[3]
    )


class OnnxTable(ExportTable):
    @property
    def is_for_oldest_runtime(self) -> bool:
        """For what a later release has learnt within one kernel, which the lists of kernels do not show."""
        return _runtime.get() == OLDEST_RUNTIME

    def allows(self, version: int) -> bool:
        return version <= (asked_version.get() or newest())

    def runs(self, op: str, dtype: DType) -> bool:
        """Whether ONNX Runtime runs `op` on a first input of `dtype`, so that a row can choose a composition."""
        opset = asked_version.get() or DEFAULT
        opset = opset if _version_at(op, opset)[0] else asked_version.get() or newest()
        return has_kernel(op, opset, type_variables(op, opset, 1, 0), [Type(dtype)])

    def same_where_it_runs(self, **renames: Op[Any]) -> None:
        """Declare rows that only rename, and leave the dtypes that ONNX Runtime lacks to the shared formulas."""

        def row(name: str, x: Value) -> Any:
            return self.node(name, x) if self.runs(name, dtypes.widened(x.dtype)) else NotImplemented

        for name, op in renames.items():
            self.op(op, to=name)(partial(row, name))
