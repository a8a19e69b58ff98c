"""Which results share scratch memory. Fresh memory costs a page fault for every 4 KiB, and is not in the cache."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np

from graphlift.ir import Array, Value
from graphlift.ops.nn.windows import Ints
from graphlift.runtime.tasks import Task

_LARGEST = 64 << 20  # bytes. Larger results are allocated as they come, and freed
_BUDGET = 512 << 20  # bytes in all of a plan's buffers
_ALIGNMENT = 64


class Buffers:
    """Gives each result that is filled a buffer, which later results take over once it and its views are dead."""

    def __init__(self, tasks: Sequence[Task], outputs: Iterable[Value]) -> None:
        self.home: dict[Value, int] = {}  # the buffer of each value that has one
        self.borrowed: set[Value] = set()  # those values, and their views
        self._sizes: list[int] = []
        self._free: dict[int, list[int]] = defaultdict(list)  # by the bit length of their size
        self._room = _BUDGET
        deaths, viewed = _deaths(tasks, outputs), set[Value]()
        dying: dict[int, list[int]] = defaultdict(list)
        for time, task in enumerate(tasks):
            result = task.outputs[0] if task.takes_out else None
            if task.kind == "views" and task.inputs[0] in self.borrowed:
                self.borrowed.update(task.outputs)
                viewed.add(task.inputs[0])
            elif result is not None and (death := deaths.get(result, time)) < len(tasks):
                # Writing over an input is safe only if no other input is a view of it.
                spent = (x for x in task.inputs if x in self.home and deaths[x] == time and x not in viewed)
                reused = next((x for x in spent if x.type == result.type), None) if task.kind == "overwrites" else None
                if reused is not None:
                    dying[time].remove(self.home[reused])
                buffer = self._take(result.type.nbytes or 0) if reused is None else self.home[reused]
                if buffer is not None:
                    self.home[result] = buffer
                    self.borrowed.add(result)
                    dying[death].append(buffer)
            for buffer in dying.pop(time, ()):
                self._free[self._sizes[buffer].bit_length()].append(buffer)

    def _take(self, size: int) -> int | None:
        """The buffer that was freed last, and so is warmest, among those of about this size; or a new one."""
        if size > min(_LARGEST, self._room):
            return None
        near = (self._free[bits] for bits in range(size.bit_length(), size.bit_length() + 4))
        if (free := next(filter(None, near), None)) is None:
            free = [len(self._sizes)]
            self._sizes.append(0)
        buffer = free.pop()
        self._room -= max(size - self._sizes[buffer], 0)
        self._sizes[buffer] = max(size, self._sizes[buffer])
        return buffer

    def allocate(self) -> dict[Value, Array]:
        """New memory, as an array for each value."""
        blocks = side_by_side(self._sizes)
        # Equal types share one array, which lets NumPy see at a glance that an operation is in place.
        places = {(buffer, value.type) for value, buffer in self.home.items()}
        arrays = {(i, type): np.ndarray(cast(Ints, type.shape), type.dtype, blocks[i]) for i, type in places}
        return {value: arrays[buffer, value.type] for value, buffer in self.home.items()}


def aligned(size: int) -> Array:
    """Bytes that start where a cache line does."""
    block = np.empty(size + _ALIGNMENT, np.uint8)
    return block[-block.ctypes.data % _ALIGNMENT :][:size]


def side_by_side(sizes: Sequence[int]) -> list[Array]:
    """As `aligned`, for each of the sizes. One large allocation gets huge pages, and so far fewer page faults."""
    *starts, total = itertools.accumulate((size + -size % _ALIGNMENT for size in sizes), initial=0)
    block = aligned(total)
    return [block[start : start + size] for start, size in zip(starts, sizes)]


def _deaths(tasks: Sequence[Task], outputs: Iterable[Value]) -> dict[Value | None, int]:
    """When each value, or a view of it, is last read. Past the end for one that may leave the plan."""
    end = len(tasks)
    deaths: dict[Value | None, int] = dict.fromkeys(outputs, end)
    for time in reversed(range(end)):
        task, last = tasks[time], time
        if task.kind == "views":
            last = max(deaths.get(value, time) for value in task.outputs)
        elif task.kind == "returns" and may_keep_inputs(task):
            last = end
        for value in task.inputs:
            deaths[value] = max(deaths.get(value, last), last)
    return deaths


def may_keep_inputs(task: Task) -> bool:
    """Whether its results cannot simply be checked for being views of a buffer."""
    return task.node.is_random or any(value.type.nest for value in task.outputs)


def unshared(task: Task, positions: Sequence[int]) -> Task:
    """`task`, with any result that is a view of the inputs at `positions` copied."""
    function, is_tuple = task.function, task.node.is_tuple

    def own(result: Array, arrays: Sequence[Array]) -> Array:
        for position in positions:
            if np.may_share_memory(result, arrays[position]):
                return result.copy()
        return result

    def run(*arrays: Array) -> Array | list[Array]:
        results = function(*arrays)
        return [own(result, arrays) for result in results] if is_tuple else own(results, arrays)

    return task._replace(function=run)
