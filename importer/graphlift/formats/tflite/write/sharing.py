"""Keeping LiteRT's memory planner from overwriting a tensor that is still needed.

The planner lets a reshape share its input's memory, and lets some ops write over an input that has no other reader. It
checks that input and the first tensor in the shared memory, but none between the two. So in `a = x * y + z`,
`b = reshape(a) * 2`, the product overwrites `a`, even if `a` is read again. A second reader of the reshaped tensor
prevents that.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_VIEWS = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "BITCAST")
_IN_PLACE = ("ADD", "SUB", "MUL", "DIV", "SOFTMAX", "DYNAMIC_UPDATE_SLICE")


class Step(NamedTuple):
    """An operator, with its tensors as indices."""

    op: str
    inputs: Sequence[int]
    outputs: Sequence[int]


def endangering(steps: Sequence[Step], results: Sequence[int]) -> list[int]:
    """The views that need a second reader. The subgraph's `results` have memory of their own."""
    readers = Counter(index for step in steps for index in step.inputs)
    may_share = {step.outputs[0] for step in steps if step.op in _VIEWS + _IN_PLACE}.difference(results)
    needed_elsewhere: set[int] = set()  # views of memory that has readers which the planner overlooks
    for op, inputs, outputs in steps:
        if op in _VIEWS and (inputs[0] in needed_elsewhere or (inputs[0] in may_share and readers[inputs[0]] > 1)):
            needed_elsewhere.add(outputs[0])
    overwritten = (index for step in steps if step.op in _IN_PLACE for index in step.inputs)
    return [index for index in overwritten if index in needed_elsewhere and readers[index] == 1]
