"""Run, convert and validate TensorFlow, Keras, TensorFlow Lite, JAX and ONNX models."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from graphlift._version import __version__ as __version__
from graphlift.errors import GraphliftError

if TYPE_CHECKING:
    from graphlift import mapping, onnx_backend, ops
    from graphlift._limits import limits
    from graphlift.api.building import build
    from graphlift.api.custom_ops import custom_op
    from graphlift.api.gradients import grad
    from graphlift.api.graph import Graph, load
    from graphlift.api.lookup import lookup
    from graphlift.api.saving import save
    from graphlift.data.batching.streaming import stream
    from graphlift.validation import convert, validate

__all__ = [
    "Graph",
    "GraphliftError",
    "build",
    "convert",
    "custom_op",
    "grad",
    "limits",
    "load",
    "lookup",
    "mapping",
    "onnx_backend",
    "ops",
    "save",
    "stream",
    "validate",
]

# Imported on first use, so that a program pays only for what it calls.
_HOMES = {
    "Graph": "api.graph",
    "limits": "_limits",
    "load": "api.graph",
    "build": "api.building",
    "custom_op": "api.custom_ops",
    "grad": "api.gradients",
    "save": "api.saving",
    "stream": "data.batching.streaming",
    "lookup": "api.lookup",
    "convert": "validation",
    "validate": "validation",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"graphlift.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"graphlift.{name}")
    raise AttributeError(f"module 'graphlift' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
