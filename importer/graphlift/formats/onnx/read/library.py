"""What each op of a model means: a row of the table, a function of the model, or ONNX's own definition."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from graphlift._limits import limits
from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats.onnx.read.bodies import Body, Call, standard
from graphlift.formats.onnx.read.tensors import encode_type
from graphlift.formats.onnx.schema import FunctionProto, Proto, TypeProto
from graphlift.formats.onnx.signatures import Signature, find_signature, newest_opset
from graphlift.formats.source import unsupported_ops
from graphlift.ir import Origin, Value
from graphlift.mapping import onnx as table
from graphlift.mapping.table import Row
from graphlift.ops.control.control_flow import nested

Opsets: TypeAlias = Mapping[str, int]


def opsets_of(proto: Proto, inherited: Opsets) -> dict[str, int]:
    """The opsets in force in a model or function."""
    own = {standard(entry.domain): entry.version for entry in sorted(proto.opset_import, key=lambda e: e.version)}
    return {**inherited, **own}


class Meaning(NamedTuple):
    opset: int
    signature: Signature | None = None
    row: Row | None = None
    function: Body | None = None
    refusal: str | None = None  # why it is unsupported; '' if there is no special reason


class Library:
    def __init__(self, model: Proto) -> None:
        self.opsets = opsets_of(model, {"": 1} if model.ir_version < 3 else {})
        self.functions: dict[tuple[str, str, str], Body] = {}
        for function in model.functions:
            if (key := (standard(function.domain), function.name, function.overload)) in self.functions:
                raise ModelError(f"duplicate name: two functions are called {function.name!r}")
            self.functions[key] = Body.of_function(function)

    def meaning(self, call: Call, opsets: Opsets) -> Meaning:
        function = self.functions.get((call.domain, call.op, call.proto.overload))
        opset, newest = opsets.get(call.domain, 1), newest_opset(call.domain)
        signature = find_signature(call.domain, call.op, opset)
        if function and not (signature and signature.since <= opset):
            return Meaning(opset, function=function)
        if opset < 1 or not (call.domain or call.domain in opsets):
            raise call.damaged("the model names no opset for it: the file may be truncated")
        if newest and opset > newest:
            return Meaning(opset, refusal=f"opset {opset} is newer than the newest known, {newest}")
        row = table.find(call.op, opset, call.domain)
        if row or (signature and signature.has_body):
            return Meaning(opset, signature, row)
        return Meaning(opset, refusal=f"not at opset {opset}" if table.find(call.op, None, call.domain) else "")

    def check(self, calls: Iterable[Call]) -> None:
        """Refuse, before anything is built, all unsupported ops, recursive functions, and too many nodes."""
        refused: dict[Call, Origin] = {}
        reasons: dict[str, str] = {}
        sizes: dict[tuple[Any, ...], int] = {}

        # A graph that is passed to a function counts once for each use, so `graphs` maps each one's name to its size.
        def size(body: Body, opsets: Opsets, graphs: Mapping[str, int], callers: tuple[Body, ...]) -> int:
            if (key := (body, *graphs.items())) not in sizes:
                with nested():
                    sizes[key] = count(body.order, opsets, graphs, callers)
            return sizes[key]

        def count(calls: Iterable[Call], opsets: Opsets, graphs: Mapping[str, int], callers: tuple[Body, ...]) -> int:
            total = 0
            for call in calls:
                meaning = self.meaning(call, opsets)
                given = {x.name: graphs.get(x.ref_attr_name, 0) for x in call.proto.attribute} if graphs else {}
                for name, bodies in call.subgraphs.items():
                    given[name] = sum(size(body, opsets, graphs, callers) for body in bodies)
                total += 1 + sum(given.values())
                if function := meaning.function:
                    if function in callers:
                        raise call.damaged(f"the function {call.op!r} is recursive")
                    total += size(function, opsets_of(function.proto, self.opsets), given, (*callers, function))
                elif meaning.refusal is not None:
                    refused[call] = call.origin
                    reasons.update({call.origin.op: meaning.refusal} if meaning.refusal else {})
                limits.check("nodes", total)
            return total

        count(calls, self.opsets, {}, ())
        if refused:
            raise unsupported_ops(refused.values(), reasons)


def standard_body(node: Proto, domain: str, opset: int, inputs: Sequence[Value | None]) -> Body:
    """The function that ONNX defines `node` by, which may depend on its attributes and its inputs' types."""
    from onnx import defs

    schema: Any = defs.get_schema(node.op_type, opset, domain)
    versions = schema.context_dependent_function_opset_versions or schema.function_opset_versions
    version = max((version for version in versions if version <= opset), default=min(versions))
    if schema.has_context_dependent_function:
        types = [(TypeProto() if x is None else encode_type(x.type)).SerializeToString() for x in inputs]
        found = schema.get_context_dependent_function_with_opset_version(version, node.SerializeToString(), types)
    else:
        found = schema.get_function_with_opset_version(version)
    if not (function := FunctionProto.FromString(found)).node:
        raise UnsupportedError("ONNX's definition of this op does not cover these inputs and attributes")
    return Body.of_function(function)
