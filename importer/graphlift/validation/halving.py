"""Choosing, from runs on samples, the nodes that must stay in float32 when a model goes to float16."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from graphlift import ir
from graphlift.api.editing import edited
from graphlift.api.graph import Graph, cut_for_feeds, cut_of
from graphlift.errors import GraphliftError
from graphlift.ir import Array, Node, Value
from graphlift.ops.core.evaluation import evaluate
from graphlift.passes import fold, fragile_values, fuse, stepping_inputs
from graphlift.passes.half_precision import FLOAT16, data_positions, has_half_form, in_float16
from graphlift.validation.comparing.comparison import Tolerance, compare
from graphlift.validation.engines.observing import observed_run

_LARGEST = 65504 / 4  # float16's limit, with room for data that the samples did not show
_DEMANDS = (30, 45, 60)  # decibels that a node must keep on its own, raised in turn until the outputs are clean
_SPARE = 20  # decibels above the user's floor that the outputs should keep
_GAIN = 3  # decibels, short of which it is not worth keeping more nodes
_TRIAL_SAMPLES = 4


class Halved(NamedTuple):
    graph: Graph
    kept: dict[str, str]  # why each node stays in float32
    snr: float  # of the worst output, where every half result is rounded as a processor with float16 would


class _Strain(NamedTuple):
    """What float16 does to one node, at its worst over the samples. The ratios are in decibels."""

    largest: float = 0.0  # among its data and results
    stored: float = math.inf  # the signal-to-noise ratio of its results, once they are rounded
    computed: float = math.inf  # the same, where they are computed from rounded data too


class _Trial(NamedTuple):
    """A run in float32."""

    inputs: Sequence[Any]
    draws: list[Any]  # the results of its random nodes, in running order
    outputs: list[Any]


def halved(graph: Graph, samples: Iterable[Mapping[str, Any]], min_snr: float) -> Halved:
    fused = fuse(fold(cut_of(graph).graph, for_file=True))  # weights are rounded once, after all is folded into them
    strains = {node: _Strain() for node in fused.nodes if has_half_form(node)}
    trials: list[_Trial] = []
    for feeds in samples:
        trial = _measure(fused, cut_for_feeds(graph, feeds)[1], strains)
        if len(trials) < _TRIAL_SAMPLES:
            trials.append(trial)
    attempts = []
    for demand in _DEMANDS:
        kept = dict(_to_keep(fused, strains, demand))
        half = in_float16(fused, kept)
        attempts.append((min(_worst_snr(half, trial) for trial in trials), half, kept))
        if attempts[-1][0] >= min_snr + _SPARE:
            break
    best = max(snr for snr, _, _ in attempts)
    snr, half, kept = next(attempt for attempt in attempts if attempt[0] >= min(best - _GAIN, min_snr + _SPARE))
    reasons = {str(node): reason for node, reason in reversed(kept.items()) if not node.op.traits.moves}
    return Halved(edited(cut_of(graph), half), dict(reversed(reasons.items())), snr)


def _measure(graph: ir.Graph, arrays: Sequence[Any], strains: dict[Node, _Strain]) -> _Trial:
    """Run `graph`, and update `strains`."""
    alive = WeakValueDictionary[Value, Array]()  # what the run itself still holds
    fed, draws = dict(zip(graph.inputs.values(), arrays)), list[Any]()

    def observe(value: Value, result: Any) -> Any:
        if isinstance(result, GraphliftError):
            raise result
        if isinstance(result, np.ndarray):
            alive[value] = result
        if _is_drawn(value):
            draws.append(result)
        if (node := value.node) and node in strains:
            inputs = [x if x is None else alive.get(x, fed.get(x, x.static)) for x in node.inputs]
            old, new = strains[node], _strain(node, inputs, node.outputs.index(value), result)
            strains[node] = _Strain(max(old.largest, new.largest), *map(min, old[1:], new[1:]))
        return result

    return _Trial(arrays, draws, observed_run(graph, arrays, observe))


def _is_drawn(value: Value) -> bool:
    return bool(value.node and value.node.is_random and not value.node.subgraphs)


def _strain(node: Node, inputs: list[Any], position: int, result: Array) -> _Strain:
    data = {i: inputs[i] for i in data_positions(node)}
    largest = max(float(np.abs(x).max(initial=0, where=np.isfinite(x))) for x in (*data.values(), result))
    rounded = {i: _rounded(x) for i, x in data.items()}
    stored = _snr(_rounded(result), result)
    try:
        got = evaluate(node, [rounded.get(i, x) for i, x in enumerate(inputs)])[position]
    except GraphliftError:
        return _Strain(largest, stored, -math.inf)
    return _Strain(largest, stored, _snr(_rounded(got), result))


def _to_keep(graph: ir.Graph, strains: Mapping[Node, _Strain], demand: float) -> Iterator[tuple[Node, str]]:
    fragile = fragile_values(graph)
    for node, strain in strains.items():
        if strain.largest > _LARGEST:
            yield node, f"its numbers reach {strain.largest:.3g}"
        elif strain.stored < demand:
            yield node, "its results are too small"
        elif strain.computed < demand:
            yield from ((before, "the next node needs its precision") for before in _makers(node) if before in strains)
            yield node, f"it would keep only {strain.computed:.0f} dB"
        elif stepping_inputs(node) or (not fragile.isdisjoint(node.outputs) and not node.op.traits.products):
            yield node, "a step, such as a comparison or a cast to integers, depends on it"


def _makers(node: Node) -> Iterator[Node]:
    """The nodes that compute its data, and those that only move it on the way."""
    pending, seen = [node], set[Node]()
    while pending:
        reader = pending.pop()
        for maker in filter(None, (x.node for i in data_positions(reader) if (x := reader.inputs[i]) is not None)):
            if maker not in seen:
                seen.add(maker)
                pending += [maker] * maker.op.traits.moves
                yield maker


def _rounded(array: Array) -> Array:
    return np.asarray(array).astype(FLOAT16).astype(np.float32)


def _snr(got: Any, want: Any) -> float:
    return compare(got, want, Tolerance(math.inf)).snr


def _worst_snr(half: ir.Graph, trial: _Trial) -> float:
    """Of the outputs of `half`, which gets the trial's inputs and, where they fit, its random draws."""
    draws = iter(trial.draws)

    def observe(value: Value, result: Any) -> Any:
        if not _is_drawn(value):
            return result
        drawn = next(draws, result)
        fits = isinstance(result, np.ndarray) and np.shape(drawn) == result.shape
        return drawn.astype(result.dtype, copy=False) if fits else result

    results = observed_run(half, trial.inputs, observe)
    floats = [(got, want) for got, want in zip(results, trial.outputs) if getattr(want, "dtype", None) == np.float32]
    return min((_snr(*pair) for pair in floats), default=math.inf)
