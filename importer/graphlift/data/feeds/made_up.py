"""Seeded samples that suit a graph. Sizes are tried in turn, until the graph runs on them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from graphlift import ir, ops
from graphlift.api.graph import Graph, cut_of
from graphlift.data.feeds.input_roles import InputRoles, roles_of
from graphlift.data.feeds.made_up_values import DECODER_MASK, RANGES, Recipe, feed_for, shape_for
from graphlift.data.feeds.samples import Sample
from graphlift.errors import GraphliftError, InputError, LimitError, OpError, RunError
from graphlift.ir import coming_from, dtypes
from graphlift.passes import rewrite, stepping_inputs
from graphlift.runtime import plainly

_LENGTHS = (16, 32, 64, 128, 224, 512, 8, 4, 3, 2, 1, 1024, 16000)
_LONGER = (128, 1024, 16000)  # lengths to try for a model whose first results are empty
_RANKS = (2, 4, 3, 1, 0, 5)
_MOST_ELEMENTS = 1 << 21  # in a tensor whose size was open
_BLOWN_UP = 1e4  # results this many times larger than usual mean that the inputs are outside the model's intended range
_MOST_TRIES = 150
_FEW_WEIGHTS = 4096  # in a model that is quick to run on a large batch
_LARGE_BATCH = 1 << 15  # elements


class NoSamplesError(InputError):
    """No made-up inputs suit the model."""


class Trial(NamedTuple):
    """Feeds on which the graph runs, and its results."""

    recipe: Recipe
    feeds: dict[str, Any]
    results: dict[str, Any]

    @property
    def magnitude(self) -> float:
        floats = [x for x in self.results.values() if isinstance(x, np.ndarray) and x.dtype.kind == "f" and x.size]
        return max((float(np.abs(x).max()) if np.isfinite(x).all() else math.inf for x in floats), default=0)

    @property
    def empty_results(self) -> int:
        return sum(isinstance(x, np.ndarray) and not x.size for x in self.results.values())


class SampleMaker:
    """Raises NoSamplesError where the graph runs on none of the sizes that it tries."""

    def __init__(self, graph: Graph, seed: int = 0) -> None:
        self._graph, self._rng = graph, np.random.default_rng(seed)
        self._imported = attempt if isinstance(attempt := cut_of(graph).attempt, ir.Graph) else None
        self._roles = roles_of(self._imported) if self._imported else {name: InputRoles() for name in graph.inputs}
        self._pasts = (False, True) if any(map(DECODER_MASK.search, graph.inputs)) else (False,)
        self._failure: GraphliftError | None = None  # the first
        self._numbers = itertools.count(1)
        self._first = self._tamed(self._lengthened(self._first_that_runs()))

    def usual(self, with_whole_numbers: bool = True) -> list[Sample]:
        """A plain sample, one of other sizes with flags on, and one of whole numbers, as far as the graph allows."""
        plain = self._first.recipe
        varied = plain._replace(is_plain=False)
        second = self._any_of([_resized(varied, 2, plain.length * 2), varied._replace(batch=2), varied])
        whole = self._whole_numbers() if with_whole_numbers else None
        return [self.sample(trial) for trial in (self._first, second, whole) if trial]

    def alike(self, count: int) -> list[dict[str, Any]]:
        """Feeds of the first sample's sizes and range, each with other numbers."""
        others = (self._try(self._first.recipe) or self._first for _ in range(count - 1))
        return [trial.feeds for trial in (self._first, *others)]

    def further(self) -> Iterator[Trial]:
        """Other ranges and sizes, for a graph that the usual samples show too little of."""
        first = self._first.recipe
        recipes = [first._replace(floats=name, integers=name) for name in RANGES]
        recipes += [first._replace(batch=8), *(_resized(first, first.batch, length) for length in (2, *_LONGER))]
        if all(value.type.is_static for value in self._graph.inputs.values()):
            del recipes[len(RANGES) + 1 :]
        return filter(None, map(self._try, recipes))

    def sample(self, trial: Trial) -> Sample:
        numbers = f" ({trial.recipe.floats})" if trial.recipe.floats != self._first.recipe.floats else ""
        return Sample(f"seeded sample {next(self._numbers)}{numbers}", trial.feeds)

    def _first_that_runs(self) -> Trial:
        tried = set()
        for recipe in self._with_pasts(_sizes_to_try(self._roles)):
            shapes = tuple(shape_for(name, value.type, recipe) for name, value in self._graph.inputs.items())
            if shapes not in tried and self._is_small(recipe):
                tried.add(shapes)
                if trial := self._try(recipe):
                    return trial
            if len(tried) > _MOST_TRIES:
                break
        # A model may also assert a range.
        first = next(_sizes_to_try(self._roles))
        if trial := self._any_of(first._replace(floats=name, integers=name) for name in RANGES):
            return trial
        cause = f" ({self._failure.node or 'at first'}: {self._failure.cause})" if self._failure else ""
        raise NoSamplesError(f"no made-up inputs were found that the model runs on{cause}; give --data or --shape")

    def _lengthened(self, trial: Trial) -> Trial:
        """Try longer inputs if a result is empty, which proves nothing. Often the data was shorter than a frame."""
        if not trial.empty_results or all(value.type.is_static for value in self._graph.inputs.values()):
            return trial
        longer = (self._try(_resized(trial.recipe, trial.recipe.batch, length)) for length in _LONGER)
        return next((other for other in longer if other and other.empty_results < trial.empty_results), trial)

    def _tamed(self, trial: Trial) -> Trial:
        if trial.magnitude <= _BLOWN_UP:
            return trial
        milder = self._try(trial.recipe._replace(floats="fractions"))
        return milder if milder and milder.magnitude < trial.magnitude / _BLOWN_UP else trial

    def _whole_numbers(self) -> Trial | None:
        """A trial on whole numbers.

        Arithmetic on them is exact, so results land exactly on the boundaries where a rounding fault changes the
        answer.
        """
        if not any(dtypes.kind(value.dtype) == "f" for value in self._graph.inputs.values()):
            return None
        nodes = list(self._imported.walk()) if self._imported else []
        makes_pixels = any(node.op is ops.cast and node.outputs[0].dtype == np.uint8 for node in nodes)
        is_pixels = makes_pixels or any(roles.is_pixels for roles in self._roles.values())
        ranges = [*["whole pixels"] * is_pixels, "whole numbers", "whole numbers from 1", "zeros and ones"]
        first, batches = self._first.recipe, [self._first.recipe.batch]
        weights = sum(x.type.size or 0 for node in nodes for x in node.operands if x.is_constant)
        # Few results land exactly on a boundary, so a large batch is needed.
        if weights <= _FEW_WEIGHTS and any(map(stepping_inputs, nodes)):
            elements = sum(np.size(feed) for feed in self._first.feeds.values() if isinstance(feed, np.ndarray))
            batches.insert(0, first.batch * max(1, min(1024, _LARGE_BATCH // max(elements, 1))))
        for floats in ranges:
            trial = self._any_of(first._replace(floats=floats, batch=batch) for batch in batches)
            if trial and trial.magnitude <= _BLOWN_UP * max(self._first.magnitude, 1):
                return trial
        return None

    def _with_pasts(self, recipes: Iterable[Recipe]) -> Iterator[Recipe]:
        return (recipe._replace(has_past=has_past) for recipe in recipes for has_past in self._pasts)

    def _any_of(self, recipes: Iterable[Recipe]) -> Trial | None:
        return next(filter(None, map(self._try, self._with_pasts(recipes))), None)

    def _is_small(self, recipe: Recipe) -> bool:
        types = {name: value.type for name, value in self._graph.inputs.items() if not value.type.is_static}
        return all(math.prod(shape_for(name, type, recipe)) <= _MOST_ELEMENTS for name, type in types.items())

    def _try(self, recipe: Recipe) -> Trial | None:
        if not self._is_small(recipe):
            return None
        inputs = self._graph.inputs.items()
        feeds = {name: feed_for(name, value.type, self._roles[name], recipe, self._rng) for name, value in inputs}
        try:
            if self._imported:
                _check_windows(self._imported, feeds)
            with plainly():  # a few trials are not worth compiling for
                return Trial(recipe, feeds, self._graph.run(feeds))
        except (OpError, RunError, InputError, LimitError) as error:
            self._failure = self._failure or error
            return None


def seeded_samples(graph: Graph, seed: int = 0) -> list[Sample]:
    """Two samples, of different sizes where the graph allows that."""
    return SampleMaker(graph, seed).usual(with_whole_numbers=False)


def _resized(recipe: Recipe, batch: int, length: int) -> Recipe:
    """The recipe with another batch size and length. A width that was taken from the weights is kept."""
    return recipe._replace(batch=batch, length=length, width=length if recipe.width == recipe.length else recipe.width)


def _check_windows(graph: ir.Graph, feeds: Mapping[str, Any]) -> None:
    """Reject data that is shorter than a window.

    It gives an empty result, which proves nothing and which other engines refuse.
    """
    types = {n: x.type.with_shape(feeds[n].shape) for n, x in graph.inputs.items() if not x.type.nest}
    if all(graph.inputs[name].type == type for name, type in types.items()):
        return
    for node in rewrite(graph, types=types).nodes:
        if "strides" in node.attrs and node.outputs[0].type.size == 0 and node.operands[0].type.size:
            with coming_from(node.origin):
                raise OpError(f"{node.operands[0].type} is too small for its window")


def _sizes_to_try(roles: Mapping[str, InputRoles]) -> Iterator[Recipe]:
    widths = list(dict.fromkeys(size for found in roles.values() for size in found.sizes))[:4]
    for length, rank in itertools.product(_LENGTHS, _RANKS):
        yield from (Recipe(1, length, width, rank) for width in (length, *widths))
        # Some models need a batch of two, so try that before any larger sizes.
        if (length, rank) == (_LENGTHS[0], _RANKS[-1]):
            yield Recipe(2, length, length, _RANKS[0])
    yield from (Recipe(size, size, size, rank) for size in (*widths, 2, 3, 4) for rank in _RANKS)
