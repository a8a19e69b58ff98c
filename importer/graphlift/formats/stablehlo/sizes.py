"""Telling that two open sizes are equal.

JAX passes a size such as the batch around as a number, and spells every slice and broadcast with it. To see that a
slice takes a whole axis, each open size of a module's inputs gets a label that nothing else has. Type rules keep a
label only where the size is the same, so these labels, unlike those that a file gives, are a proof.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphlift.formats.stablehlo.bytecode import Region, Slot
from graphlift.ir import Dim, Value
from graphlift.ir.tracing import current_scope
from graphlift.ops.array.labels import label_sizes

_PREFIX = "jax_size_"


def are_equal(a: Dim, b: Dim) -> bool:
    """Whether two sizes are certain to be equal."""
    return a == b and (isinstance(a, int) or str(a).startswith(_PREFIX))


def labelled(main: Region, arguments: Sequence[Value]) -> list[Value]:
    """The arguments, with a label for each open size. Sizes that `main` asserts to be equal share one."""
    scope, first = current_scope.get(), _first_of_equals(main)
    serial = scope.root.built if scope else 0  # which sets this call of the module apart from any other

    def label(slot: Slot, axis: int) -> str:
        slot, axis = first.get((slot, axis), (slot, axis))
        return f"{_PREFIX}{serial}_{main.parameters.index(slot)}_{axis}"

    return [
        x if x.type.is_static else label_sizes(x, labels=[label(slot, axis) for axis in range(x.rank)])
        for slot, x in zip(main.parameters, arguments)
    ]


def unlabelled(result: Value, inside: Sequence[Value], outside: Sequence[Value]) -> Value:
    """`result` without the module's labels. Its sizes go by whatever the arguments' did `outside`."""
    names = {own: name for x, y in zip(inside, outside) for own, name in zip(x.dims, y.dims) if isinstance(own, str)}
    if result.shape is None or not any(isinstance(size, str) for size in result.shape):
        return result
    return label_sizes(result, labels=[names.get(size) if isinstance(size, str) else None for size in result.shape])


def _first_of_equals(main: Region) -> dict[tuple[Slot, int], tuple[Slot, int]]:
    """JAX reads each size from the first axis that has it, and asserts that any later one is equal."""
    sizes: dict[Slot, tuple[Slot, int]] = {}
    compared: dict[Slot, list[tuple[Slot, int]]] = {}
    first: dict[tuple[Slot, int], tuple[Slot, int]] = {}
    for operation in main.operations:
        operands, attributes = operation.operands, operation.attributes
        read = [sizes[slot] for slot in operands if slot in sizes]
        match operation.name, operands, operation.results:
            case "get_dimension_size", [x], [size] if x in main.parameters:
                if isinstance(axis := attributes.get("dimension"), int):
                    sizes[size] = x, axis
            case "convert", _, [size] if read:
                sizes[size] = read[0]
            case "compare", _, [holds] if len(read) == 2 and attributes.get("comparison_direction") == "EQ":
                compared[holds] = read
            case "custom_call", [holds, *_], [] if holds in compared:
                if attributes.get("call_target_name") == "shape_assertion":
                    later, earlier = compared[holds]
                    first[later] = first.get(earlier, earlier)
    return first
