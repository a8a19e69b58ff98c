"""What can be said of a parsed module without importing it: which operations run, and which row each needs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from graphlift._limits import limits
from graphlift.formats.stablehlo.bytecode import Module, Operation, Region
from graphlift.formats.stablehlo.cursor import damaged
from graphlift.formats.stablehlo.tables import COMPOSITE, CUSTOM_CALL, stablehlo
from graphlift.ir import Origin
from graphlift.mapping.table import Row


def body_of(module: Module, name: object) -> Region:
    if not isinstance(name, str) or name not in module.functions:
        raise damaged(f"the function {name!r:.60} is called, but is not there")
    return module.functions[name].regions[0]


def callees(operation: Operation) -> tuple[object, ...]:
    attributes = operation.attributes
    listed = attributes.get("called_computations", ())
    single = [attributes[key] for key in ("callee", "decomposition") if key in attributes]
    return (*single, *(listed if isinstance(listed, tuple) else [listed]))


def op_name(operation: Operation) -> str:
    """As messages and `inspect` spell it. A custom call goes by its target."""
    if operation.name == CUSTOM_CALL:
        return f"{CUSTOM_CALL}.{operation.attributes.get('call_target_name')}"
    return operation.name if "." in operation.name else f"stablehlo.{operation.name}"


def row_for(operation: Operation) -> Row | None:
    if operation.name == CUSTOM_CALL:
        return stablehlo.find(str(operation.attributes.get("call_target_name")), domain=CUSTOM_CALL)
    if operation.name == COMPOSITE and (row := stablehlo.find(str(operation.attributes.get("name")), domain=COMPOSITE)):
        return row
    dialect, _, name = operation.name.rpartition(".")
    return stablehlo.find(name, domain=dialect)


def walk(module: Module) -> Iterator[Operation]:
    """The operations that `main` leads to, each function's once, without those that only return."""
    regions, seen = [body_of(module, "main")], {"main"}
    for region in regions:
        for operation in region.operations[:-1]:
            yield operation
            names = {str(name) for name in callees(operation)} - seen
            regions += [*operation.regions, *(body_of(module, name) for name in sorted(names))]
            seen |= names


def without_rows(module: Module) -> list[Origin]:
    missing = (operation for operation in walk(module) if row_for(operation) is None)
    return [Origin(operation.location or operation.name, op_name(operation)) for operation in missing]


class _Extent(NamedTuple):
    nodes: int
    depth: int


def check_extent(module: Module) -> None:
    """Refuse a module that would expand past the limits, without expanding it."""
    extents: dict[Region, _Extent] = {}

    def measure(region: Region, enclosing: tuple[Region, ...]) -> _Extent:
        if region in enclosing:
            raise damaged("a function calls itself, and recursion cannot be imported")
        if region not in extents:
            limits.check("nesting", len(enclosing))
            inner = [
                measure(part, (*enclosing, region))
                for operation in region.operations
                for part in (*operation.regions, *(body_of(module, name) for name in callees(operation)))
            ]
            nodes = len(region.operations) + sum(extent.nodes for extent in inner)
            extents[region] = _Extent(nodes, max((extent.depth + 1 for extent in inner), default=0))
            limits.check("nodes", nodes)
            limits.check("nesting", extents[region].depth)
        return extents[region]

    measure(body_of(module, "main"), ())
