"""What a graph does with each input, as far as that tells which values suit it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.data.feeds.made_up_files import files_for
from graphlift.ir import Graph, Node, Value, dtypes
from graphlift.ops.control.control_flow import COND, WHILE

_KEEPING = (ops.cast, ops.add, ops.subtract, ops.where, ops.maximum)
_PIXEL_SCALE = 100  # an input that is first divided by more than this is taken for pixels


@dataclass
class InputRoles:
    table_size: int | None = None  # the length of the smallest table that it indexes
    is_pixels: bool = False
    # Constants that it is compared with or looked up in, or files that it decodes.
    values: list[Any] = field(default_factory=list)
    # Dimensions of the first weights that it meets, or of a shape that it is reshaped to.
    sizes: list[int] = field(default_factory=list)


def roles_of(graph: Graph) -> dict[str, InputRoles]:
    readers: dict[Value, list[Node]] = {}
    for node in graph.walk():
        for value in dict.fromkeys(node.operands):
            readers.setdefault(value, []).append(node)
    return {name: _roles(value, readers) for name, value in graph.inputs.items()}


def _roles(start: Value, readers: Mapping[Value, Sequence[Node]]) -> InputRoles:
    roles, seen, pending = InputRoles(), {start}, [start]
    while pending:
        value = pending.pop()
        for node in readers.get(value, ()):
            for position in (position for position, x in enumerate(node.inputs) if x is value):
                _note(roles, node, position)
                fresh = [x for x in _passed_on(node, position) if x not in seen]
                seen.update(fresh)
                pending += fresh
    return roles


def _passed_on(node: Node, position: int) -> Iterator[Value]:
    """The values that carry this input of the node onwards, with its numbers more or less unchanged."""
    if node.op in (COND, WHILE):
        offset = position - (node.op is COND)
        yield from (list(graph.inputs.values())[offset] for graph in node.subgraphs if offset >= 0)
    elif node.op in _KEEPING or node.op.traits.containers or (node.op.traits.moves and node.op.is_data(position)):
        yield from node.outputs


def _note(roles: InputRoles, node: Node, position: int) -> None:
    others = [x for index, x in enumerate(node.inputs) if index != position and x is not None]
    known = [x.static for x in others if x.static is not None and x.static.size]
    length: Any = None
    if node.op is ops.gather and position == 1 and others[0].shape:
        length = others[0].shape[node.attrs["axis"]]
    elif node.op is ops.one_hot and position == 0 and others[0].static is not None:
        length = int(others[0].static.min(initial=1 << 30))
    elif node.op in (ops.equal, ops.find_keys) and known:
        roles.values += known[0].ravel()[:64].tolist()
    elif node.op in (ops.multiply, ops.divide) and known and known[0].size <= 4 and dtypes.kind(known[0].dtype) == "f":
        factor = float(np.abs(known[0]).max())
        roles.is_pixels |= factor > _PIXEL_SCALE if node.op is ops.divide else 0 < factor < 1 / _PIXEL_SCALE
    elif node.op is ops.reshape and position == 0:
        roles.sizes.insert(0, math.prod(dim for dim in others[0].entries() or () if isinstance(dim, int) and dim > 0))
    elif position == 0 and node.operands[0].dtype == dtypes.STRING:
        roles.values += files_for(node)
    if isinstance(length, int) and length:
        roles.table_size = min(length, roles.table_size or length)
    weights = [x for x in others if dtypes.kind(x.dtype) == "f"]
    roles.sizes += [dim for x in weights for dim in x.shape or () if isinstance(dim, int) and 1 < dim <= 4096]
