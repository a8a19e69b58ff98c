"""Parsing MLIR bytecode, of versions 0 to 6, into functions of plain operations."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphlift._limits import limits
from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats.stablehlo import MAGIC
from graphlift.formats.stablehlo.cursor import Cursor, damaged, pick
from graphlift.formats.stablehlo.entries import Encoded, Entries
from graphlift.formats.stablehlo.properties import PROPERTIES

_STRINGS, _DIALECTS, _ENTRIES, _ENTRY_SIZES, _OPERATIONS, _PROPERTIES = 0, 1, 2, 3, 4, 8
# The first version of the bytecode that has each of these.
_DIALECT_VERSIONS, _NESTED_SECTIONS, _USE_ORDERS, _OPTIONAL_LOCATIONS, _PROPERTY_SECTION, _NEWEST = 1, 2, 3, 4, 5, 6
_HAS_ATTRIBUTES, _HAS_RESULTS, _HAS_OPERANDS, _HAS_SUCCESSORS, _HAS_REGIONS, _HAS_USE_ORDERS, _HAS_PROPERTIES = (
    1 << bit for bit in range(7)
)


@dataclass(eq=False, slots=True)
class Slot:
    """One of a program's values: a parameter or a result."""

    type: Any = None  # as `Entries.type` gives it


@dataclass(eq=False, slots=True)
class Operation:
    name: str  # "add" for any version of VHLO's that is known; any other has its dialect, as in "sdy.mesh"
    location: str  # such as "jit(f)/add", or ""
    attributes: dict[str, Any]
    operands: list[Slot]
    results: list[Slot]
    regions: list[Region]


@dataclass(eq=False)
class Region:
    parameters: list[Slot] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)  # the last one returns its results


class Module(NamedTuple):
    producer: str  # such as "StableHLO_v1.15.0"
    functions: dict[str, Operation]


def parse(data: bytes | memoryview) -> Module:
    cursor = Cursor(memoryview(data), 0, len(data))
    if bytes(data[: len(MAGIC)]) != MAGIC:
        raise ModelError(
            "the module is not MLIR bytecode; JAX wrote such modules until March 2023, so export the model again"
        )
    cursor.take(len(MAGIC))
    if (version := cursor.number()) > _NEWEST:
        raise UnsupportedError(f"the module is MLIR bytecode of version {version}, and graphlift reads up to {_NEWEST}")
    producer = bytes(iter(cursor.byte, 0)).decode(errors="replace")
    sections: dict[int, Cursor] = {}
    while cursor.left:
        code, sections[code] = cursor.section()
    if missing := {_STRINGS, _DIALECTS, _ENTRIES, _ENTRY_SIZES, _OPERATIONS} - sections.keys():
        raise damaged(f"its section {min(missing)} is missing")
    top = _Parser(version, sections).block(sections[_OPERATIONS], [], depth=0)
    inner = [op for module in top.operations for region in module.regions for op in region.operations]
    functions = {str(op.attributes.get("sym_name")): op for op in inner if op.name == "func" and len(op.regions) == 1}
    if "main" not in functions:
        raise ModelError("the module has no function 'main' in VHLO, the dialect in which StableHLO is saved")
    return Module(producer, functions)


