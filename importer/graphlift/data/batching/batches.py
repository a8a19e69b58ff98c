"""Cutting samples into batches of items, where that does not change the results."""

from __future__ import annotations

import math
import mmap
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from graphlift.api.feeds import as_feed
from graphlift.api.graph import Graph, cut_of
from graphlift.data.feeds.samples import Sample
from graphlift.errors import GraphliftError, InputError, without_file
from graphlift.ir import Array, Type, Value, dtypes

if TYPE_CHECKING:
    from graphlift.data.batching.independence import Verdict

_LARGE = 1 << 20  # feeds of fewer bytes than this are split only on request
_TENSOR = 8 << 20  # bytes that the widest tensor of a batch should have
_NOTABLE = 256 << 20  # if a tensor has this many bytes and the items cannot be split, the user is warned
_SMALL = 1024  # the values of a shared feed are taken into account if it has at most this many elements
_TASKS = 16  # on a cluster, a sample is split into at least this many batches


@dataclass(frozen=True)
class Batch(Sample):
    """A sample, or some of its items. A short last batch starts early instead, so that all have the same size."""

    rows: range | None = None  # the items whose results it supplies; they are the last ones in its feeds
    size: int = 0
    total: int = 0  # items in the whole sample

    @property
    def is_last(self) -> bool:
        return self.rows is None or self.rows.stop == self.total

    @property
    def share(self) -> float:
        return 1 if self.rows is None else len(self.rows) / self.total

    def own_rows(self, results: Mapping[str, Any]) -> dict[str, Any]:
        """The results without those of the items that an earlier batch has already supplied."""
        if self.rows is None:
            return dict(results)
        for name, result in results.items():
            if (length := _length(result)) != self.size:
                raise InputError(
                    f"the first axis of the output {name!r} does not follow the items: a batch of {self.size} gives "
                    f"{length or 'none'}; leave it out with --outputs, or keep each batch as a file in a folder"
                )
        return {name: result[self.size - len(self.rows) :] for name, result in results.items()}


