"""A kernel that runs any chain of pointwise ops, on one block at a time, so that only its ends leave the cache.

It interprets the chain, so no model has to wait for the compiler.
"""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from __future__ import annotations

import numpy as np
from numba import types
from numba.extending import register_jitable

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
    """`execute(code, left, right, target, count)`, with a loop over whole vectors for each of the `functions`."""
    function = inlined(functions[0])
    others = _dispatcher(functions[1:]) if functions[1:] else inlined(lambda code, left, right, target, count: None)

    @inlined
    def execute(code, left, right, target, count):
        if code:
            others(code - 1, left, right, target, count)
            return
        zero = splat(0)
        for i in range(0, 4 * count, 4 * LANES):
            store(target + i, LANES, function(load(left + i, LANES, zero), load(right + i, LANES, zero)))

    return execute


_execute = _dispatcher(list(INSTRUCTIONS.values()))


@kernel(*[readable(2, types.int64)] * 2, *[readable(1)] * (1 + TENSORS), writable(1))
def run_chain(ticket, program, repeats, numbers, a, b, c, d, out):
    """The registers are the tensors, the `numbers`, and one for each instruction (code, register, register).

    A tensor is runs of `repeats[k, 0]` elements, each of which it repeats for `repeats[k, 1]` elements of the result.
    """
    first, last = TENSORS + len(numbers), TENSORS + len(numbers) + len(program) - 1
    memory = np.zeros((last + 1) * BLOCK + LANES, np.float32)
    blocks = (address_of(memory) | 63) + 1 + 4 * BLOCK * np.arange(last + 1)
    registers, tensors = blocks.copy(), (a, b, c, d)
    for k in range(len(numbers)):
        for i in range(0, BLOCK, LANES):
            store(blocks[TENSORS + k] + 4 * i, LANES, splat(numbers[k]))
    start, stop = claim(ticket, 0)
    while start < stop:
        for offset in range(start * BLOCK, stop * BLOCK, BLOCK):
            count, target = min(BLOCK, len(out) - offset), address_of(out) + 4 * offset
            for k in range(len(repeats)):
                source, size = address_of(tensors[k]), len(tensors[k])
                run, span = repeats[k, 0], repeats[k, 1]
                position = offset // span * run + offset % run
                # A tensor of one run may be longer than that, so that a block can start anywhere in it.
                end = size if span == len(out) else (offset // span + 1) * run
                if position + count <= end and not count % LANES:
                    registers[k] = source + 4 * position
                else:
                    registers[k] = _spread(source, run, span, offset, count, blocks[k])
            registers[last] = blocks[last] if count % LANES else target
            for k in range(len(program)):
                _execute(program[k, 0], registers[program[k, 1]], registers[program[k, 2]], registers[first + k], count)
            if count % LANES:
                _spread(blocks[last], count, count, 0, count, target)
        start, stop = claim(ticket, stop - start)
    memory[0] = 0  # keeps it alive until here, since only its address was used


@register_jitable
def _spread(tensor, run, span, offset, count, target):
    """Copies `count` elements of the broadcast tensor, from `offset` on, to `target`, and returns that."""
    group, place = divmod(offset, span)
    within, done, zero = place % run, 0, splat(0)
    while done < count:
        source = tensor + 4 * (group * run + within)
        length = min(count - done, span - place if run == 1 else run - within)
        for i in range(0, length, LANES):
            vector = first_lane(load(source, 1, zero)) if run == 1 else load(source + 4 * i, length - i, zero)
            store(target + 4 * (done + i), length - i, vector)
        done, place, within = done + length, place + length, 0
        if place == span:
            group, place = group + 1, 0
    return target