class _Parser:
    def __init__(self, version: int, sections: dict[int, Cursor]) -> None:
        self._version = version
        self._strings = _strings(sections[_STRINGS])
        dialects = sections[_DIALECTS]
        self._dialects = dialects.several(lambda: self._dialect(dialects))
        self._names = self._operation_names(dialects)
        self._entries = self._locate_entries(sections[_ENTRY_SIZES], sections[_ENTRIES])
        stored = sections.get(_PROPERTIES)
        self._properties = stored.several(lambda: stored.part(stored.number())) if stored else []
        self._operation_count = 0

    def _dialect(self, cursor: Cursor) -> str:
        index, has_version = cursor.flagged() if self._version >= _DIALECT_VERSIONS else (cursor.number(), False)
        if has_version:
            cursor.section()
        return pick(self._strings, index, "string")

    def _operation_names(self, cursor: Cursor) -> list[tuple[str, str]]:
        def name() -> str:
            index = cursor.flagged()[0] if self._version >= _PROPERTY_SECTION else cursor.number()
            return pick(self._strings, index, "string")

        if self._version >= _OPTIONAL_LOCATIONS:
            cursor.number()  # how many there are
        names: list[tuple[str, str]] = []
        while cursor.left:
            dialect = cursor.one_of(self._dialects, "dialect")
            names += [(dialect, op) for op in cursor.several(name)]
        return names

    def _locate_entries(self, sizes: Cursor, content: Cursor) -> Entries:
        attribute_count, _ = sizes.number(), sizes.number()
        entries: list[Encoded] = []
        while sizes.left:
            dialect = sizes.one_of(self._dialects, "dialect")
            for size, is_binary in sizes.several(sizes.flagged):
                entries.append(Encoded(dialect if is_binary else "", content.part(size)))
        return Entries(self._strings, entries[:attribute_count], entries[attribute_count:])

    def block(self, cursor: Cursor, visible: list[Slot], depth: int, own: int = 0) -> Region:
        """An operand is a position in `visible`, whose last `own` slots are those that this block defines."""
        limits.check("nesting", depth)
        undefined = iter(visible[len(visible) - own :])
        count, has_parameters = cursor.flagged()
        region = Region()
        if has_parameters:
            region.parameters = self._define(undefined, cursor.several(lambda: self._parameter_type(cursor)))
            if self._version >= _USE_ORDERS and cursor.byte():
                _skip_use_orders(cursor, len(region.parameters))
        region.operations = [self._operation(cursor, visible, undefined, depth) for _ in cursor.times(count)]
        if next(undefined, None):
            raise damaged("a region defines fewer values than it declares")
        return region

    def _parameter_type(self, cursor: Cursor) -> int:
        index, has_location = cursor.flagged() if self._version >= _OPTIONAL_LOCATIONS else (cursor.number(), True)
        if has_location:
            cursor.number()
        return index

    def _define(self, undefined: Iterator[Slot], types: list[int]) -> list[Slot]:
        slots = list(itertools.islice(undefined, len(types)))
        if len(slots) < len(types):
            raise damaged("a region defines more values than it declares")
        for slot, index in zip(slots, types):
            slot.type = self._entries.type(index)
        return slots

    def _operation(self, cursor: Cursor, visible: list[Slot], undefined: Iterator[Slot], depth: int) -> Operation:
        self._operation_count += 1
        limits.check("nodes", self._operation_count)
        (dialect, name), parts = cursor.one_of(self._names, "op"), cursor.byte()
        location = self._entries.attribute(cursor.number())
        attributes = self._entries.attribute(cursor.number()) if parts & _HAS_ATTRIBUTES else {}
        if not isinstance(attributes, dict):
            raise damaged(f"the attributes of {name!r} are not a dictionary")
        if parts & _HAS_PROPERTIES:
            attributes = attributes | self._named_properties(cursor.one_of(self._properties, "properties"), name)
        types = cursor.several(cursor.number) if parts & _HAS_RESULTS else []
        operands = cursor.several(lambda: cursor.one_of(visible, "value")) if parts & _HAS_OPERANDS else []
        if parts & _HAS_SUCCESSORS:
            raise damaged(f"{name!r} jumps to another block, which StableHLO cannot do")
        if parts & _HAS_USE_ORDERS:
            _skip_use_orders(cursor, len(types))
        results = self._define(undefined, types)
        regions = self._regions(cursor, visible, depth + 1) if parts & _HAS_REGIONS else []
        is_known = dialect == "vhlo" and (name.endswith("_v1") or name in PROPERTIES)
        name = name.rpartition("_")[0] if is_known else f"{dialect}.{name}"
        return Operation(name, location if isinstance(location, str) else "", attributes, operands, results, regions)

    def _named_properties(self, stored: Cursor, op: str) -> dict[str, Any]:
        cursor = Cursor(stored.data, stored.position, stored.end)
        return {name: self._entries.attribute(cursor.number()) for name in PROPERTIES.get(op, ())}

    def _regions(self, cursor: Cursor, visible: list[Slot], depth: int) -> list[Region]:
        count, is_isolated = cursor.flagged()
        if is_isolated:
            visible = []
            cursor = cursor.section()[1] if self._version >= _NESTED_SECTIONS else cursor
        return [self._region(cursor, visible, depth) for _ in cursor.times(count)]

    def _region(self, cursor: Cursor, visible: list[Slot], depth: int) -> Region:
        if (blocks := cursor.number()) > 1:
            raise damaged(f"a region has {blocks} blocks, where StableHLO has one")
        if not blocks:
            return Region()
        outer = len(visible)
        visible += [Slot() for _ in cursor.times(cursor.number())]
        region = self.block(cursor, visible, depth, len(visible) - outer)
        del visible[outer:]
        return region


def _strings(cursor: Cursor) -> list[str]:
    """The sizes come first, from the last to the first. Each string ends with a zero."""
    sizes = cursor.several(cursor.number)
    return [str(cursor.take(size)[:-1], errors="surrogateescape") for size in reversed(sizes)]


def _skip_use_orders(cursor: Cursor, value_count: int) -> None:
    """MLIR records in which order a value's readers are listed, which has no bearing on what is computed."""
    for _ in cursor.times(cursor.number() if value_count > 1 else 1):
        if value_count > 1:
            cursor.number()
        for _ in cursor.times(cursor.flagged()[0]):
            cursor.number()
