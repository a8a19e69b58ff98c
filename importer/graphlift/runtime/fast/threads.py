"""Compiling a kernel, and sharing its work among threads.

None of numba's own thread pools that need no further package is safe both from many threads and after a fork. Here the
caller and some helpers run the same kernel, without the GIL, and claim parts of the work from one ticket. A helper that
comes late, because something else has its core, finds nothing left and has delayed nobody.
"""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from __future__ import annotations

import itertools
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from queue import SimpleQueue
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

from graphlift.runtime.fast.vectors import address_of

_NEXT, _DONE, _COUNT, _STEP, _SERIAL, _BOARD, _FIELDS = range(7)  # of a ticket. A helper's has one more
_PART = 1 << 14  # elements' worth of work that is claimed at a time
_SHARED = 4  # parts for each thread, below which a helper would cost more than it does
_SPINS = 50_000  # some tenths of a millisecond
_THREADS: int = numba.config.NUMBA_NUM_THREADS

_serials = itertools.count(1)
_board = np.zeros(1, np.int64)  # the serial number of the last shared ticket that its caller has started on
_board_address = _board.ctypes.data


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
            work, step = compiled(), -(-_PART // cost)
            helpers = min(count // (step * _SHARED), _THREADS) - 1
            ticket = np.array((0, 0, count, step, next(_serials) if helpers > 0 else 0, _board_address, 0), np.int64)
            for _ in range(helpers):
                _helpers().put((work, ticket, arguments))
            work(ticket[:_FIELDS], *arguments)
            while ticket[_DONE] < count:
                time.sleep(0)

        return run

    return decorate


def _atomic(operation):
    """Applies `operation` to the int64 at an address, and returns what that was."""

    def generate(context, builder, signature, arguments):
        pointer = builder.inttoptr(arguments[0], ir.IntType(64).as_pointer())
        return builder.atomic_rmw(operation, pointer, arguments[1], "seq_cst")

    return intrinsic(lambda _, address, operand: (types.int64(types.int64, types.int64), generate))


_add, _exchange = _atomic("add"), _atomic("xchg")


@register_jitable
def claim(ticket, finished):
    """Reports `finished` items, and returns the next range, which is empty at the end.

    A thread that sleeps, on a queue or for the GIL, takes as long to wake as most kernels take to run. So at the end,
    the caller spins until the helpers have finished, and they until the next kernel has started and the GIL is free.
    """
    count, is_helper, done = ticket[_COUNT], len(ticket) > _FIELDS, address_of(ticket) + 8 * _DONE
    if ticket[_SERIAL] and not (finished or is_helper):
        _exchange(ticket[_BOARD], ticket[_SERIAL])
    _add(done, finished)
    start = _add(address_of(ticket) + 8 * _NEXT, ticket[_STEP])
    for _ in range(_SPINS if start >= count else 0):
        if _add(ticket[_BOARD], 0) > ticket[_SERIAL] if is_helper else _add(done, 0) == count:
            break
    return start, min(start + ticket[_STEP], count)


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
