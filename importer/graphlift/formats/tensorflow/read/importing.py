"""Applies the mapping table to a function's nodes, and makes the checks that all rows share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from functools import cache, partial
from inspect import CO_VARARGS
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.errors import ModelError, OpError, UnsupportedError
from graphlift.formats.tensorflow.attributes import arity, declared_dtype, defaults
from graphlift.formats.tensorflow.op_defs import ArgDef, OpDef, op_def
from graphlift.formats.tensorflow.read.function import Function, function_attributes
from graphlift.formats.tensorflow.read.library import ONLY_OUTPUT
from graphlift.formats.tensorflow.read.nodes import FORWARDERS, NEXT_ITERATIONS, VARIABLES, GraphNode
from graphlift.formats.tensorflow.read.refusals import reason_to_refuse
from graphlift.formats.tensorflow.read.scheduling import schedule_of
from graphlift.formats.tensorflow.resources import Handle, Resource, Store, Variable, read
from graphlift.formats.tensorflow.tensors import RESOURCE_DTYPE, is_tensor_dtype
from graphlift.ir import DType, Value, coming_from, dtypes
from graphlift.ir.tracing import as_value
from graphlift.mapping import SourceNode, tensorflow

# Attributes that say where or how fast an op runs, never what it gives.
_HINTS = frozenset({
    "allowed_devices", "debug_name", "grad_a", "grad_b", "grad_x", "grad_y", "output_shapes", "parallel_iterations",
    "use_cudnn_on_gpu", "use_locking",
})  # fmt: skip
_KEEP_REFS = FORWARDERS | NEXT_ITERATIONS | {"IdentityN"}


class Importer:
    """One import: it builds in the current scope, and holds the variables and tables met so far."""

    def __init__(self, version: int, store: Store | None) -> None:
        self._version, self._store = version, store
        self.resources: dict[str, Resource] = {}

    def run(self, function: Function, tensors: MutableMapping[str, Handle]) -> list[Handle]:
        """Add to `tensors`, which holds the parameters, all that the function computes. Returns its results."""
        if function.failure:
            raise OpError(function.failure)
        schedule, cut = schedule_of(function), function.parameters
        for node in schedule.nodes:
            with coming_from(node.origin):
                results = self.apply(node, _look_up(tensors, node.inputs))
                if len(results) == 1 and op_def(node.op) is None:
                    tensors[node.output(ONLY_OUTPUT)] = results[0]
                for index, result in enumerate(results):
                    if (name := node.output(index)) not in cut:
                        is_frozen_variable = node.op == "Const" and name in schedule.assigned
                        tensors[name] = self.variable_holding(node, read(result)) if is_frozen_variable else result
        return _look_up(tensors, schedule.results)

    def variable_holding(self, node: GraphNode, value: Value) -> Variable:
        """The variable that `node` is, or was before the graph was frozen, starting at `value`."""
        (variable,) = self.apply(node, []) if node.op in VARIABLES else [Variable(node.name, value.type, is_ref=True)]
        assert isinstance(variable, Variable)
        variable.state = (value,)
        return variable

    def _call(self, function: Function, *arguments: Handle) -> list[Handle]:
        if len(arguments) != len(function.parameters):
            raise ModelError(f"its function takes {len(function.parameters)} inputs, not {len(arguments)}")
        # A branch or loop carries only the state of its arguments, so an assignment to any other variable would be
        # lost.
        if any(
            node.op in VARIABLES and node.output(0) in schedule_of(function).assigned
            for node in schedule_of(function).nodes
        ):
            raise UnsupportedError("a branch or a loop assigns to a variable that it was not given")
        return self.run(function, dict(zip(function.parameters, arguments)))

    def apply(self, node: GraphNode, inputs: list[Handle]) -> list[Handle]:
        if node.is_derived and node.op in ("Identity", "IdentityN"):
            return inputs
        if (row := tensorflow.find(node.op, self._version)) is None:
            raise UnsupportedError(reason_to_refuse(node.op) or "the op is not supported")
        definition, keywords, default = op_def(node.op), row.keywords, defaults(node.op)
        skipped = _checked_here(node.op)
        attrs = {name: node.attrs[name] for name in node.attrs if name in keywords or name not in skipped}
        for name in function_attributes(node.op):
            if isinstance(value := attrs.get(name), Function):
                attrs[name] = partial(self._call, value)
            elif value:
                attrs[name] = tuple(partial(self._call, function) for function in value)

        count = 1
        if definition is None:
            arguments: list[Any] = [*map(read, inputs)]
            # A custom op's definition is not in the file, but by convention T only repeats its inputs' dtype.
            repeats = isinstance(attrs.get("T"), np.dtype) and attrs["T"] in [x.dtype for x in arguments]
            if repeats and "T" not in keywords:
                del attrs["T"]
        elif node.is_derived:
            leading = len(definition.inputs) - 1
            arguments = [*inputs[:leading], inputs[leading:]] if definition.inputs else []
        else:
            arguments = _arguments(node, definition, inputs)
            if _is_variadic(row.function):
                arguments = _flat(arguments)
            count = sum(arity(arg, node.attrs) for arg in definition.outputs)
            limits.check("nodes", count)
        returned = row.apply(SourceNode(node.name, node.op, count, self._version), arguments, attrs, default)
        results = [
            self._shared(result) if isinstance(result, Resource) else as_value(result) for result in _flat(returned)
        ]
        if definition and not node.is_derived:
            _check_results(node, definition, results, count)
        return results

    def _shared(self, resource: Resource) -> Resource:
        if resource.known_state is not None or resource.store:
            return resource
        resource.store = self._store
        return self.resources.setdefault(resource.name, resource)


def _is_variadic(function: Callable[..., Any]) -> bool:
    """A row with `*inputs` takes a list of tensors one by one; any other takes it as one argument."""
    code = getattr(function, "__code__", None)
    return bool(code.co_flags & CO_VARARGS) if code else getattr(function, "is_variadic", False)


def _look_up(tensors: Mapping[str, Handle], names: Sequence[str]) -> list[Handle]:
    try:
        return [tensors[name] for name in names]
    except KeyError as error:
        node, _, index = error.args[0].rpartition(":")
        raise ModelError(f"the node {node!r} has no output {index}") from None


@cache
def _checked_here(op: str) -> frozenset[str]:
    """The attributes that a row need not read: hints, and those that only give its arguments' dtypes and counts."""
    args = (*definition.inputs, *definition.outputs) if (definition := op_def(op)) else ()
    return _HINTS.union(*((arg.type_attr, arg.number_attr, arg.type_list_attr) for arg in args))


