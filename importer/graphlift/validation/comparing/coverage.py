"""How much the samples have shown of a model. An output that never changes would agree with a broken model too."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from graphlift import ir, ops
from graphlift.api.graph import Graph, cut_of
from graphlift.ir import Array, dtypes
from graphlift.validation.comparing.branches import Branches
from graphlift.validation.comparing.comparison import Tolerance, compare, default_rtol

_EXACT = Tolerance(0.0)


class Coverage:
    """Feeds and results go by the reference's names."""

    def __init__(self, graph: Graph, fixed: set[str]) -> None:
        """The outputs in `fixed` do not depend on the numbers that are fed, so one comparison settles each."""
        self.branches = Branches(graph)
        self._fixed = fixed
        self._outputs: dict[str, _Seen] = {}
        self._first_feeds: Mapping[str, Any] | None = None
        self._has_other_feeds = False

    def add(self, feeds: Mapping[str, Any], results: Mapping[str, Any]) -> None:
        if self._first_feeds is None:
            self._first_feeds = feeds
        elif not self._has_other_feeds:
            self._has_other_feeds = not compare(list(feeds.values()), list(self._first_feeds.values()), _EXACT).passes
        for name in results.keys() - self._fixed:
            self._outputs.setdefault(name, _Seen()).add(results[name])
        self.branches.add(feeds)

    @property
    def is_complete(self) -> bool:
        return not (self.flaws() or self.branches.untaken())

    def would_grow(self, feeds: Mapping[str, Any], results: Mapping[str, Any]) -> bool:
        """Whether a further sample would show something that the others have not."""
        is_news = any(self._outputs[name].is_news(results[name]) for name in self.flaws())
        return is_news or self.branches.would_grow(feeds)

    def flaws(self) -> dict[str, str]:
        """For each output whose match would prove nothing, why."""
        return {name: flaw for name, seen in self._outputs.items() if (flaw := self._flaw(seen))}

    def saturated(self) -> list[str]:
        return [name for name, seen in self._outputs.items() if seen.is_saturated and not self._flaw(seen)]

    def _flaw(self, seen: _Seen) -> str:
        if seen.first is None:
            return "is NaN or infinite on every sample" if seen.has_elements else "is empty on every sample"
        if self._has_other_feeds:
            return "" if seen.varies else "is the same on every sample"
        # A single sample can only show that different numbers in the feeds give different results.
        is_telling = not all(_is_uniform(_elements(feed)) for feed in (self._first_feeds or {}).values())
        return "is one value throughout" if is_telling and seen.first.size > 1 and _is_uniform(seen.first) else ""


class _Seen:
    """One output, over the samples so far."""

    def __init__(self) -> None:
        self.first: Array | None = None  # of the results that hold a finite number
        self.has_elements = self.varies = False
        self.is_saturated = True

    def add(self, result: Any) -> None:
        if self.varies and not self.is_saturated:
            return
        elements = _elements(result)
        self.varies |= self.first is not None and self.is_news(result)
        self.has_elements |= bool(elements.size)
        if _is_usable(elements):
            self.first = elements if self.first is None else self.first
            self.is_saturated &= _is_saturated(elements)

    def is_news(self, result: Any) -> bool:
        if not _is_usable(elements := _elements(result)):
            return False
        return self.first is None or not _are_alike(elements, self.first)


def _elements(result: Any) -> Array:
    """A tensor as it is, and the tensors in a list, a map or an optional end to end."""
    if isinstance(result, np.ndarray):
        return dtypes.as_array(result)
    return np.concatenate([np.ravel(x) for x in _leaves(result)] or [np.empty(0)])


def _leaves(result: Any) -> Iterator[Array]:
    if isinstance(result, Mapping | list | tuple):
        for item in result.values() if isinstance(result, Mapping) else result:
            yield from _leaves(item)
    elif result is not None:
        yield dtypes.as_array(result)


def _is_usable(array: Array) -> bool:
    return bool(array.size) and (dtypes.kind(array.dtype) not in dtypes.INEXACT or bool(np.isfinite(array).any()))


def _agree(a: Array, b: Array) -> bool:
    """Within a tenth of the usual tolerance, which leaves nothing for a comparison to see."""
    return compare(a, b, Tolerance(default_rtol(b.dtype) / 10)).passes


def _is_uniform(array: Array) -> bool:
    return not array.size or _agree(array, np.broadcast_to(array.reshape(-1)[:1].reshape(()), array.shape))


def _are_alike(a: Array, b: Array) -> bool:
    """Whether the two are equal, or the larger only repeats the smaller."""
    if a.ndim != b.ndim:
        a, b = a.ravel(), b.ravel()
    shape = list(map(max, a.shape, b.shape))
    if math.prod(shape) > 16 * max(a.size, b.size):  # each is long where the other is short
        return _is_uniform(np.concatenate([a.ravel(), b.ravel()]))
    return _agree(_repeated(a, shape), _repeated(b, shape))


def _repeated(array: Array, shape: Sequence[int]) -> Array:
    for axis, length in enumerate(shape):
        if length != array.shape[axis]:
            array = array.take(np.arange(length) % array.shape[axis], axis)
    return array


def _is_saturated(array: Array) -> bool:
    if array.dtype.kind != "f":
        return False
    magnitudes = np.abs(array)
    return bool(np.allclose(magnitudes, magnitudes > 0.5, rtol=0, atol=1e-6))


def fixed_outputs(graph: Graph) -> set[str]:
    """The outputs that depend on no input, or only on an input's shape."""
    if not isinstance(imported := cut_of(graph).attempt, ir.Graph):
        return set() if graph.inputs else set(graph.outputs)
    fed = set(imported.inputs.values())
    for node in imported.nodes:
        is_of_known_shape = node.op is ops.shape and (not node.operands[0].node or node.operands[0].type.is_static)
        if not (fed.isdisjoint(node.operands) or is_of_known_shape):
            fed.update(value for value in node.outputs if value.static is None)
    return {name for name, value in imported.outputs.items() if value not in fed}
