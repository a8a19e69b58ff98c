"""Writing a frozen GraphDef, or a SavedModel that holds one."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from graphlift.errors import UnsupportedError
from graphlift.formats.exporting import runnable, tidied
from graphlift.formats.protos import LARGEST_FILE
from graphlift.formats.record import Export
from graphlift.formats.tensorflow.protos import GraphDef, SavedModel
from graphlift.formats.tensorflow.write.emitting import Emitter, spellable
from graphlift.formats.tensorflow.write.encoding import encode_dtype, encode_shape
from graphlift.formats.tensorflow.write.kernels import TensorFlowKernels
from graphlift.ir import Graph, Value
from graphlift.mapping import to_tensorflow

_PRODUCER = 1205  # TensorFlow 2.10's GraphDef version


def write_graph_def(export: Export, path: Path) -> dict[str, str]:
    proto = GraphDef()
    written = _fill(proto, export.graph)
    path.write_bytes(proto.SerializeToString(deterministic=True))
    return {name: name if name == f"{tensor}:0" else tensor for name, tensor in written.items()}


def write_saved_model(export: Export, path: Path) -> dict[str, str]:
    """The signature's keys are the written names."""
    graph, model = export.graph, SavedModel(saved_model_schema_version=1)
    meta_graph = model.meta_graphs.add()
    meta_graph.meta_info_def.tags.append("serve")
    written = _fill(meta_graph.graph_def, graph)
    signature = meta_graph.signature_def["serving_default"]
    signature.method_name = "tensorflow/serving/predict"
    for infos, values in (signature.inputs, graph.inputs), (signature.outputs, graph.outputs):
        for name, value in values.items():
            info = infos[tensor := written[name]]
            info.name, info.dtype = tensor if ":" in tensor else f"{tensor}:0", encode_dtype(value.type)
            encode_shape(value.shape, info.tensor_shape)
    (path / "variables").mkdir(parents=True)
    (path / "saved_model.pb").write_bytes(model.SerializeToString(deterministic=True))
    return written


def _fill(proto: Any, graph: Graph) -> dict[str, str]:
    """Returns the tensor that each input and output became."""
    for name, value in (graph.inputs | graph.outputs).items():
        if value.type.nest:
            raise UnsupportedError(f"{name!r} is {value.type}, and TensorFlow feeds and fetches only tensors")
    # A GELU is then written in the one order of steps that TensorFlow Lite's converter knows.
    graph = tidied(graph, channels_last=True)
    graph = runnable(to_tensorflow.lower(graph), TensorFlowKernels())
    weights = {value for node in graph.walk() for value in node.operands if value.is_constant}
    if sum(value.type.nbytes or 0 for value in weights.union(graph.constants())) > LARGEST_FILE:
        raise UnsupportedError("its weights are past the 2 GB that a GraphDef can hold: write ONNX or a native file")

    proto.versions.producer = _PRODUCER
    emitter = Emitter(proto.node, proto.library)
    inputs = {name: name.removesuffix(":0") for name in graph.inputs}
    outputs = {name: _node_and_index(name) for name in graph.outputs if name not in inputs}
    inner = {v: n for n, v in reversed(graph.names.items()) if n not in inputs and n not in outputs}
    wishes = [*(("input", name) for name in inputs.values()), *(("output", node) for node, _ in outputs.values())]
    wishes += [("inner", name.removesuffix(":0")) for name in reversed(inner.values())]
    # Names that TensorFlow can spell go first, so that none of them loses its place to one that had to be changed.
    ranked = sorted(dict.fromkeys(wishes), key=lambda wish: spellable(wish[1]) != wish[1])
    granted = {wish: emitter.names.fresh(spellable(wish[1])) for wish in ranked}
    emitter.chosen = {value: (granted["inner", name.removesuffix(":0")], name) for value, name in inner.items()}

    written = {
        name: emitter.add("Placeholder", granted["input", inputs[name]], [], _placeholder(value), name)
        for name, value in graph.inputs.items()
    }
    results = dict(zip(graph.outputs, emitter.emit(graph, list(written.values()))))
    groups: dict[str, dict[int, str]] = {}
    for name, (node, index) in outputs.items():
        groups.setdefault(granted["output", node], {})[index] = name
        written[name] = granted["output", node] + (f":{index}" if index else "")
    for node, group in groups.items():
        # An output called `node:2` needs a node with three outputs, so the gaps repeat it.
        names = [group.get(index, group[max(group)]) for index in range(max(group) + 1)]
        sources = [results[name] for name in names] + [f"^{effect}" for effect in emitter.effects]
        types = [graph.outputs[name].type for name in names]
        op, attrs = ("Identity", {"T": types[0]}) if len(names) == 1 else ("IdentityN", {"T": types})
        emitter.add(op, node, sources, attrs, outputs[names[0]][0])
    return written


def _placeholder(value: Value) -> dict[str, Any]:
    return {"dtype": value.type, "shape": value.shape}


def _node_and_index(name: str) -> tuple[str, int]:
    match = re.fullmatch(r"(.+):(\d|[1-9]\d)", name, re.ASCII | re.DOTALL)
    return (match[1], int(match[2])) if match else (name, 0)
