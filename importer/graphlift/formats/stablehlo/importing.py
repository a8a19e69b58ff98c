"""The driver: applies the mapping table to a module's operations, and checks what the rows need not.

Beside an op's attributes, a row may ask for these keywords:

- `result` and `results`: the declared type of the first result, and of each;
- `regions`: a function for each region. Attributes that name functions arrive as functions too;
- `require`: a function of a condition and a message, which makes the inputs depend on that condition.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import OpError, UnsupportedError
from graphlift.formats.source import unsupported_ops
from graphlift.formats.stablehlo.bytecode import Module, Operation, Region, Slot
from graphlift.formats.stablehlo.cursor import damaged
from graphlift.formats.stablehlo.entries import Unread
from graphlift.formats.stablehlo.program import body_of, check_extent, op_name, row_for, without_rows
from graphlift.formats.stablehlo.properties import DOT_ALGORITHM
from graphlift.formats.stablehlo.sizes import labelled, unlabelled
from graphlift.formats.stablehlo.tables import COMPOSITE, CUSTOM_CALL
from graphlift.ir import Origin, Type, Value, coming_from
from graphlift.ir.graph import MAX_RANK
from graphlift.ir.tracing import current_origin
from graphlift.ir.types import compatible
from graphlift.mapping.table import Row, SourceNode

Values = dict[Slot, Any]  # a value, or a list of them for a tuple

# Attributes that say where, how fast or how roughly an op may run. So do any that have a dialect's prefix.
_HINTS = frozenset({
    "api_version", "call_target_name", "has_side_effect", "indices_are_sorted", "known_nonexpanding_dimensions",
    "no_inline", "operand_layouts", "output_operand_aliases", "precision_config", "result_accuracy", "result_layout",
    "result_layouts", "result_tilings", "unique_indices", "xla_shape", *DOT_ALGORITHM.split(),
})  # fmt: skip
# Where a custom call or a composite keeps the attributes of what it names.
_NESTED = ("backend_config", "mhlo.backend_config", "mhlo.attributes", "tf.backend_config", "composite_attributes")
_DEFAULTS = {"backend_config": "", "called_computations": ()}


def call_main(module: Module, arguments: Sequence[Value], **context: Any) -> list[Value]:
    """Build the module's `main` in the current scope. Rows may ask for what is in `context` too."""
    check_extent(module)
    main, outer = body_of(module, "main"), current_origin.get()
    if len(arguments) != len(main.parameters):
        raise damaged(f"its main function takes {len(main.parameters)} inputs, not {len(arguments)}")
    declared = [
        _as_declared(x, tensor_type(slot), f"input {i}") for i, (slot, x) in enumerate(zip(main.parameters, arguments))
    ]
    inside = labelled(main, declared)
    results = _Importer(module, context).run(main, {}, outer.name if outer else "", *inside)
    if not all(isinstance(y, Value) for y in results):
        raise UnsupportedError("the module's outputs must be plain tensors, not tuples")
    return [unlabelled(y, inside, declared) for y in results]


def tensor_type(slot: Slot) -> Type:
    if not isinstance(slot.type, Type):
        raise UnsupportedError(f"the module's inputs and outputs must be plain tensors, not {slot.type!s:.60}")
    return slot.type


