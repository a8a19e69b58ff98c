"""Compiling a kernel, and sharing its work among threads.

None of numba's own thread pools that need no further package is safe both from many threads and after a fork. Here the
caller and some helpers run the same kernel, without the GIL, and claim parts of the work from one ticket. A helper that
comes late, because BLAS or another run has its core, finds nothing left and has delayed nobody.
"""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable

from graphlift.runtime.fast.vectors import add_atomically

_NEXT, _DONE, _COUNT, _STEP = range(4)  # the fields of a ticket
_PART = 1 << 14  # elements' worth of work that is claimed at a time
_SHARED = 8  # parts for each thread. Waking one takes as long as a few
_SPINS = 20_000


def readable(rank: int, dtype: Any = types.float32) -> Any:
    return types.Array(dtype, rank, "C", readonly=True, aligned=False)


def writable(rank: int) -> Any:
    return types.Array(types.float32, rank, "C")


def kernel(*parameters: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Makes `function(ticket, *arguments)` a `function(count, cost, *arguments)`, for items of `cost` elements each.

    It is compiled on first use, or read from numba's cache.
    """

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        @cache
        def compiled() -> Any:
            signature = types.void(types.int64[::1], *parameters)
            try:
                return numba.njit(signature, nogil=True, error_model="numpy", cache=True)(function)
            except (RuntimeError, OSError):  # no folder for the cache can be written to
                return numba.njit(signature, nogil=True, error_model="numpy")(function)

        def run(count: int, cost: int, *arguments: Any) -> None:
            step = -(-_PART // cost)
            work, ticket = compiled(), np.array((0, 0, count, step), np.int64)
            for _ in range(min(count // (step * _SHARED), _THREADS) - 1):
                _helpers().put((work, ticket, arguments))
            work(ticket, *arguments)
            while ticket[_DONE] < count:
                time.sleep(0)

        return run

    return decorate


@register_jitable
def claim(ticket, finished):
    """Reports `finished` items, and returns the next range. If that is empty, it has waited a little for the others."""
    count, step = ticket[_COUNT], ticket[_STEP]
    add_atomically(ticket, _DONE, finished)
    start = add_atomically(ticket, _NEXT, step)
    for _ in range(_SPINS if start >= count else 0):
        if add_atomically(ticket, _DONE, 0) == count:
            break
    return start, min(start + step, count)


_THREADS: int = numba.config.NUMBA_NUM_THREADS


@cache
def _helpers() -> SimpleQueue[Any]:
    jobs: SimpleQueue[Any] = SimpleQueue()
    for _ in range(_THREADS - 1):
        threading.Thread(target=_help, args=[jobs], name="graphlift", daemon=True).start()
    return jobs


def _help(jobs: SimpleQueue[Any]) -> None:
    while True:
        work, ticket, arguments = jobs.get()
        work(ticket, *arguments)
        del arguments


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)
