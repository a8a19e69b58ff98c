"""graphlift behind `onnx.backend`'s interface: `prepare(model).run(inputs)`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import BackendRep, namedtupledict

from graphlift.api.graph import load
from graphlift.errors import InputError, UnsupportedError

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class _Prepared(BackendRep):
    def __init__(self, model: onnx.ModelProto) -> None:
        self._graph = load(model)
        self._outputs = [output.name for output in model.graph.output] or list(self._graph.outputs)

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """`inputs` is a dict by name, a list in the model's order, or the one array. Results go by position or name."""
        if not isinstance(inputs, Mapping):
            inputs = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(inputs) != len(names := list(self._graph.inputs)):
                raise InputError(f"the model takes the inputs {names}, but was given {len(inputs)}")
            inputs = dict(zip(names, inputs))
        results = self._graph.run(inputs)
        return namedtupledict("Outputs", self._outputs)(*(results[name] for name in self._outputs))


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def prepare(model: onnx.ModelProto, device: str = "CPU", **_: Any) -> BackendRep:
    """Import `model` once, to run it many times."""
    if not supports_device(device):
        raise UnsupportedError(f"graphlift runs on the CPU, not on {device}")
    return _Prepared(model)


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **_: Any) -> bool:
    try:
        prepare(model, device)
    except UnsupportedError:
        return False
    return True


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **_: Any) -> tuple[Any, ...]:
    return prepare(model, device).run(inputs)


def run_node(
    node: onnx.NodeProto, inputs: Sequence[Any], device: str = "CPU", opset_version: int | None = None, **_: Any
) -> tuple[Any, ...]:
    """Run one node on an array for each input that it names, by default at the newest opset."""
    if len(names := [name for name in node.input if name]) != len(inputs):
        raise InputError(f"the node takes the inputs {names}, but was given {len(inputs)}")
    feeds = dict(zip(names, map(np.asarray, inputs)))
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    graph = helper.make_graph([node], "node", declared, [onnx.ValueInfoProto(name=x) for x in node.output if x])
    newest = onnx.defs.onnx_ml_opset_version() if node.domain == "ai.onnx.ml" else 1
    opset = opset_version or (onnx.defs.onnx_opset_version() if node.domain in ("", "ai.onnx") else newest)
    return run_model(helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, opset)]), feeds, device)
