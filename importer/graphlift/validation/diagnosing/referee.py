"""Bug or rounding? Runs that only round differently show how far rounding alone moves a result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.errors import GraphliftError
from graphlift.ir import Array, Graph, Node, Value, dtypes
from graphlift.ops.helpers import bit_exact
from graphlift.passes import inline, stepping_inputs
from graphlift.passes.precision import doubled, in_float64
from graphlift.validation.comparing.comparison import Difference, Tolerance, compare
from graphlift.validation.comparing.model_pair import is_half
from graphlift.validation.engines.observing import nudged_run, observed_run

MARGIN = 8  # engines round differently, so one may be this much noisier than another
_LEVEL_MARGIN = 6  # the same in decibels, for quantised numbers
_TIPPED = 0.05  # the share of quantised numbers that one engine may round up and another down
_SHAKE = 256  # roundings, which a result that is near no step withstands
_SCRAMBLER = 0x5851F42D4C957F2D  # an odd multiplier, which spreads a number's last bits over all 64
# Engines approximate these to an absolute error, which in their tails is all of a result.
_APPROXIMATED = (ops.sigmoid, ops.tanh, ops.erf)

_Nudge = Callable[[float, Value, Array], Array]  # moves an input or a result, given the relative size of one rounding


class Referee:
    """Says how far the outputs of `graph` move without any fault. Runs are made when they are first needed."""

    def __init__(self, graph: Graph, arrays: Sequence[Any], tolerances: Mapping[str, Tolerance]) -> None:
        self._graph, self._arrays, self._tolerances = graph, arrays, [tolerances[name] for name in graph.outputs]
        self._rng = np.random.default_rng(0)

    def by_levels(self, output: str, difference: Difference) -> bool:
        """Whether quantised numbers that fall on the other side of a half explain `difference`."""
        if not quantizes(self._graph.nodes):
            return False
        is_codes = not np.isfinite(difference.needed_rtol)
        if is_codes and difference.largest == 1 and difference.mismatched <= _TIPPED * difference.size:
            return True
        noise = self._levels[output]
        return difference.largest <= MARGIN * noise.largest and difference.snr >= noise.snr - _LEVEL_MARGIN

    def by_rounding(self, output: str, difference: Difference) -> bool:
        noise = self.rounding[output]
        if np.isfinite(difference.needed_rtol):
            return bool(difference.largest <= MARGIN * noise.largest < np.inf)
        return difference.mismatched <= noise.mismatched and difference.largest <= noise.largest

    @cached_property
    def rounding(self) -> dict[str, Difference]:
        """The furthest that runs which only round differently end up from a run in float64."""
        nudges: list[_Nudge] = [*(partial(_jittered, count) for count in (0, 1, -1)), _with_inputs_raised]
        exact, *runs = list(_runs_in_float64(self._graph, self._arrays, nudges)) or [self._plain]
        if any(is_half(value.dtype) for node in self._graph.nodes for value in node.operands):
            runs += [nudged_run(self._graph, self._arrays, partial(_in_last_place, self._rng)) for _ in range(2)]
        return dict(zip(self._graph.outputs, _furthest([self._plain, *runs], exact, self._tolerances)))

    @cached_property
    def _levels(self) -> dict[str, Difference]:
        runs = [nudged_run(self._graph, self._arrays, partial(_by_a_level, self._rng)) for _ in range(3)]
        return dict(zip(self._graph.outputs, _furthest(runs, self._plain, self._tolerances)))

    @cached_property
    def _plain(self) -> list[Any]:
        return observed_run(self._graph, self._arrays)


def is_firm(graph: Graph, arrays: Sequence[Any], output: str, tolerance: Tolerance) -> bool:
    """Whether an output stays as it is however the graph rounds, because its steps meet exact or distant numbers."""
    part = Graph(graph.inputs, {output: graph.outputs[output]})
    (plain,) = observed_run(part, arrays)
    nudges = [partial(_jittered, count) for count in (_SHAKE, -_SHAKE, _SHAKE + 1, -_SHAKE - 1, 0)]
    runs = _runs_in_float64(part, arrays, nudges)
    agreeing = (compare(shaken, plain, tolerance).passes for (shaken,) in runs)
    return next(agreeing, False) and all(agreeing)


def can_jump(nodes: Sequence[Node]) -> bool:
    """Whether the least change of their inputs can change the results of `nodes` a lot."""
    return quantizes(nodes) or any(stepping_inputs(inner) for inner in _with_inner(nodes))


def quantizes(nodes: Iterable[Node]) -> bool:
    return any(map(_gives_levels, _with_inner(nodes)))


def _gives_levels(node: Node) -> bool:
    """An integer op that follows its engine to the bit is made of plain arithmetic, and marked as a whole."""
    return node.op.traits.quantizes or node.op is bit_exact


def _with_inner(nodes: Iterable[Node]) -> list[Node]:
    return [inner for node in nodes for inner in (node, *(x for part in node.subgraphs for x in part.walk()))]


def _furthest(runs: Sequence[Sequence[Any]], base: Sequence[Any], tolerances: Sequence[Tolerance]) -> list[Difference]:
    """For each output, the largest difference between `base` and one of `runs`."""
    furthest = []
    for want, tolerance, *results in zip(base, tolerances, *runs):
        usable = [difference for got in results if not (difference := compare(got, want, tolerance)).problem]
        furthest.append(max(usable, key=lambda each: (each.largest, each.mismatched), default=Difference()))
    return furthest


def _runs_in_float64(graph: Graph, arrays: Sequence[Any], nudges: Sequence[_Nudge]) -> Iterator[list[Any]]:
    """A run for each of `nudges`. None, if the graph takes no float64."""
    floats = [v.dtype for node in graph.nodes for v in node.outputs if dtypes.kind(v.dtype) in "fc"]
    step = float(np.finfo(np.float64 if all(doubled(dtype) == dtype for dtype in floats) else np.float32).eps)
    try:
        precise = in_float64(inline(graph, lambda node: not node.op.traits.raw))
    except GraphliftError:
        return
    wide = list(map(_like, arrays, precise.inputs.values()))
    for nudge in nudges:
        results = nudged_run(precise, wide, partial(nudge, step))
        yield list(map(_like, results, graph.outputs.values()))


def _like(x: Any, value: Value) -> Any:
    with np.errstate(over="ignore"):
        return x.astype(value.dtype) if isinstance(x, np.ndarray) else x


def _jittered(count: int, step: float, value: Value, x: Array) -> Array:
    """Moves each number by up to `count` roundings. Equal numbers stay equal, and thresholds stay as they are."""
    size, is_threshold = count * step, value.static is not None and x.size == 1
    if not size or x.dtype.kind != "f" or is_threshold or (value.node and value.node.op.traits.moves):
        return x
    if value.node and value.node.op in _APPROXIMATED:
        return np.asarray(x + size / 2)
    scrambled = _bits(x) * np.int64(_SCRAMBLER + 2 * abs(count) * (_SCRAMBLER >> 16))
    return _moved(x, x * (scrambled * (size / 2**63)))


def _with_inputs_raised(step: float, value: Value, x: Array) -> Array:
    """A sum's error is in proportion to its terms, however they cancel. Moving all terms one way shows that."""
    is_input = value.node is None and value.static is None and x.dtype.kind == "f"
    return _moved(x, step * abs(x)) if is_input else x


