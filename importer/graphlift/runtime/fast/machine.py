"""A kernel that runs any chain of pointwise ops, on one block at a time, so that only its ends leave the cache.

It interprets the chain, so no model has to wait for the compiler.
"""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from __future__ import annotations

import numpy as np
from numba import types

from graphlift.runtime.fast.functions import erf, exp, inlined, sigmoid, tanh
from graphlift.runtime.fast.threads import claim, kernel, readable, writable
from graphlift.runtime.fast.vectors import (
    LANES,
    absolute,
    address_of,
    first_lane,
    load,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
)

BLOCK = 512  # elements
TENSORS = 4  # that a chain may read
# By the name of the op. An instruction's code is its position here.
INSTRUCTIONS = {
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x - y,
    "multiply": lambda x, y: x * y,
    "divide": lambda x, y: x / y,
    "maximum": lambda x, y: maximum(x, y),
    "minimum": lambda x, y: minimum(x, y),
    "sigmoid": lambda x, _: sigmoid(x),
    "tanh": lambda x, _: tanh(x),
    "erf": lambda x, _: erf(x),
    "exp": lambda x, _: exp(x),
    "sqrt": lambda x, _: sqrt(x),
    "absolute": lambda x, _: absolute(x),
}


def _dispatcher(functions):
    """`execute(code, left, right, target, count)`, with a loop of its own for each of the `functions`."""
    function = inlined(functions[0])
    others = _dispatcher(functions[1:]) if functions[1:] else inlined(lambda code, left, right, target, count: None)

    @inlined
    def execute(code, left, right, target, count):
        if code:
            others(code - 1, left, right, target, count)
            return
        zero = splat(0)
        for i in range(0, count, LANES):
            result = function(load(left + 4 * i, count - i, zero), load(right + 4 * i, count - i, zero))
            store(target + 4 * i, count - i, result)

    return execute


_execute = _dispatcher(list(INSTRUCTIONS.values()))


@kernel(*[readable(2, types.int64)] * 2, *[readable(1)] * (1 + TENSORS), writable(1))
def run_chain(ticket, program, repeats, numbers, a, b, c, d, out):
    """The registers are the tensors, the `numbers`, and one for each instruction (code, register, register).

    A tensor is runs of `repeats[k, 0]` elements, each of which it repeats for `repeats[k, 1]` elements of the result.
    """
    first = TENSORS + len(numbers)
    memory = np.empty((first + len(program) + 1) * BLOCK, np.float32)
    registers = np.empty(first + len(program), np.int64)
    for k in range(len(registers)):
        registers[k] = (address_of(memory) | 63) + 1 + 4 * k * BLOCK
    for k in range(len(numbers)):
        for i in range(0, BLOCK, LANES):
            store(registers[TENSORS + k] + 4 * i, LANES, splat(numbers[k]))
    tensors = address_of(a), address_of(b), address_of(c), address_of(d)
    start, stop = claim(ticket, 0)
    while start < stop:
        for offset in range(start * BLOCK, stop * BLOCK, BLOCK):
            count = min(BLOCK, len(out) - offset)
            for k in range(len(repeats)):
                scratch = (address_of(memory) | 63) + 1 + 4 * k * BLOCK
                registers[k] = _fetch(tensors[k], repeats[k, 0], repeats[k, 1], offset, count, scratch)
            registers[-1] = address_of(out) + 4 * offset
            for k in range(len(program)):
                _execute(program[k, 0], registers[program[k, 1]], registers[program[k, 2]], registers[first + k], count)
        start, stop = claim(ticket, stop - start)
    memory[0] = 0  # keeps it alive until here, since only its address was used


@inlined
def _fetch(tensor, run, span, offset, count, scratch):
    """Where a block of the broadcast tensor is: in the tensor itself, or else copied to `scratch`."""
    group, place = divmod(offset, span)
    within, zero = place % run, splat(0)
    if within + count <= run:
        return tensor + 4 * (group * run + within)
    done = 0
    while done < count:
        source = tensor + 4 * (group * run + within)
        length = min(count - done, span - place if run == 1 else run - within)
        for i in range(0, length, LANES):
            vector = first_lane(load(source, 1, zero)) if run == 1 else load(source + 4 * i, length - i, zero)
            store(scratch + 4 * (done + i), length - i, vector)
        done, place, within = done + length, place + length, 0
        if place == span:
            group, place = group + 1, 0
    return scratch
