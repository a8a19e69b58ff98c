"""Reading in a child process, for a library that may crash or hang on a damaged file."""

from __future__ import annotations

import faulthandler
import gc
import json
import os
import signal
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, NoReturn

import numpy as np

from graphlift.errors import GraphliftError, LimitError, ModelError
from graphlift.ir import Array

Item = tuple[str, Any]  # a name, with an array of numbers or anything that JSON can hold

# The processor time that one item may take: plenty for a sound file.
_SECONDS, _BYTES_PER_SECOND = 2.0, 20e6


def isolated(items: Iterator[Item], size: int, failure: str) -> list[Item]:
    """What the generator `items` gives from `size` bytes of input. If it crashes or hangs, the error is `failure`."""
    if not hasattr(os, "fork"):
        return list(items)
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about other threads' locks
        child = os.fork()
    if not child:
        os.close(reading)
        _send(items, writing, _SECONDS + size / _BYTES_PER_SECOND)
    os.close(writing)
    try:
        with open(reading, "rb") as pipe:
            return _receive(pipe, failure)
    finally:
        with suppress(ProcessLookupError, ChildProcessError):  # if the program has children cleared away for it
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _send(items: Iterator[Item], descriptor: int, seconds: float) -> NoReturn:
    """A line of JSON for each item, followed by the bytes of an array."""
    try:
        gc.disable()  # the parent's objects are not ours to finalise
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        with open(descriptor, "wb") as pipe:

            def write(**record: Any) -> None:
                pipe.write(json.dumps(record).encode() + b"\n")
                signal.setitimer(signal.ITIMER_PROF, seconds)

            signal.setitimer(signal.ITIMER_PROF, seconds)
            try:
                for name, item in items:
                    if isinstance(item, np.ndarray):
                        write(name=name, dtype=item.dtype.str, shape=item.shape)
                        pipe.write(_bytes_of(item))
                    else:
                        write(name=name, value=item)
                write(end=True)
            except GraphliftError as error:
                write(error=error.cause, is_limit=isinstance(error, LimitError))
    finally:
        os._exit(0)


def _receive(pipe: IO[bytes], failure: str) -> list[Item]:
    items: list[Item] = []
    while (line := pipe.readline()).endswith(b"\n"):
        match json.loads(line):
            case {"end": True}:
                return items
            case {"error": cause, "is_limit": is_limit}:
                raise (LimitError if is_limit else ModelError)(cause)
            case {"name": name, "value": value}:
                items.append((name, value))
            case {"name": name, "dtype": dtype, "shape": shape}:
                items.append((name, array := np.empty(shape, dtype)))
                pipe.readinto(_bytes_of(array))  # type: ignore[attr-defined]
    raise ModelError(failure)


def _bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
