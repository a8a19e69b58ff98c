"""Building a body's nodes, through the mapping table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from graphlift.errors import GraphliftError, ModelError, UnsupportedError
from graphlift.formats.onnx.read.bodies import Body, Call
from graphlift.formats.onnx.read.library import Library, Meaning, Opsets, opsets_of, standard_body
from graphlift.formats.onnx.read.tensors import Storage, decode_type
from graphlift.formats.onnx.schema import NodeProto, Proto
from graphlift.formats.onnx.signatures import Signature
from graphlift.ir import Origin, Type, Value, coming_from
from graphlift.ir.tracing import as_value
from graphlift.mapping import SourceNode
from graphlift.ops.control.control_flow import nested
from graphlift.ops.control.provenance import stands_for

# For each `AttributeProto.type`, the field that holds the value and what to call it.
_KINDS = {
    1: ("f", "a float"), 2: ("i", "an integer"), 3: ("s", "a string"), 4: ("t", "a tensor"), 5: ("g", "a graph"),
    6: ("floats", "floats"), 7: ("ints", "integers"), 8: ("strings", "strings"), 9: ("tensors", "tensors"),
    10: ("graphs", "graphs"), 11: ("sparse_tensor", "a sparse tensor"), 12: ("sparse_tensors", "sparse tensors"),
    13: ("tp", "a type"), 14: ("type_protos", "types"),
}  # fmt: skip
_PLAIN_FIELDS = ("f", "i", "s", "floats", "ints", "strings")


class Attribute(NamedTuple):
    proto: Proto
    kind: int
    value: Any


@dataclass
class Frame:
    """One use of a body: the values that its names have so far."""

    library: Library
    storage: Storage
    body: Body
    opsets: Opsets
    values: dict[str, Value | None]  # None for a function's omitted input
    outer: Frame | None = None
    arguments: Mapping[str, Attribute] = field(default_factory=dict)  # the attributes of the enclosing function's call
    # Put before its nodes' names; None inside ONNX's own functions, where errors name the calling node.
    prefix: str | None = ""
    # A loop's body is traced several times, each with a new frame, and these notes are kept between the traces. A call
    # maps to the notes of its own frame, and a subgraph to the types of its last results.
    notes: dict[Call | Body, Any] = field(default_factory=dict)

    def build(self, calls: Iterable[Call]) -> None:
        for call in calls:
            origin = call.origin
            with coming_from(None if self.prefix is None else Origin(self.prefix + origin.name, origin.op)):
                for name, result in zip(call.outputs, self._results(call, origin.name)):
                    if name and result is not None:
                        self.values.setdefault(name, as_value(result))

    def get(self, name: str) -> Value | None:
        if name in self.values or not name:
            return self.values.get(name)
        if name in self.body.initializers:
            try:
                self.values[name] = Value.of(self.storage.array(self.body.initializers[name]))
            except GraphliftError as error:
                error.node = f"initializer {name!r}"
                raise
            return self.values[name]
        if call := self.body.producers.get(name):
            raise UnsupportedError(f"output {call.outputs.index(name)} of {call.origin}, {name!r}, is not supported")
        if self.outer:
            return self.outer.get(name)
        raise ModelError(f"dangling name: nothing defines the tensor {name!r}")

    def require(self, name: str) -> Value:
        if (value := self.get(name)) is None:
            raise ModelError(f"the output {name!r} has no value")
        return value

    def _results(self, call: Call, name: str) -> Sequence[Any]:
        meaning = self.library.meaning(call, self.opsets)
        inputs = [self.get(name) for name in call.inputs]
        while inputs and inputs[-1] is None:
            inputs.pop()
        attributes = self._attributes(call)
        if meaning.function:
            prefix = None if self.prefix is None else f"{self.prefix}{name}/"
            return self._inline(call, meaning.function, inputs, attributes, prefix)
        if meaning.signature:
            _check_signature(meaning.signature, inputs, call.outputs, attributes)
        if meaning.row:
            node = SourceNode(name, call.op, _count_outputs(call, meaning.signature), meaning.opset)
            values = {name: attribute.value for name, attribute in attributes.items()}
            results = meaning.row.apply(node, inputs, values, meaning.signature.defaults if meaning.signature else {})
            results = results if isinstance(results, list | tuple) else [results]
            if call.subgraphs and len(results) != node.outputs:
                raise ModelError(f"it has {node.outputs} outputs, but gives {len(results)}")
            return _remembered(call, inputs, attributes, results) if call.domain == "com.microsoft" else results
        return self._expand(call, meaning, inputs, attributes)

    def _inline(
        self,
        call: Call,
        function: Body,
        inputs: Sequence[Value | None],
        given: Mapping[str, Attribute],
        prefix: str | None,
    ) -> list[Value | None]:
        if len(inputs) > len(function.inputs):
            raise ModelError(f"the function takes {len(function.inputs)} inputs, not {len(inputs)}")
        values = dict.fromkeys(function.inputs) | dict(zip(function.inputs, inputs))
        defaults = {proto.name: self._decode(proto, None) for proto in function.proto.attribute_proto}
        opsets = opsets_of(function.proto, self.library.opsets)
        arguments, notes = {**defaults, **given}, self.notes.setdefault(call, {})
        frame = Frame(self.library, self.storage, function, opsets, values, None, arguments, prefix, notes)
        with nested():
            frame.build(function.order)
        return [frame.get(name) if wanted else None for name, wanted in zip(function.outputs, call.outputs)]

    def _expand(
        self, call: Call, meaning: Meaning, inputs: Sequence[Value | None], given: Mapping[str, Attribute]
    ) -> list[Value | None]:
        """Build an op that has no row from ONNX's definition of it."""
        if not (signature := meaning.signature):
            raise UnsupportedError(f"ONNX defines it by {call.op}, which is not supported")
        if unknown := given.keys() - signature.kinds.keys():
            raise UnsupportedError(f"the attribute {min(unknown)} is not supported")
        names = ["" if value is None else name for name, value in zip(call.inputs, inputs)]
        node = NodeProto(op_type=call.op, domain=call.domain, input=names, output=call.outputs)
        arguments = {name: self._default(name, signature) for name in signature.defaults} | dict(given)
        for name, attribute in arguments.items():
            node.attribute.append(attribute.proto)
            node.attribute[-1].name = name
        return self._inline(call, standard_body(node, call.domain, meaning.opset, inputs), inputs, arguments, None)

    def _default(self, name: str, signature: Signature) -> Attribute:
        kind, value = signature.kinds[name], signature.defaults[name]
        stored = value.encode() if isinstance(value, str) else value
        return Attribute(NodeProto().attribute.add(type=kind, **{_KINDS[kind][0]: stored}), kind, value)

    def _attributes(self, call: Call) -> dict[str, Attribute]:
        attributes = {}
        for proto in call.proto.attribute:
            if proto.name in attributes:
                raise ModelError(f"duplicate name: the attribute {proto.name} is set twice")
            # `consumed_inputs` is a memory hint from the earliest opsets. ONNX reserves names that start with __ for
            # tools.
            if proto.name == "consumed_inputs" or proto.name.startswith("__"):
                continue
            if not proto.ref_attr_name:
                attributes[proto.name] = self._decode(proto, call.subgraphs.get(proto.name))
            elif proto.ref_attr_name in self.arguments:
                attributes[proto.name] = self.arguments[proto.ref_attr_name]
        return attributes

    def _decode(self, proto: Proto, bodies: Sequence[Body] | None) -> Attribute:
        filled = {descriptor.name for descriptor, _ in proto.ListFields()}
        stored = [kind for kind, (field, _) in _KINDS.items() if field in filled]
        # IR version 1 has no `type` field, so an attribute that is an empty list has nothing but a name.
        kind = proto.type or (stored[0] if stored else 0)
        if not kind:
            return Attribute(proto, kind, ())
        if kind not in _KINDS or stored not in ([], [kind]):
            raise ModelError(f"the attribute {proto.name} does not hold the type that it declares")
        field = _KINDS[kind][0]
        content = getattr(proto, field)
        is_list = len(field) > 1 and field.endswith("s")
        items = content if is_list else [content]
        if field in ("s", "strings"):
            items = [item.decode(errors="surrogateescape") for item in items]
        elif field in ("g", "graphs"):
            items = [Closure(self, body) for body in bodies or map(Body.of_graph, items)]
        elif field in ("tp", "type_protos"):
            items = [decode_type(item) for item in items]
        elif field == "t" or "tensor" in field:
            items = [self.storage.array(item) for item in items]
        return Attribute(proto, kind, tuple(items) if is_list else items[0])


