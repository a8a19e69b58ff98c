"""Running batches on Dask. Only the client reads data and keeps results, so workers need no shared file system."""

from __future__ import annotations

import hashlib
import importlib.metadata
import io
import logging
import runpy
import shutil
import tempfile
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphlift.api.graph import Graph
from graphlift.data.batching.batches import Batch
from graphlift.data.cluster.portable_graph import PortableGraph, digest_of
from graphlift.data.cluster.wire_format import read_record, write_record
from graphlift.errors import GraphliftError, InputError, RunError, UnsupportedError

try:
    import distributed
except ImportError:
    raise UnsupportedError("a scheduler needs Dask, which the extra graphlift[dask] adds") from None

_AHEAD = 2  # batches under way for each thread of the cluster
_PATIENCE = 10  # seconds to wait for a scheduler
_POLL = 2  # seconds between checks on the workers, while no batch finishes
_DESERTED = 120  # seconds without any worker, after which the run fails
_VERSION = importlib.metadata.version("graphlift")
_DIGEST = 32  # bytes
_CUT_OFF = "the scheduler is gone or has cancelled the work; a rerun resumes where this one stopped"

Task = Callable[[dict[str, Any]], Any]


@dataclass(frozen=True)
class Job:
    """What a worker does with each batch's feeds: `prepare(*graphs)` returns the function for it."""

    prepare: Callable[..., Task]
    parcels: Sequence[PortableGraph]
    plugins: Sequence[bytes] = ()
    options: Any = None  # whatever else the results depend on, as plain data

    @property
    def digest(self) -> str:
        points = importlib.metadata.entry_points(group="graphlift.mappings")
        packages = sorted({(point.dist.name, point.dist.version) for point in points if point.dist})
        parcels = [parcel.digest for parcel in self.parcels]
        return digest_of([_VERSION, packages, parcels, self.plugins, self.options])


class _Installation(distributed.WorkerPlugin):  # type: ignore[misc]
    """Dask hands a plugin to each worker once, and to each that joins or is restarted later."""

    def __init__(self, job: Job) -> None:
        self.name, self._job, self._version = f"graphlift-{uuid.uuid4().hex}", job, _VERSION
        self.task: Task | Exception

    def setup(self, worker: Any) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="graphlift-", dir=worker.local_directory))
        try:
            if self._version != _VERSION:
                raise UnsupportedError(f"a worker has graphlift {_VERSION}, not {self._version}")
            self.task = self._job.prepare(*self._graphs())
        # Raising it here would stop a worker that is starting, so it is reported with the first batch.
        except Exception as error:
            self.task = error
        del self._job

    def _graphs(self) -> list[Graph]:
        for code in self._job.plugins:
            # A worker outlives the job, and an op can be defined only once.
            if code not in _plugins_run:
                (path := self._folder / "plugin.py").write_bytes(code)
                runpy.run_path(str(path))
                _plugins_run.add(code)
        return [parcel.open(self._folder / str(number)) for number, parcel in enumerate(self._job.parcels)]

    def teardown(self, worker: Any) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


_plugins_run: set[bytes] = set()


@dataclass(frozen=True, eq=False, repr=False)
class _Order:
    """One batch's work. The feeds are wrapped because Dask would search a plain dict for its own task keys."""

    installation: str
    feeds: dict[Any, Any]

    def carry_out(self) -> bytes | GraphliftError:
        task = distributed.get_worker().plugins[self.installation].task
        if isinstance(task, Exception):
            cause = task.cause if isinstance(task, GraphliftError) else f"{type(task).__name__}: {task}"
            return UnsupportedError(f"a worker cannot load the model: {cause}")
        try:
            write_record(task(self.feeds), record := io.BytesIO())
        except GraphliftError as error:
            error.file = None  # the path is that of the worker's copy, which means nothing to the user
            return error
        return record.getvalue()


