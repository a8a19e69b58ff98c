"""Running a list of steps on several threads, with no Python between them.

The caller and some helpers all walk the list, without the GIL. At each step a thread claims parts of its own share of
the items, then of the others' shares, and waits until all are done. A helper that comes late, because something else
has its core, finds nothing left and has delayed nobody.
"""

from __future__ import annotations

import ctypes
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from typing import Any

import numpy as np

from graphlift.ir import Array
from graphlift.runtime.fast import processor
from graphlift.runtime.fast.language import (
    INDEX,
    Term,
    Variable,
    at_most,
    call,
    function_text,
    instruction,
    loop,
    when,
    while_true,
)
from graphlift.runtime.fast.pointers import Pointer
from graphlift.runtime.fast.sizes import Length, computed

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = max(int(os.environ.get("NUMBA_NUM_THREADS") or _CORES), 1)

_PART = 1 << 16  # operations that are claimed at a time
_SHARE = 1 << 14  # operations, below which one more thread would cost more than it does
_SPINS = 20_000  # some tenths of a millisecond, after which a waiting thread offers its core to others
_LINE = 8  # counters lie this far apart, so that each has a line of the cache
HEADER = 5  # numbers for each step, at the start of the table


def header(address: int, record: int, items: Length, cost: Length) -> list[Length]:
    """For the kernel at `address`, whose arguments are in the table from `record` on."""
    return [address, record, items, computed(_items_in_part, items, cost), computed(_shares, items, cost)]


def wanted(table: Array, steps: int) -> int:
    """The most threads that any of the steps has work for."""
    return int(table[HEADER - 1 : steps * HEADER : HEADER].max(initial=1))


def _shares(items: int, cost: int) -> int:
    return max(min(items * cost // _SHARE, items, THREADS), 1)


def _items_in_part(items: int, cost: int) -> int:
    return max(min(_PART // max(cost, 1), -(-items // _shares(items, cost))), 1)


def walk(table: Term, bases: Term, counters: Term, threads: Term, thread: Term, first: Term, last: Term) -> Term:
    """Works on the steps from `first` to `last`. Returns `last`, or the step at which it grew tired of waiting."""
    step, spins = Variable(first), Variable(0)
    for _ in while_true(lambda: (step.value < last) & (spins.value < _SPINS)):
        numbers = Pointer(table, "int64") + step.value * HEADER
        address, record, items, part, shares = (numbers[i] for i in range(HEADER))
        done = Pointer(counters, "int64") + step.value * (threads + 1) * _LINE
        with when(thread < shares):
            finished = Variable(0)
            for turn in loop(shares):
                share = (thread + turn) % shares
                begin, end, claimed = items * share // shares, items * (share + 1) // shares, done + (share + 1) * _LINE
                start = Variable(begin + claimed.add_atomically(part))
                for _ in while_true(lambda: start.value < end):  # noqa: B023 (it is called at once)
                    stop, function = at_most(start.value + part, end), address.converted("inttoptr", "ptr")
                    instruction(
                        f"call i64 {function.name}({table + record * 8}, {bases}, {start.value}, {stop})", INDEX
                    )
                    finished.value += stop - start.value
                    start.value = begin + claimed.add_atomically(part)
            done.add_atomically(finished.value)
        spins.value = 0
        for _ in while_true(lambda: (done.read_atomically() < items) & (spins.value < _SPINS)):  # noqa: B023
            spins.value += 1
            if processor.TRIPLE.startswith("x86"):
                call("x86.sse2.pause", None)
        with when(spins.value < _SPINS):
            step.value += 1
    return step.value


@cache
def _compiled_walk() -> Callable[..., int]:
    return ctypes.CFUNCTYPE(*[ctypes.c_int64] * 8)(processor.address_of(function_text(walk, 7)))


class Run:
    """One pass over the steps in `table`. Helpers start on it at once, and its `with` block ends when all are done."""

    def __init__(self, table: Array, steps: int, bases: Array, threads: int, memory: Any) -> None:
        counters = np.zeros(steps * (threads + 1) * _LINE, np.int64)
        self._held = table, bases, counters, memory  # for as long as a helper may be at work
        self._arguments = table.ctypes.data, bases.ctypes.data, counters.ctypes.data, threads
        self._walk, self._steps, self._is_over = _compiled_walk(), steps, False
        for thread in range(1, threads):
            _helpers().put((self, 0, steps, thread))

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.work(0, self._steps)
        finally:
            self._is_over = True  # after an interrupt, helpers must not wait for steps that only the caller takes

    def work(self, first: int, last: int, thread: int = 0) -> None:
        """Returns when the steps from `first` to `last` are done."""
        while (first := self._walk(*self._arguments, thread, first, last)) < last and not self._is_over:
            time.sleep(0)


@cache
def _helpers() -> SimpleQueue[Any]:
    jobs: SimpleQueue[Any] = SimpleQueue()
    for _ in range(THREADS - 1):
        threading.Thread(target=_help, args=[jobs], name="graphlift", daemon=True).start()
    return jobs


def _help(jobs: SimpleQueue[Any]) -> None:
    while True:
        Run.work(*jobs.get())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)