class Splitter:
    """Splits samples whose feeds have the graph's own names. Without a `size`, only if large and safe to split."""

    def __init__(self, graph: Graph, size: int | None, for_cluster: bool = False) -> None:
        if size is not None and (not isinstance(size, int | np.integer) or size < 1):
            raise InputError(f"the batch size must be a whole number from 1, not {size!r}")
        self._graph, self._size, self._for_cluster = graph, size, for_cluster
        self._verdicts: dict[Any, Verdict] = {}

    def batches(self, sample: Sample) -> Iterator[Batch]:
        names, total = self._row_feeds(sample)
        size = total and (self._asked_size if self._size else self._found_size)(sample, names, total)
        if size == total:
            return iter([Batch(sample.label, sample.feeds, sample.expected, sample.name)])
        for name, result in sample.expected.items():
            if (length := _length(result)) != total:
                raise InputError(f"the expected {name!r} has {length or 'no'} items, but the feeds have {total}")
        parts = (range(total)[start : start + size] for start in range(0, total, size))
        return (replace(_batch(sample, names, rows.stop - size, rows.stop), rows=rows, total=total) for rows in parts)

    def _row_feeds(self, sample: Sample) -> tuple[list[str], int]:
        """The names of the feeds that are as long as the largest one, and that length.

        A feed whose length the model fixes is left out, because its first axis does not count items.
        """
        arrays = {}
        for name, value in self._graph.inputs.items():
            feed, dims = sample.feeds[name], value.shape
            if dims != () and not value.type.nest and _length(feed) not in (0, None, dims and dims[0]):
                arrays[name] = feed
        sizes = {name: _nbytes(feed) for name, feed in arrays.items()}
        total = len(arrays[max(sizes, key=sizes.__getitem__)]) if arrays else 0
        return [name for name, feed in arrays.items() if len(feed) == total], total

    def _fixed_size(self, names: list[str]) -> int | None:
        firsts = ((self._graph.inputs[name].shape or [None])[0] for name in names)
        return next((first for first in firsts if isinstance(first, int)), None)

    def _asked_size(self, sample: Sample, names: list[str], total: int) -> int:
        size, fixed = min(self._size or total, total), self._fixed_size(names)
        if fixed and fixed != self._size:
            raise InputError(f"the model takes {fixed} items at a time, so the batch size must be {fixed}")
        # A model with a fixed batch size cannot take all the items at once, so running batch by batch defines its
        # result.
        if size == total or (fixed and total % size == 0):
            return size
        if doubt := self._verdict(sample, names, size, total).doubt:
            refusal = f"the items cannot be split into batches: {doubt.reason}"
            if fixed:
                refusal += f"; {total} items leave the last batch of {size} short"
            if doubt.is_certain or not self._passes_trial(sample, names, size, total, bool(fixed), refusal):
                raise InputError(refusal + ("" if doubt.is_certain else "; in a trial, results changed with the batch"))
            warnings.warn(f"{doubt.reason}; they are split as asked, since a trial showed no change", stacklevel=1)
        return size

    def _found_size(self, sample: Sample, names: list[str], total: int) -> int:
        feed_bytes = sum(_nbytes(sample.feeds[name]) for name in names)
        is_shared_out = self._for_cluster and sample.name is None
        if (fixed := self._fixed_size(names)) and total > fixed and self._fits_by_row(sample, names):
            raise InputError(
                f"the input {names[0]!r} takes {self._graph.inputs[names[0]].type}, but its feed has {total} items; "
                f"--batch-size {fixed} runs them in batches"
            )
        if total < 3 or fixed is not None or not (feed_bytes >= _LARGE or is_shared_out):
            return total
        row_bytes = max(self._verdict(sample, names, 2, total).row_bytes, feed_bytes // total, 1)
        size = max(2, min(_TENSOR // row_bytes, math.ceil(total / _TASKS) if is_shared_out else total))
        if size < total and (doubt := self._verdict(sample, names, size, total).doubt):
            if is_shared_out or row_bytes * total >= _NOTABLE:
                warnings.warn(f"all {total:,} items are run at once, because {doubt.reason}", stacklevel=1)
            return total
        return size

    def _fits_by_row(self, sample: Sample, names: list[str]) -> bool:
        shapes = [(self._graph.inputs[name].shape, getattr(sample.feeds[name], "shape", ())) for name in names]
        return all(declared is None or len(declared) == len(given) for declared, given in shapes)

    def _verdict(self, sample: Sample, names: list[str], size: int, total: int) -> Verdict:
        from graphlift.data.batching.independence import Doubt, Verdict, examine

        feeds = _batch(sample, names, 0, 1).feeds
        types = {name: value.type for name, value in self._graph.inputs.items()}
        types |= {name: types[name].with_shape((None, *dims[1:])) for name in names if (dims := types[name].shape)}
        arrays = {name: as_feed(name, feeds[name], type) for name, type in types.items()}
        rows = {name: Type(types[name].dtype, arrays[name].shape) for name in names}
        shared = {name: _known(array, types[name]) for name, array in arrays.items() if name not in names}
        described = [(x.type, None if x.static is None else repr(x.static.tolist())) for x in shared.values()]
        if (key := (size, total, *rows.items(), *described)) not in self._verdicts:
            shapes = {name: (None, *arrays[name].shape[1:]) for name in names}
            cut = cut_of(self._graph)
            if isinstance(cut.attempt, GraphliftError):
                cut = cut.specialized(shapes | {name: value.shape for name, value in shared.items()}, {})
            if isinstance(graph := cut.attempt, GraphliftError):
                self._verdicts[key] = Verdict(Doubt("the model is imported anew for each shape of its feeds"), 0)
            else:
                self._verdicts[key] = examine(graph, rows, shared, (size, total))
        return self._verdicts[key]

    def _passes_trial(
        self, sample: Sample, names: list[str], size: int, total: int, is_fixed: bool, refusal: str
    ) -> bool:
        """Whether some items give the same results in two batches, which differ in position and, if possible, size."""
        shift = min(total - size, max(1, size // 2))
        batches = (
            _batch(sample, names, 0, size if is_fixed else size + shift),
            _batch(sample, names, shift, size + shift),
        )
        try:
            first, second = (batch.own_rows(self._graph.run(batch.feeds)) for batch in batches)
        except GraphliftError as error:
            raise InputError(f"{refusal}; in a trial, {without_file(error)}") from None
        return all(_agree(first[name][shift:], second[name][: batches[0].size - shift]) for name in first)


def _known(data: Any, type: Type) -> Value:
    if type.nest:
        return Value(type)
    return Value.of(data) if data.size <= _SMALL else Value(Type(data.dtype, data.shape))


def _length(data: Any) -> int | None:
    return len(data) if isinstance(data, list | tuple) or getattr(data, "shape", None) else None


def _nbytes(feed: Any) -> int:
    """The size of a feed in bytes. Python's numbers count as eight bytes each."""
    count = 1
    while isinstance(feed, list | tuple) and feed:
        count, feed = count * len(feed), feed[0]
    return count * int(getattr(feed, "nbytes", 8))


def _agree(a: Any, b: Any) -> bool:
    """Whether two results are equal, apart from the rounding that another batch size may cause."""
    if isinstance(a, dict):
        return list(a) == list(b) and _agree(np.array(list(a.values()), "f4"), np.array(list(b.values()), "f4"))
    if not isinstance(a, np.ndarray):
        return a is b or (len(a) == len(b) and all(map(_agree, a, b)))
    if a.shape != b.shape or dtypes.kind(a.dtype) not in "fc":
        return np.array_equal(a, b)
    tolerance = {1: 0, 2: 1e-2, 4: 1e-4, 8: 1e-10}[dtypes.real_part(a.dtype).itemsize]
    a, b = (side.astype(dtypes.widened(side.dtype)) for side in (a, b))
    scale = np.abs(a[np.isfinite(a)]).max(initial=0)
    return np.allclose(a, b, tolerance, tolerance * scale / 10, equal_nan=True)


def _batch(sample: Sample, names: list[str], start: int, stop: int) -> Batch:
    rows = slice(start, stop)
    feeds = sample.feeds | {name: _read_rows(sample.feeds[name], rows) for name in names}
    expected = {name: _read_rows(result, rows) for name, result in sample.expected.items()}
    label = f"items {start} to {stop - 1} of {sample.label}"
    return Batch(label, feeds, expected, sample.name, range(start, stop), stop - start)


def _read_rows(data: Any, rows: slice) -> Any:
    """Pages of a mapped file count as the process's memory, so they are given back once the items are copied."""
    is_mapped = isinstance(data, np.memmap) and data.mode == "r" and isinstance(data.base, mmap.mmap)
    if not (is_mapped and hasattr(mmap, "MADV_DONTNEED")):
        return data[rows]
    if data.flags.c_contiguous:
        return _released(data[rows], data)
    # In Fortran order an item is spread over the whole file.
    columns = data.reshape(len(data), -1, order="F")
    step = max(1, _TENSOR // columns[:, 0].nbytes)
    parts = [_released(columns[rows, at : at + step], data) for at in range(0, columns.shape[1], step)]
    return np.concatenate(parts, axis=1).reshape(-1, *data.shape[1:], order="F")


def _released(part: Array, mapped: Any) -> Array:
    copy = np.array(part)
    mapped.base.madvise(mmap.MADV_DONTNEED)
    return copy