def _arguments(node: GraphNode, definition: OpDef, inputs: list[Handle]) -> list[Any]:
    """The inputs by argument, checked, with variables read wherever the op takes a tensor."""
    counts = [arity(arg, node.attrs) for arg in definition.inputs]
    if sum(counts) != len(inputs):
        raise ModelError(f"it takes {sum(counts)} inputs, not {len(inputs)}")
    arguments: list[Any] = []
    remaining = iter(inputs)
    for arg, count in zip(definition.inputs, counts):
        group = [_argument(node, arg, declared_dtype(arg, node.attrs, i), next(remaining)) for i in range(count)]
        arguments.append(group if arg.number_attr or arg.type_list_attr else group[0])
    return arguments


def _argument(node: GraphNode, arg: ArgDef, dtype: DType | None, given: Handle) -> Handle:
    if isinstance(given, Variable):
        if arg.is_ref or dtype is RESOURCE_DTYPE or (given.is_ref and node.op in _KEEP_REFS):
            return given
        given = given.read()
    elif isinstance(given, Resource):
        # Before there were resources, a handle was a string.
        if arg.name.endswith("handle") or dtype is RESOURCE_DTYPE or node.op in _KEEP_REFS:
            return given
        given = read(given)
    if not _fits(given, dtype):
        raise ModelError(f"the input {arg.name} is {dtypes.name(given.dtype)}, but is declared {_name(dtype)}")
    return given


def _check_results(node: GraphNode, definition: OpDef, results: list[Handle], count: int) -> None:
    if len(results) > count:
        raise ModelError(f"it declares {count} outputs, but gives {len(results)}")
    declared = ((arg, index) for arg in definition.outputs for index in range(arity(arg, node.attrs)))
    for result, (arg, index) in zip(results, declared):
        if isinstance(result, Value) and not _fits(result, dtype := declared_dtype(arg, node.attrs, index)):
            raise UnsupportedError(f"the output {arg.name} is declared {_name(dtype)}, but would be {result.type}")


def _fits(value: Value, dtype: DType | None) -> bool:
    # Lists and optionals travel as variants.
    return dtype is None or value.dtype == dtype or bool(value.type.nest) or not is_tensor_dtype(dtype)


def _name(dtype: DType | None) -> str:
    return "" if dtype is None else dtypes.name(dtype)


def _flat(returned: Any) -> list[Any]:
    if not isinstance(returned, list | tuple):
        return [] if returned is None else [returned]
    return [item for entry in returned for item in (entry if isinstance(entry, list | tuple) else [entry])]