class _Importer:
    def __init__(self, module: Module, context: dict[str, Any]) -> None:
        self._module, self._context = module, context

    def run(self, region: Region, values: Values, path: str, *arguments: Any) -> list[Any]:
        """`values` holds what the enclosing regions have computed, and `path` starts the names of the nodes."""
        if len(arguments) != len(region.parameters):
            raise damaged(f"a function or region takes {len(region.parameters)} inputs, not {len(arguments)}")
        if not region.operations or region.operations[-1].name != "return":
            raise damaged("a function or region does not end by returning")
        values.update(zip(region.parameters, arguments))
        for operation in region.operations[:-1]:
            place = "/".join(filter(None, [path, operation.location]))
            if (row := row_for(operation)) is None:
                raise unsupported_ops(without_rows(self._module))
            with coming_from(Origin(place or operation.name, op_name(operation))):
                given = self._context | {
                    "regions": [partial(self.run, inner, values, path) for inner in operation.regions],
                    "require": partial(_require, region.parameters, values),
                }
                values.update(zip(operation.results, self._apply(row, operation, values, place, given)))
        return _look_up(values, region.operations[-1].operands)

    def _apply(self, row: Row, operation: Operation, values: Values, name: str, given: dict[str, Any]) -> list[Any]:
        types = [slot.type for slot in operation.results]
        if unread := [type for type in types if isinstance(type, Unread) and "." not in operation.name]:
            raise UnsupportedError(f"its result has {unread[0]}, which graphlift does not read")
        attrs = _attributes(operation, row)
        for key in ("callee", "decomposition"):
            if key in attrs:
                attrs[key] = self._function(attrs[key], name)
        if attrs.get("called_computations"):
            attrs["called_computations"] = [self._function(callee, name) for callee in attrs["called_computations"]]
        shapes = attrs.pop("indices_of_shape_operands", ())  # those of a custom call's results, which follow anyway
        inputs = [x for i, x in enumerate(_look_up(values, operation.operands)) if i not in shapes]
        given |= {**_DEFAULTS, "results": types, "result": types[0] if types else None}
        returned = row.apply(SourceNode(name, operation.name, len(types)), inputs, attrs, given)
        results = list(returned) if isinstance(returned, list | tuple) else [returned]
        if len(results) != len(types):
            raise damaged(f"it declares {len(types)} results, but gives {len(results)}")
        return [_as_declared(x, type, "its result") for x, type in zip(results, types)]

    def _function(self, callee: object, path: str) -> Callable[..., list[Any]]:
        return lambda *arguments: self.run(body_of(self._module, callee), {}, path, *arguments)


def _attributes(operation: Operation, row: Row) -> dict[str, Any]:
    attrs = dict(operation.attributes)
    if row.domain in (CUSTOM_CALL, COMPOSITE):
        for key in _NESTED:
            if isinstance(attrs.get(key), dict):
                attrs |= attrs.pop(key)
    if row.domain == COMPOSITE:
        attrs = {key: attr for key, attr in attrs.items() if key not in ("decomposition", "name", "version")}
    return {key: _plain(key, attr) for key, attr in attrs.items() if key not in _HINTS and "." not in key}


def _plain(key: str, attr: Any) -> Any:
    """Lists of axes and sizes are stored as tensors."""
    if not isinstance(attr, np.ndarray) or key == "value":
        return attr
    if attr.size > 2 * MAX_RANK or attr.ndim not in (1, 2):
        raise damaged(f"expected a short list for {key}, not a tensor of shape {list(attr.shape)}")
    return tuple(attr.tolist()) if attr.ndim == 1 else tuple(map(tuple, attr[: 2 * MAX_RANK].tolist()))


def _look_up(values: Values, slots: Sequence[Slot]) -> list[Any]:
    if not all(slot in values for slot in slots):
        raise damaged("a value is used before it is computed")
    return [values[slot] for slot in slots]


def _as_declared(x: Any, type: Any, role: str) -> Any:
    """`x`, with any size that the module declares and the type rules could not tell."""
    if not isinstance(type, Type):
        return x
    if not isinstance(x, Value) or x.dtype != type.dtype or not compatible(x.shape, type.shape):
        raise OpError(
            f"the module declares {role} as {type}, but it is {x.type if isinstance(x, Value) else 'a tuple'}"
        )
    if type.shape is None:
        return x
    tells_more = x.shape is None or any(isinstance(new, int) and new != old for new, old in zip(type.shape, x.shape))
    return ops.ensure_shape(x, dims=type.shape) if tells_more else x


def _require(parameters: Sequence[Slot], values: Values, condition: Value, message: str) -> None:
    """As a guard, and not as an assertion, it is checked when graphlift runs and leaves written files alone."""
    if condition.static is None:
        for slot in parameters:
            if not values[slot].type.is_static:
                values[slot] = ops.guard(values[slot], condition, message=message)
    elif not condition.static.all():
        raise OpError(message)