@dataclass(frozen=True, repr=False)
class Closure:
    """A graph attribute as a `Subgraph`. It can use the names of the enclosing frame."""

    outer: Frame
    body: Body

    @property
    def inputs(self) -> list[Type | None]:
        return [decode_type(info.type) for info in self.body.proto.input]

    @property
    def outputs(self) -> list[Type | None]:
        """The declared output types or, failing that, those from the last trace.

        Tracing again to find them would double the work at each level of nesting.
        """
        given = self.outer.notes.get(self.body, [None] * len(self.body.outputs))
        return [decode_type(info.type) or type for info, type in zip(self.body.proto.output, given)]

    def __call__(self, *arguments: Value) -> list[Value]:
        names = self.body.inputs
        if len(arguments) != len(names):  # before IR version 4, initializers had to be listed as inputs
            names = [name for name in names if name not in self.body.initializers]
        if len(arguments) != len(names):
            raise ModelError(f"its subgraph takes {len(names)} inputs, but is given {len(arguments)}")
        frame = replace(self.outer, body=self.body, values=dict(zip(names, arguments)), outer=self.outer)
        frame.build(self.body.order)
        results = [frame.require(name) for name in self.body.outputs]
        self.outer.notes[self.body] = [value.type.with_shape(None) for value in results]
        return results

    def __repr__(self) -> str:
        return "<graph>"


