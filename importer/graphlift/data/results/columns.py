"""Joining the results of a sample's batches, on disk."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np

from graphlift.data.batching.batches import Batch
from graphlift.data.cluster.wire_format import read_record, write_record


class Column:
    """The items of one output, which are written and read back a batch at a time."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._batches, self.rows = file, 0, 0

    def append(self, rows: Any) -> None:
        write_record(rows, self._file)
        self._batches, self.rows = self._batches + 1, self.rows + len(rows)

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        return (read_record(self._file) for _ in range(self._batches))

    def ends(self, count: int) -> Any:
        """The first and the last `count` items, or all of them if there are no more than that."""
        parts = iter(self)
        kept = next(parts)
        for part in parts:
            kept = _joined(kept, part)
            if len(kept) > 2 * count:
                kept = _joined(kept[:count], kept[-count:])
        return kept


def _joined(first: Any, second: Any) -> Any:
    return first + second if isinstance(first, list) else np.concatenate([first, second])


def by_sample(
    outcomes: Iterable[tuple[Batch, dict[str, Any]]], scratch: Path | None = None
) -> Iterator[tuple[str | None, dict[str, Any]]]:
    """Each sample's name and results. A split sample's results are columns, valid until the next sample is read."""
    with ExitStack() as files:
        columns: dict[str, Column] = {}
        for batch, results in outcomes:
            if batch.rows is None:
                yield batch.name, results
                continue
            for name, rows in results.items():
                if name not in columns:
                    columns[name] = Column(files.enter_context(tempfile.TemporaryFile(dir=scratch)))
                columns[name].append(rows)
            if batch.is_last:
                yield batch.name, columns
                columns = {}
                files.close()
