"""Bug or rounding? A float64 run shows how far rounding alone moves a result."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import GraphliftError
from graphlift.ir import Array, Graph, Node, Value, dtypes
from graphlift.passes import inline
from graphlift.passes.precision import doubled, in_float64
from graphlift.validation.comparing.comparison import Difference, Tolerance, compare
from graphlift.validation.engines.observing import observed_run

MARGIN = 8  # engines round differently, so one may be this much noisier than another
_SCRAMBLER = 0x5851F42D4C957F2D  # an odd multiplier, which spreads a number's last bits over all 64
_QUANTISING = re.compile("Quant|QLinear")
# Engines approximate these to an absolute error, which in their tails is all of a result.
_APPROXIMATED = (ops.sigmoid, ops.tanh, ops.erf)
_STEPS = (ops.floor, ops.ceil, ops.rint, ops.sign, ops.floor_divide, ops.floor_mod, ops.truncate_mod, ops.top_k)


def noise(graph: Graph, arrays: Sequence[Any], tolerances: Sequence[Tolerance]) -> list[Difference]:
    """For each output, the furthest that runs which only round differently end up from a run in float64."""
    plain = observed_run(graph, arrays)
    floats = [v.dtype for node in graph.nodes for v in node.outputs if dtypes.kind(v.dtype) in "fc"]
    is_double = all(doubled(dtype) == dtype for dtype in floats)
    step = float(np.finfo(np.float64 if is_double else np.float32).eps)
    try:
        precise = in_float64(inline(graph, lambda node: not node.op.traits.raw))
    except GraphliftError:
        return [Difference()] * len(plain)
    wide = [_like(x, value) for x, value in zip(arrays, precise.inputs.values())]

    def run(size: float, phase: int) -> list[Any]:
        def jitter(value: Value, x: Any) -> Any:
            if not (size and isinstance(x, np.ndarray) and x.dtype.kind == "f"):
                return x
            is_approximated = value.node and value.node.op in _APPROXIMATED
            return np.asarray(x + (-1) ** phase * size / 2) if is_approximated else _jittered(x, size, phase)

        results = observed_run(precise, list(map(jitter, precise.inputs.values(), wide)), jitter)
        return [_like(x, value) for x, value in zip(results, graph.outputs.values())]

    exact, runs = run(0, 0), [plain, run(step, 1), run(step, 2)]
    found = [[compare(x, y, tolerance) for x in row] for y, tolerance, *row in zip(exact, tolerances, *runs)]
    usable = [[part for part in row if not part.problem] or [Difference()] for row in found]
    return [max(row, key=lambda part: (part.largest, part.mismatched)) for row in usable]


def _like(x: Any, value: Value) -> Any:
    return x.astype(value.dtype) if isinstance(x, np.ndarray) else x


def _jittered(x: Array, size: float, phase: int) -> Array:
    """Moved by about one rounding. Equal numbers stay equal, and those that no engine would round stay as they are."""
    bits = x.astype(np.float64, copy=False).view(np.int64)
    is_exact = (bits << 22 == 0) | (x == np.rint(x))  # as short as a float16, or whole
    scrambled = bits * np.int64(_SCRAMBLER + 2 * phase * (_SCRAMBLER >> 8))
    return np.where(is_exact, x, x + x * (scrambled * (size / 2**63))).astype(x.dtype, copy=False)


def is_rounding(difference: Difference, noise: Difference) -> bool:
    if difference.problem:
        return False
    if np.isfinite(difference.needed_rtol):
        return bool(difference.largest <= MARGIN * noise.largest < np.inf)
    return difference.mismatched <= noise.mismatched and difference.largest <= noise.largest


def is_one_step(difference: Difference, nodes: Iterable[Node]) -> bool:
    """Whether a few quantised numbers fell on the other side of a half."""
    is_few = difference.mismatched <= max(1, difference.size // 100)
    return is_few and difference.largest == 1 and not np.isfinite(difference.needed_rtol) and _quantises(nodes)


def can_jump(nodes: Sequence[Node]) -> bool:
    """Whether the least change of their inputs can change the results of `nodes` a lot."""

    def decides(node: Node) -> bool:
        kinds = [{dtypes.kind(value.dtype) for value in side} for side in (node.operands, node.outputs)]
        return node.op in _STEPS or ("f" in kinds[0] and kinds[1] != {"f"} and node.op is not ops.shape)

    return _quantises(nodes) or any(map(decides, nodes))


def _quantises(nodes: Iterable[Node]) -> bool:
    return any(node.origin and _QUANTISING.search(node.origin.op) for node in nodes)