def _remembered(
    call: Call, inputs: Sequence[Value | None], attributes: Mapping[str, Attribute], results: Sequence[Any]
) -> Sequence[Any]:
    """The results of one of ONNX Runtime's own ops, marked so that `--target onnxruntime` can write it again."""
    given = {i: result for i, (name, result) in enumerate(zip(call.outputs, results)) if name and result is not None}
    if not given or any(_KINDS.get(x.kind, "?")[0] not in _PLAIN_FIELDS for x in attributes.values()):
        return results
    written = [(name, attribute.kind, attribute.value) for name, attribute in sorted(attributes.items())]
    marked = dict(zip(given, stands_for(*given.values(), *inputs, op=call.op, places=list(given), attributes=written)))
    return [marked.get(place) for place in range(len(results))]


def _count_outputs(call: Call, signature: Signature | None) -> int:
    """How many outputs the node has. Unnamed ones at the end do not count, unless the op's outputs are variadic."""
    if signature and signature.outputs.endswith("V"):
        return len(call.outputs)
    return max((position + 1 for position, name in enumerate(call.outputs) if name), default=0)


def _check_signature(
    signature: Signature, inputs: Sequence[Value | None], outputs: Sequence[str], attributes: Mapping[str, Attribute]
) -> None:
    for side, letters, count in ("inputs", signature.inputs, len(inputs)), ("outputs", signature.outputs, len(outputs)):
        if count > len(letters) and not letters.endswith("V"):
            raise ModelError(f"it has {count} {side}, but the op has at most {len(letters)}")
    for position, letter in enumerate(signature.inputs.ljust(len(inputs), "V")):
        if inputs[position] is None and letter != "O" if position < len(inputs) else letter == "S":
            raise ModelError(f"input {position} is missing")
    for name, attribute in attributes.items():
        if attribute.kind and attribute.kind != (kind := signature.kinds.get(name, attribute.kind)):
            raise ModelError(f"the attribute {name} must be {_KINDS[kind][1]}, not {_KINDS[attribute.kind][1]}")
