"""A lowered graph's nodes as NodeDefs, with its subgraphs as functions."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphlift.errors import UnsupportedError
from graphlift.formats.casting import types_of
from graphlift.formats.exporting import FreshNames
from graphlift.formats.tensorflow.op_defs import op_def
from graphlift.formats.tensorflow.protos import SOURCE_NAME
from graphlift.formats.tensorflow.write.encoding import encode_attribute, encode_dtype
from graphlift.formats.tensorflow.write.kernels import bound_attributes, definition_of, spread
from graphlift.ir import Array, Graph, Node, Shape, Type, Value, coming_from, dtypes
from graphlift.ops.control.control_flow import COND, WHILE


def spellable(name: str) -> str:
    """The nearest name that TensorFlow allows a node."""
    return re.sub(r"[^\w./-]", "_", name, flags=re.ASCII).lstrip("_/-") or "tensor"


class Emitter:
    """Adds nodes to a GraphDef or, with `is_function`, to a function's body, where tensors are spelled differently."""

    def __init__(self, nodes: Any, library: Any, is_function: bool = False) -> None:
        self._nodes, self._library, self._is_function = nodes, library, is_function
        self.names = FreshNames()
        self.chosen: dict[Value, tuple[str, str]] = {}  # a value's reserved name, and the source's that it stands for
        self.effects: list[str] = []
        self._constants: dict[Any, str] = {}

    def add(self, op: str, name: str, inputs: Sequence[str], attrs: Mapping[str, Any], source_name: str = "") -> str:
        """Returns the node's first output."""
        definition = op_def(op)
        assert definition
        proto = self._nodes.add(name=name, op=op, input=inputs)
        for key, attr in attrs.items():
            if key not in definition.attrs:
                raise UnsupportedError(f"TensorFlow's {op} has no attribute {key!r}")
            encode_attribute(attr, definition.attrs[key].type, proto.attr[key])
        if source_name and source_name.removesuffix(":0") != name:
            encode_attribute(source_name, "string", proto.attr[SOURCE_NAME])
        return f"{name}:{definition.outputs[0].name}:0" if self._is_function and definition.outputs else name

    def emit(self, graph: Graph, arguments: Sequence[str]) -> list[str]:
        """Add the graph's nodes, and return its outputs."""
        known = dict(zip(graph.inputs.values(), arguments, strict=True))
        last_effect: dict[Value, str] = {}  # on each resource, so that a table is filled before it is read

        def tensor(value: Value) -> str:
            return known[value] if value in known else self._constant(value.require(), value)

        for node in graph.nodes:
            op = {COND: "If", WHILE: "While"}.get(node.op) or node.attrs["op"]
            label = spellable(f"{node.origin.name}/{op}" if node.origin else op)
            name, source_name = self._chosen_for(node) or (self.names.fresh(label), "")
            with coming_from(node.origin):
                inputs = [tensor(value) for value in node.operands]
                inputs[:1] = [self._scalar(inputs[0], node.operands[0])] if node.op is COND else inputs[:1]
                inputs += [f"^{last_effect[value]}" for value in node.operands if value in last_effect]
                attrs = self._control_flow(node) if node.op.rebuild else bound_attributes(node, types_of(node))
                self.add(op, name, inputs, attrs, source_name)
            known.update(zip(node.outputs, self._outputs(node, name, attrs)))
            if node.has_effect:
                self.effects.append(name)
                last_effect.update({value: name for value in node.operands if value.type.nest == ("resource",)})
        return [tensor(value) for value in graph.outputs.values()]

    def _chosen_for(self, node: Node) -> tuple[str, str] | None:
        # With several outputs, `name:1` might stand for another tensor than it does in the source.
        return self.chosen.get(node.outputs[0]) if len(node.outputs) == 1 else None

    def _outputs(self, node: Node, name: str, attrs: Mapping[str, Any]) -> list[str]:
        if not self._is_function:
            return [f"{name}:{index}" if index else name for index in range(len(node.outputs))]
        count = len(node.outputs)
        args = (
            ["output"] * count
            if node.op.rebuild
            else [a.name for a in spread(definition_of(node).outputs, count, attrs)]
        )
        return [f"{name}:{arg}:{index - args.index(arg)}" for index, arg in enumerate(args)]

    def _constant(self, array: Array, value: Value | None = None) -> str:
        chosen = self.chosen.get(value) if value is not None else None
        is_shared = array.size <= 64 and array.dtype != dtypes.STRING and not chosen
        key = (array.dtype, array.shape, array.tobytes()) if is_shared else value
        if key not in self._constants:
            name, source_name = chosen or (self.names.fresh("const"), "")
            self._constants[key] = self.add("Const", name, [], {"dtype": array.dtype, "value": array}, source_name)
        return self._constants[key]

    def _scalar(self, tensor: str, flag: Value) -> str:
        """TensorFlow takes any other shape for true, whatever it holds."""
        if flag.shape == ():
            return tensor
        inputs = [tensor, self._constant(np.zeros(0, np.int32))]
        return self.add("Reshape", self.names.fresh("flag"), inputs, {"T": flag.type})

    def _control_flow(self, node: Node) -> dict[str, Any]:
        inputs, outputs = [value.type for value in node.operands], [value.type for value in node.outputs]
        if node.op is COND:
            branches = {"then_branch": node.attrs["then"], "else_branch": node.attrs["otherwise"]}
            functions = {key: self._function(key, graph) for key, graph in branches.items()}
            return {
                "Tcond": inputs[0],
                "Tin": inputs[1:],
                "Tout": outputs,
                "output_shapes": map(_shape, outputs),
                **functions,
            }
        # The values from outside are carried along. Without the shapes, TensorFlow would assume that none changes.
        state = outputs + inputs[len(outputs) :]
        condition = self._function("condition", node.attrs["condition"], is_condition=True)
        body = self._function("body", node.attrs["body"], passed_on=len(inputs) - len(outputs))
        return {"T": state, "output_shapes": map(_shape, state), "cond": condition, "body": body}

    def _function(self, role: str, graph: Graph, passed_on: int = 0, is_condition: bool = False) -> str:
        proto = self._library.function.add()
        signature, inner = proto.signature, Emitter(proto.node_def, self._library, is_function=True)
        signature.name, signature.is_stateful = f"{role}_{len(self._library.function)}", True
        arguments = [inner.names.fresh(f"input_{position}") for position in range(len(graph.inputs))]
        for name, value in zip(arguments, graph.inputs.values()):
            signature.input_arg.add(name=name, type=encode_dtype(value.type))
        results = list(zip(inner.emit(graph, arguments), graph.outputs.values()))
        results += list(zip(arguments, graph.inputs.values()))[len(arguments) - passed_on :]
        for position, (tensor, value) in enumerate(results):
            signature.output_arg.add(name=f"output_{position}", type=encode_dtype(value.type))
            proto.ret[f"output_{position}"] = inner._scalar(tensor, value) if is_condition else tensor
        for position, name in enumerate(inner.effects):
            signature.control_output.append(f"effect_{position}")
            proto.control_ret[f"effect_{position}"] = name
        return str(signature.name)


def _shape(type: Type) -> Shape:
    return () if type.nest else type.shape
