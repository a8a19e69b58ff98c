"""Writing ONNX."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from graphlift._version import __version__
from graphlift.errors import NotStaticError, UnsupportedError
from graphlift.formats.exporting import FreshNames
from graphlift.formats.onnx.read.reader import OnnxSource
from graphlift.formats.onnx.schema import GraphProto, ModelProto, Proto
from graphlift.formats.onnx.signatures import find_signature, first_ir_version
from graphlift.formats.onnx.write.checking import check_file
from graphlift.formats.onnx.write.encoding import attribute, value_info
from graphlift.formats.onnx.write.kernels import OTHER_OPSETS
from graphlift.formats.onnx.write.lowering import lowered
from graphlift.formats.onnx.write.outputs import declare_outputs
from graphlift.formats.onnx.write.runtime_ops import MICROSOFT, with_runtime_ops
from graphlift.formats.onnx.write.scan_outputs import is_node, scan_outputs
from graphlift.formats.onnx.write.trimming import trim
from graphlift.formats.onnx.write.weights import Weights
from graphlift.formats.record import Export
from graphlift.ir import Graph, Node, Type, Value, coming_from, dtypes
from graphlift.ir.tracing import by_position
from graphlift.ops.control.control_flow import COND, WHILE

_CONTROL_FLOW = {COND: "If", WHILE: "Loop"}


def write(
    export: Export, path: Path, opset: int | None = None, runtime: str | None = None, external_data: bool = False
) -> dict[str, str]:
    graph, source = export.graph, export.source
    for name, value in graph.inputs.items():
        if value.shape is None and not value.type.nest:
            raise NotStaticError(f"ONNX needs the rank of the input {name!r}: give it with --shape or shapes=")
    nodes, opset = lowered(with_runtime_ops(graph, runtime), opset)
    nodes, output_types = declare_outputs(nodes, graph.outputs, export.declared)

    model = ModelProto(producer_name=b"graphlift", producer_version=__version__.encode())
    model.MergeFromString(source.metadata() if isinstance(source, OnnxSource) else b"")
    emitter = _Emitter(nodes, model.graph, opset)
    for name, value in nodes.inputs.items():
        model.graph.input.add(**value_info(name, value.type))
    for name, type in output_types.items():
        model.graph.output.add(**value_info(name, type))
    for domain, version in emitter.opsets.items():
        model.opset_import.add(domain=domain, version=version)
    model.ir_version = max(8, first_ir_version("", opset))
    emitter.weights.store(model.graph, path, trim(model.graph, nodes.names), external_data)
    path.write_bytes(model.SerializeToString(deterministic=True))
    del model
    check_file(path)
    return {name: name for name in (*graph.inputs, *graph.outputs)}


def _vague(type: Type) -> Type:
    """`type` without names for dimensions, which ONNX Runtime would take as a promise that two are equal."""
    return type.with_shape(None if type.shape is None else (d if isinstance(d, int) else None for d in type.shape))


class _Emitter:
    """Turns a lowered graph's nodes into NodeProtos. A subgraph reads outer values, weights too, by their names."""

    def __init__(self, graph: Graph, proto: Proto, opset: int) -> None:
        self.opsets, self.weights = {"": opset}, Weights()
        self._tensors, self._nodes = FreshNames(), FreshNames()
        proto.name = b"main"
        for name in {*graph.inputs, *graph.outputs, *graph.names}:
            self._tensors.fresh(name)
        # Each value gets its best name: an input's, then an output's, then the source's first.
        ranked = [*graph.inputs.items(), *graph.outputs.items()]
        ranked += [
            (name, v) for name, v in graph.names.items() if name not in graph.inputs and name not in graph.outputs
        ]
        self._chosen = {value: name for name, value in reversed(ranked)}
        self._constants: dict[Any, str] = {}
        for (name, _), found in zip(graph.outputs.items(), self._emit(graph, list(graph.inputs), proto)):
            if found != name:
                self._add(proto, "Identity", [found], [name], name)

    def _emit(self, graph: Graph, arguments: Sequence[str], proto: Proto) -> list[str]:
        known = dict(zip(graph.inputs.values(), arguments, strict=True))
        readers = graph.readers()

        def name_of(value: Value | None) -> str:
            if value is None:
                return ""
            return known[value] if value in known else self._constant(value)

        for node in graph.nodes:
            inputs = [name_of(value) for value in node.inputs]
            op = _CONTROL_FLOW.get(node.op) or node.attrs["op"]
            label = node.origin.name if node.origin and node.origin.name else op
            outputs = [self._chosen.get(value) or self._tensors.fresh(f"{label}/{op}") for value in node.outputs]
            known.update(zip(node.outputs, outputs))
            if node.op is COND:
                branches = {"then_branch": node.attrs["then"], "else_branch": node.attrs["otherwise"]}
                attrs = {key: self._branch(branch, inputs[1:], label) for key, branch in branches.items()}
                inputs = inputs[:1]
            elif node.op is WHILE:
                self._loop(node, inputs, outputs, scan_outputs(node, readers), proto, label)
                continue
            else:
                attrs = node.attrs["attrs"]
            if outputs:  # without any, it only held checks that could not be kept
                with coming_from(node.origin):
                    self._add(proto, op, inputs, outputs, label, attrs)
        return [name_of(value) for value in graph.outputs.values()]

    def _constant(self, value: Value) -> str:
        array = value.require()
        is_shared = array.size <= 64 and array.dtype != dtypes.STRING and value not in self._chosen
        key = (array.dtype, array.shape, array.tobytes()) if is_shared else value
        if key not in self._constants:
            self._constants[key] = self._chosen.get(value) or self._tensors.fresh("const")
            self.weights.add(self._constants[key], array)
        return self._constants[key]

    def _add(self, proto: Proto, op: str, inputs: list[str], outputs: list[str], label: str, attrs: Any = ()) -> None:
        attrs = dict(attrs)
        while inputs and not inputs[-1]:
            inputs.pop()
        node = proto.node.add(op_type=op, input=inputs, output=outputs, name=self._nodes.fresh(label))
        if domain := attrs.pop("domain", ""):
            node.domain, self.opsets[domain] = domain, OTHER_OPSETS.get(domain, 1)
        if domain == MICROSOFT:
            named = dict(zip(attrs.pop("places"), outputs))
            node.output[:] = [named.get(place, "") for place in range(max(named) + 1)]
            for name, kind, attr in attrs.pop("attributes"):
                node.attribute.add(**attribute(name, attr, kind))
        for name, attr in sorted(attrs.items()):
            signature = find_signature(domain, op, self.opsets[domain])
            if not signature or name not in signature.kinds:
                raise UnsupportedError(f"ONNX's {op} has no attribute {name!r}")
            node.attribute.add(**attribute(name, attr, signature.kinds[name]))

    def _branch(self, graph: Graph, outer: Sequence[str], label: str) -> Proto:
        proto = GraphProto(name=label.encode())
        types = [value.type.with_shape(None) for value in graph.outputs.values()]
        return self._finished(proto, self._emit(graph, outer, proto), types)

    def _loop(
        self,
        node: Node,
        inputs: list[str],
        outputs: list[str],
        scanned: Mapping[int, Value],
        proto: Proto,
        label: str,
    ) -> None:
        (first_pass,) = self._emit(node.attrs["condition"], inputs, proto)
        carried = [i for i in range(len(outputs)) if i not in scanned]
        start = [self._shapeless(node.operands[i], inputs[i], proto, label) for i in carried]
        stacked = {i: self._tensors.fresh(f"{label}/Loop") for i in scanned}
        body = self._loop_body(node, inputs, carried, scanned, label)
        results = [*(outputs[i] for i in carried), *stacked.values()]
        if results:  # without any, it only held checks that could not be kept
            self._add(proto, "Loop", ["", first_pass, *start], results, label, {"body": body})
        for i, name in stacked.items():
            self._add(proto, "SplitToSequence", [name], [outputs[i]], label, {"keepdims": 0})

    def _shapeless(self, start: Value, name: str, proto: Proto, label: str) -> str:
        """ONNX infers that the items of a sequence keep their shape through a Loop, though the body may change it.

        Adding and removing an item of another rank makes it forget the shape.
        """
        if start.type.nest != ("list",) or is_node(start.node, "SequenceEmpty"):
            return name
        odd = self._constant(Value.of(dtypes.zeros((0,) * 9, start.dtype)))
        longer, same = (self._tensors.fresh(f"{label}/start") for _ in range(2))
        self._add(proto, "SequenceInsert", [name, odd], [longer], label)
        self._add(proto, "SequenceErase", [longer], [same], label)
        return same

    def _loop_body(
        self, node: Node, inputs: Sequence[str], carried: Sequence[int], scanned: Mapping[int, Value], label: str
    ) -> Proto:
        proto, flag, body = GraphProto(name=label.encode()), Type(dtypes.BOOL, ()), node.attrs["body"]
        types = [_vague(node.outputs[i].type) for i in carried]
        for type in (Type(dtypes.INT64, ()), flag, *types):
            proto.input.add(**value_info(self._tensors.fresh(f"{label}/state"), type))

        def arguments(state: Sequence[str]) -> list[str]:
            return list((dict(enumerate(inputs)) | dict(zip(carried, state))).values())

        wanted = by_position([*(body.outputs[str(i)] for i in carried), *scanned.values()])
        state = [entry.name for entry in proto.input[2:]]
        results = self._emit(Graph(body.inputs, wanted, body.effects), arguments(state), proto)
        again = self._emit(node.attrs["condition"], arguments(results), proto)
        types += [_vague(item.type) for item in scanned.values()]
        return self._finished(proto, again + results, [flag.with_shape(None), *types])

    def _finished(self, proto: Proto, results: Sequence[str], types: Sequence[Type]) -> Proto:
        """`proto` with its outputs. ONNX wants each to be a distinct tensor, made by a node of that subgraph."""
        unclaimed = {name for node in proto.node for name in node.output}
        for result, type in zip(results, types, strict=True):
            name = result if result in unclaimed else self._tensors.fresh(f"{proto.name.decode()}/result")
            if name != result:
                self._add(proto, "Identity", [result], [name], name)
            unclaimed.discard(name)
            proto.output.add(**value_info(name, type))
        return proto