class _Kept:
    """Finished batches. Each file is named for its job and feeds, and starts with the digest of what follows."""

    def __init__(self, parent: Path, job: Job) -> None:
        self.folder, self._used = parent / f".graphlift-batches-{job.digest[:32]}", set[str]()

    def path(self, number: int, batch: Batch) -> Path:
        self._used.add(name := f"{number}-{digest_of(batch.feeds)}")
        return self.folder / name

    def get(self, path: Path) -> bytes | None:
        content = path.read_bytes() if path.is_file() else b""
        return content[_DIGEST:] if hashlib.sha256(content[_DIGEST:]).digest() == content[:_DIGEST] else None

    def put(self, path: Path, record: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(record).digest() + record)

    def clear(self) -> None:
        """Delete this run's batches. Those of another run of the same model are kept."""
        for name in self._used:
            (self.folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()


@dataclass
class _Pending:
    batch: Batch
    path: Path
    outcome: Any  # a future, and then its record or error


@contextmanager
def on_cluster(
    job: Job, batches: Iterable[Batch], scheduler: Any, keep_in: Path
) -> Iterator[Iterator[tuple[Batch, Any]]]:
    """Each batch with its result, in order. Finished ones are kept until the block ends without an error."""
    kept = _Kept(keep_in, job)
    with ExitStack() as stack:
        client = _connect(scheduler, stack)
        installation = _Installation(job)
        stack.callback(_uninstall, client, installation.name)
        client.register_plugin(installation, name=installation.name)
        pending: deque[_Pending] = deque()
        stack.callback(pending.clear)  # dropping the futures cancels them
        yield _outcomes(client, installation.name, batches, kept, pending)
    kept.clear()


def _outcomes(
    client: Any, installation: str, batches: Iterable[Batch], kept: _Kept, pending: deque[_Pending]
) -> Iterator[tuple[Batch, Any]]:
    ahead = _AHEAD
    for number, batch in enumerate(batches):
        outcome = kept.get(path := kept.path(number, batch))
        with _reaching(client):
            if number % ahead == 0:  # the number of workers may have changed
                ahead = _AHEAD * max(1, sum(client.nthreads().values()))
            if outcome is None:
                order = _Order(installation, batch.feeds)
                outcome = client.submit(_Order.carry_out, order, key=f"{installation}-{number}")
        pending.append(_Pending(batch, path, outcome))
        while len(pending) >= ahead:
            yield _oldest(pending, kept)
    while pending:
        yield _oldest(pending, kept)


@contextmanager
def _reaching(client: Any) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    except Exception as error:  # a disconnected client raises many kinds of error
        if client.status == "running" and not isinstance(error, OSError):
            raise
        raise RunError(_CUT_OFF) from error


def _oldest(pending: deque[_Pending], kept: _Kept) -> tuple[Batch, Any]:
    """Wait for the oldest pending batch, and meanwhile save every batch that finishes."""
    while isinstance(pending[0].outcome, distributed.Future):
        running = {item.outcome: item for item in pending if isinstance(item.outcome, distributed.Future)}
        future = _first_finished(list(running))
        item = running[future]
        item.outcome = _fetched(future)
        if isinstance(item.outcome, bytes):
            kept.put(item.path, item.outcome)
    first = pending.popleft()
    if isinstance(first.outcome, GraphliftError):
        first.outcome.file = first.batch.label
        raise first.outcome
    return first.batch, read_record(io.BytesIO(first.outcome))


def _first_finished(futures: list[Any]) -> Any:
    """Dask would wait for ever where the workers have died and none is started again."""
    client, deserted = futures[0].client, 0.0
    while deserted < _DESERTED:
        with suppress(TimeoutError):
            return next(distributed.as_completed(futures, loop=client.loop, timeout=_POLL))
        with _reaching(client):
            deserted = 0 if client.nthreads() else deserted + _POLL
    raise RunError(f"the cluster has had no workers for {_DESERTED} seconds; a rerun resumes where this one stopped")


def _fetched(future: Any) -> Any:
    try:
        return future.result()
    except distributed.KilledWorker:
        return RunError("each worker that took this batch died, perhaps for want of memory: lower --batch-size")
    except (distributed.CancelledError, OSError):
        return RunError(_CUT_OFF)


def _connect(scheduler: Any, stack: ExitStack) -> Any:
    if isinstance(scheduler, distributed.Client):
        return scheduler
    # Dask logs tracebacks for faults that it recovers from, and for those that we report ourselves.
    stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
    if scheduler == "local":
        from dask.system import CPU_COUNT

        options = {"threads_per_worker": 1, "memory_limit": 0, "silence_logs": logging.CRITICAL}
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
        scheduler = stack.enter_context(distributed.LocalCluster(n_workers=CPU_COUNT, **options, **loopback))
    try:
        client = distributed.Client(scheduler, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler!r}: {error}") from None
    stack.callback(client.close)
    if not client.nthreads():
        warnings.warn("the cluster has no workers yet, so the run waits for one", stacklevel=1)
    return client


def _uninstall(client: Any, name: str) -> None:
    if client.status == "running":
        with suppress(OSError, ValueError):  # the scheduler is gone, or never received the plugin
            client.unregister_worker_plugin(name)