def _moved(x: Array, by: Array) -> Array:
    """Numbers that no engine would round stay as they are."""
    is_exact = (_bits(x) << 22 == 0) | (x == np.rint(x))  # as short as a float16, or whole
    return np.where(is_exact, x, x + by).astype(x.dtype, copy=False)


def _bits(x: Array) -> Array:
    return x.astype(np.float64, copy=False).view(np.int64)


def _in_last_place(rng: np.random.Generator, value: Value, x: Array) -> Array:
    """Engines may also round each term of a sum of half floats, which moving the terms stands for."""
    if not is_half(x.dtype) or (value.node and value.node.op.traits.moves):
        return x
    wide, last_place = x.astype(np.float32), 2.0**-10 if x.dtype == np.float16 else 2.0**-7
    return np.where(wide == np.rint(wide), wide, wide * (1 + last_place * rng.uniform(-1, 1, x.shape))).astype(x.dtype)


def _by_a_level(rng: np.random.Generator, value: Value, x: Array) -> Array:
    """A few of the quantised numbers that are not clipped, and at least one, move to the next level."""
    node = value.node
    if not (node and _gives_levels(node) and value is node.outputs[0]) or node.operands[0].is_constant:
        return x
    wide = x.astype(np.float64).ravel()
    level = 1 if dtypes.kind(x.dtype) in dtypes.INTEGER else np.diff(np.unique(wide)).min(initial=np.ptp(wide))
    free = np.flatnonzero(wide > wide.min()) if np.ptp(wide) else np.arange(wide.size)
    chosen = rng.choice(free, min(len(free), max(1, int(_TIPPED * wide.size))), replace=False)
    wide[chosen] += level * rng.choice([-1, 1], len(chosen))
    return np.clip(wide, *dtypes.bounds(x.dtype)).astype(x.dtype).reshape(x.shape)
