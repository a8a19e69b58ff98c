"""Seeded feeds that suit a graph. Sizes are tried in turn, until the graph runs on them."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from graphlift import ir
from graphlift.api.graph import Graph, cut_of
from graphlift.data.feeds.input_roles import InputRoles, uses_of
from graphlift.data.feeds.samples import Sample
from graphlift.errors import InputError, LimitError, NotStaticError, OpError, RunError
from graphlift.ir import Array, Type, coming_from, dtypes
from graphlift.passes import rewrite

_LENGTHS = (16, 32, 64, 128, 224, 512, 8, 4, 3, 2, 1, 1024, 16000)
_RANKS = (2, 4, 3, 1, 0, 5)
_MOST_ELEMENTS = 1 << 21  # in a tensor whose size was open
_BLOWN_UP = 1e4  # results this many times larger than other inputs give are outside what a model was made for
_MOST_TRIES = 150
_WORDS = (b"the", b"quick brown", b"Fox", b"jumps over", b"42", b"lazy dog")

_SCALAR_NAME = re.compile(r"keep_?prob|drop_?out|learning_(phase|rate)|training", re.IGNORECASE)
_DECODER_MASK = re.compile(r"^(?!encoder).*mask", re.IGNORECASE)


class NoSamplesError(InputError):
    """No made-up inputs suit the model."""


class Sizes(NamedTuple):
    """What open dimensions become: the first is the batch, the last is `width`, and any others are `length`."""

    batch: int
    length: int
    width: int
    rank: int  # where that is open too
    is_mild: bool = False  # whether floats stay between 0 and 1, which suits a logarithm or a root too
    has_past: bool = False  # whether a mask covers the cached steps of a decoder as well as the new ones


def seeded_samples(graph: Graph, seed: int = 0) -> list[Sample]:
    """Two samples, of different sizes where the graph allows that."""
    imported = cut_of(graph).attempt
    uses = {name: InputRoles() for name in graph.inputs} if isinstance(imported, NotStaticError) else uses_of(imported)
    rng, tried, failures = np.random.default_rng(seed), set(), []

    def attempt(sizes: Sizes, is_first: bool) -> tuple[dict[str, Any], float] | None:
        """Feeds on which the graph runs, and the magnitude of its results."""
        feeds = {n: _feed(n, value.type, uses[n], sizes, is_first, rng) for n, value in graph.inputs.items()}
        try:
            if not isinstance(imported, NotStaticError):
                _check_windows(imported, feeds)
            results = graph.run(feeds).values()
        except (OpError, RunError, InputError, LimitError) as error:
            failures.append(error)
            return None
        floats = [x for x in results if isinstance(x, np.ndarray) and x.dtype.kind == "f" and x.size]
        return feeds, max((float(np.abs(x).max()) if np.isfinite(x).all() else math.inf for x in floats), default=0)

    pasts = (False, True) if any(map(_DECODER_MASK.search, graph.inputs)) else (False,)
    for sizes in (choice._replace(has_past=has_past) for choice in _choices(uses) for has_past in pasts):
        shapes = tuple(_shape(name, value.type, sizes) for name, value in graph.inputs.items())
        is_open = [not value.type.is_static for value in graph.inputs.values()]
        if shapes in tried or any(math.prod(shape) > _MOST_ELEMENTS for shape in itertools.compress(shapes, is_open)):
            continue
        tried.add(shapes)
        if (first := attempt(sizes, True)) or len(tried) > _MOST_TRIES:
            break
    if not first:
        failure = failures[0] if failures else None
        cause = f" ({failure.node or 'at first'}: {failure.cause})" if failure else ""
        raise NoSamplesError(f"no made-up inputs were found that the model runs on{cause}; give --data or --shape")
    if first[1] > _BLOWN_UP:
        milder = attempt(sizes._replace(is_mild=True), True)
        if milder and milder[1] < first[1] / _BLOWN_UP:
            first, sizes = milder, sizes._replace(is_mild=True)
    wider = sizes.width * 2 if sizes.width == sizes.length else sizes.width
    others = sizes._replace(batch=2, length=sizes.length * 2, width=wider), sizes._replace(batch=2), sizes
    with_pasts = (other._replace(has_past=has_past) for other in others for has_past in pasts)
    second = next(filter(None, (attempt(other, False) for other in with_pasts)), None)
    return [Sample(f"seeded sample {i + 1}", {**found[0]}) for i, found in enumerate(filter(None, [first, second]))]


def _check_windows(graph: ir.Graph, feeds: Mapping[str, Any]) -> None:
    """Data that is shorter than a window gives an empty result, which shows nothing and which other engines refuse."""
    types = {n: x.type.with_shape(feeds[n].shape) for n, x in graph.inputs.items() if not x.type.nest}
    if all(graph.inputs[name].type == type for name, type in types.items()):
        return
    for node in rewrite(graph, types=types).nodes:
        if "strides" in node.attrs and node.outputs[0].type.size == 0 and node.operands[0].type.size:
            with coming_from(node.origin):
                raise OpError(f"{node.operands[0].type} is too small for its window")


def _choices(uses: Mapping[str, InputRoles]) -> Iterator[Sizes]:
    widths = list(dict.fromkeys(size for found in uses.values() for size in found.sizes))[:4]
    for length, rank in itertools.product(_LENGTHS, _RANKS):
        yield from (Sizes(1, length, width, rank) for width in (length, *widths))
        if (length, rank) == (_LENGTHS[0], _RANKS[-1]):  # what needs a second row is found before the sizes grow
            yield Sizes(2, length, length, _RANKS[0])
    yield from (Sizes(size, size, size, rank) for size in (*widths, 2, 3, 4) for rank in _RANKS)


def _shape(name: str, type: Type, sizes: Sizes) -> tuple[int, ...]:
    dims = type.shape
    if dims is None:
        dims = () if type.dtype == dtypes.BOOL or _SCALAR_NAME.search(name) else (None,) * sizes.rank
    past = sizes.length if sizes.has_past and _DECODER_MASK.search(name) else 0
    open_sizes = [sizes.batch, *[sizes.length] * (len(dims) - 2), past + sizes.width]
    named = [sizes.batch if "batch" in str(dim).lower() else size for dim, size in zip(dims, open_sizes)]
    return tuple(dim if isinstance(dim, int) else size for dim, size in zip(dims, named))


def _feed(name: str, type: Type, uses: InputRoles, sizes: Sizes, is_first: bool, rng: np.random.Generator) -> Any:
    if not type.nest:
        return _values(name.lower(), type.with_shape(_shape(name, type, sizes)), uses, sizes, is_first, rng)
    element = type.element if type.nest[0] in ("list", "optional") else replace(type.element, shape=())
    items = [_feed(name, element, uses, sizes, is_first, rng) for _ in range(2)]
    keys = range(2) if type.nest[0] == "map" else _WORDS
    return items[0] if type.nest[0] == "optional" else items if type.nest[0] == "list" else dict(zip(keys, items))


def _values(name: str, type: Type, uses: InputRoles, sizes: Sizes, is_first: bool, rng: np.random.Generator) -> Array:
    """The first sample is the plainest: flags off, nothing masked."""
    shape: Any = type.shape
    kind = dtypes.kind(type.dtype)
    values: Any
    if kind == "s":
        values = rng.choice(np.array([x for x in uses.values if isinstance(x, bytes)] or _WORDS, object), shape)
    elif "keep_prob" in name or "keepprob" in name:
        values = np.ones(shape)
    elif _SCALAR_NAME.search(name) and not shape:
        values = np.zeros(shape)
    elif "mask" in name and shape:
        values = np.broadcast_to(np.arange(shape[-1]) < (shape[-1] if is_first else (3 * shape[-1] + 3) // 4), shape)
    elif kind == "b":
        values = rng.random(shape) < 0.5 if math.prod(shape) > 1 else np.full(shape, not is_first)
    elif uses.rows:
        values = rng.integers(0, min(uses.rows, dtypes.bounds(type.dtype)[1]), shape)
    elif kind in "iu":
        values = _integers(name, type, uses, sizes, rng)
    elif uses.is_pixels and not sizes.is_mild:
        values = rng.uniform(0, 255, shape)
    else:
        values = rng.uniform(0.1, 0.9, shape) if sizes.is_mild else rng.standard_normal(shape)
        values = values + 1j * rng.standard_normal(shape) if kind == "c" else values
    return np.asarray(values, object if kind == "s" else None).astype(type.dtype)


def _integers(name: str, type: Type, uses: InputRoles, sizes: Sizes, rng: np.random.Generator) -> Any:
    shape: Any = type.shape
    if choices := [x for x in uses.values if isinstance(x, int) and x]:
        return rng.choice(choices, shape)
    if "len" in name and len(shape) < 2:
        return np.full(shape, sizes.length)
    low, high = dtypes.bounds(type.dtype)
    return rng.integers(low, high, shape, endpoint=True) if type.dtype.itemsize == 1 else rng.integers(1, 4, shape)
