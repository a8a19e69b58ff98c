"""Finding chains of pointwise tasks, and writing the program of each for `machine.py`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from graphlift.ir import Array, Graph, Node, Value
from graphlift.runtime.buffers import aligned
from graphlift.runtime.fast.machine import BLOCK, INSTRUCTIONS, TENSORS, run_chain
from graphlift.runtime.tasks import Task

_LONGEST = 16  # nodes, so that the registers fit in the first-level cache
_SHORTEST_RUN = 8  # elements of a broadcast tensor that are copied at a time
_CODES = {name: code for code, name in enumerate(INSTRUCTIONS)}


def chained(graph: Graph, tasks: list[Task], is_wanted: Callable[[Node], bool]) -> list[Task]:
    """`tasks`, with each chain as one task, where its last node was."""
    readers = graph.readers()
    left = {node for node in graph.nodes if node.op.name in _CODES and is_wanted(node) and _can_fetch(node)}
    result, done = [], set[Node]()
    for task in reversed(tasks):
        if task.node in left:
            chain = _chain(task.node, left, readers)
            left.difference_update(chain)
            done.update(chain)
            result.append(_task(chain))
        elif task.node not in done:
            result.append(task)
    return result[::-1]


def _can_fetch(node: Node) -> bool:
    return all(_is_number(x) or _repeats(x, node.outputs[0]) for x in node.operands)


def _is_number(x: Value) -> bool:
    return x.static is not None and x.static.size == 1


def _repeats(x: Value, y: Value) -> tuple[int, int] | None:
    """If `x` broadcasts to `y` along one range of axes: the size of what lies after that range, and with it."""
    pairs = [(old, new) for old, new in zip((1,) * (y.rank - x.rank) + x.dims, y.dims) if new != 1]
    lengths = [new for _, new in pairs if isinstance(new, int)]
    spread = [axis for axis, (old, _) in enumerate(pairs) if old == 1]
    if not spread:
        return math.prod(lengths), math.prod(lengths)
    run, span = math.prod(lengths[spread[-1] + 1 :]), math.prod(lengths[spread[0] :])
    is_one_range = spread[-1] - spread[0] + 1 == len(spread)
    return (run, span) if is_one_range and (span if run == 1 else run) >= _SHORTEST_RUN else None


def _chain(last: Node, left: set[Node], readers: Mapping[Value, Sequence[Node | None]]) -> list[Node]:
    """`last` and the nodes before it whose results have its shape and are needed by nothing else, in order."""
    chain = [last]
    while len(chain) < _LONGEST:
        for x in _tensors(chain):
            is_inner = x.node in left and x.type == last.outputs[0].type and all(node in chain for node in readers[x])
            if x.node and is_inner and len(_tensors([*chain, x.node])) <= TENSORS:
                chain.append(x.node)
                break
        else:
            break
    return sorted(chain, key=lambda node: node.serial)


def _tensors(chain: Sequence[Node]) -> list[Value]:
    return list(dict.fromkeys(x for node in chain for x in node.operands if x.node not in chain and not _is_number(x)))


def _task(chain: Sequence[Node]) -> Task:
    tensors, (result,) = _tensors(chain), chain[-1].outputs
    constants = list(dict.fromkeys(x for node in chain for x in node.operands if _is_number(x)))
    registers = {x: k for k, x in enumerate(tensors)}
    registers |= {x: k for k, x in enumerate([*constants, *(node.outputs[0] for node in chain)], TENSORS)}
    rows = [(_CODES[node.op.name], registers[node.operands[0]], registers[node.operands[-1]]) for node in chain]
    program = np.array(rows, np.int64)
    repeats = np.array([_repeats(x, result) for x in tensors], np.int64).reshape(-1, 2)
    numbers = np.array([x.require().item() for x in constants], np.float32)
    blocks, unused = math.ceil((result.type.size or 0) / BLOCK), [numbers] * (TENSORS - len(tensors))
    tensors = [_lengthened(x, result) for x in tensors]
    sizes = [x.type.size or 0 for x in (*tensors, result)]

    def run(*arrays: Array) -> Array:
        *inputs, out = [array.ravel().reshape(size) for array, size in zip(arrays, sizes)]  # the kernel trusts these
        run_chain(blocks, BLOCK * len(chain) // 2, program, repeats, numbers, *inputs, *unused, out)
        return arrays[-1]

    return Task(chain[-1], run, tensors, [result], "overwrites")


def _lengthened(x: Value, y: Value) -> Value:
    """A short constant that only repeats, such as a bias, with a block more of it, so that no block of it is copied."""
    run, span = _repeats(x, y) or (0, 0)
    if not (x.is_constant and run < span == y.type.size and run <= 16 * BLOCK):
        return x
    longer = aligned(4 * (run + BLOCK)).view(np.float32)
    longer[:] = np.resize(x.require(), run + BLOCK)
    return Value.of(longer)
