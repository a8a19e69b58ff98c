"""Many of TensorFlow Lite's ops mean what TensorFlow's do, so their rows borrow those."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from graphlift.ir import Value
from graphlift.mapping import SourceNode, tensorflow, tflite


def as_tensorflow(op: str, /, *inputs: Value | None, outputs: int = 1, **attrs: Any) -> Any:
    row = tensorflow.find(op)
    assert row, f"there is no row for {op}"
    return row.apply(SourceNode("", op, outputs), inputs, attrs, {})


def borrow(**names: str) -> None:
    """Declare rows for ops that have no options, and the same inputs as TensorFlow's."""

    def declare(name: str, op: str) -> None:
        tflite.op(name)(lambda *inputs: as_tensorflow(op, *inputs))

    for name, op in names.items():
        declare(name, op)


def plain(op: str, options: Mapping[str, Any], **context: Any) -> Callable[..., Any]:
    """A built-in op's plain row as a function of its inputs, for an integer or hybrid row to build on."""
    row = tflite.find(op)
    assert row, f"there is no row for {op}"
    return lambda *inputs: row.apply(SourceNode("", op, 1), inputs, {}, {**options, **context})
