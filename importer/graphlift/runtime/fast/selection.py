"""Which nodes the compiled kernels take. `makers.py` fills the table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from graphlift.ir import Node, dtypes
from graphlift.ir.dtypes import FLOAT32
from graphlift.ops.core.definition import Op
from graphlift.runtime.fast import (
    formulas,
)
from graphlift.runtime.fast.formulas import Result
from graphlift.runtime.fast.inference import Inference
from graphlift.runtime.fast.pointers import ELEMENTS
from graphlift.runtime.fast.steps import Step
from graphlift.runtime.fast.tensors import Tensor

_READ_INDICES = {("gather", "indices"), ("rnn", "lengths"), ("gru", "lengths"), ("lstm", "lengths")}


Make: TypeAlias = Callable[..., list[Tensor] | Tensor | None]  # returns the outputs, or None if it fills the result


class Context(NamedTuple):
    """What a maker is given besides the node's tensors."""

    node: Node
    steps: list[Step]
    sizes: Inference
    result: Result  # new memory for the first output and, for a maker that `ends`, the ops that follow
    is_fragile: bool  # an op downstream, such as `floor`, could turn a change of rounding into another result


class Maker(NamedTuple):
    make: Make
    takes: Callable[[Node], bool]
    ends: bool  # it applies the result's formula
    is_view: bool


MAKERS: dict[Op[Any], Maker] = {}


def maker(
    *chosen: Op[Any], takes: Callable[[Node], Any] = bool, ends: bool = False, is_view: bool = False
) -> Callable[[Make], Make]:
    """Registers `make(context, *inputs, **attrs)`. It gets a tensor for each input that `is_read`, and else a value."""

    def register(make: Make) -> Make:
        MAKERS.update(dict.fromkeys(chosen, Maker(make, takes, ends, is_view)))
        return make

    return register


def is_read(node: Node, position: int) -> bool:
    """Whether kernels read this input. The others only say which elements are meant, and must follow from shapes."""
    role = node.op.role(position)
    return role not in node.op.traits.indices.split() or (node.op.name, role) in _READ_INDICES


def is_pointwise(node: Node) -> bool:
    name, dtype = node.op.name, node.operands[-1].dtype if node.operands else None
    if name in formulas.FOR_FLOATS:
        return dtype == FLOAT32
    return name in formulas.FOR_ANY or (name in formulas.FOR_NUMBERS and dtype != dtypes.BOOL)


def is_taken(node: Node) -> bool:
    if node.op not in MAKERS and not is_pointwise(node):
        return False
    if any(x.shape is None or x.type.nest for x in (*node.operands, *node.outputs)):
        return False
    indices = node.op.traits.indices.split()
    data = [x for position, x in enumerate(node.inputs) if x is not None and node.op.role(position) not in indices]
    if not all(dtypes.name(x.dtype) in ELEMENTS for x in (*data, *node.outputs)):
        return False
    return node.op not in MAKERS or bool(MAKERS[node.op].takes(node))
