"""The passes that a graph goes through before it is planned."""

from __future__ import annotations

import mmap
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from graphlift import ops, passes
from graphlift.ir import Array, Graph, Node, Shape, Value
from graphlift.ops.core.static_values import SMALL
from graphlift.passes import emit, fold, fuse, hoist, inline, recognize, rewrite
from graphlift.runtime.buffers import side_by_side

_COPIED = 1 << 30  # bytes. A model with more weights than this runs on them where they lie


def for_any_shapes(graph: Graph) -> Graph:
    """All the work on weights, so that every plan shares its results."""
    graph = Graph(graph.inputs, graph.outputs, graph.effects)  # without the names, which passes would keep up
    graph = fold(inline(graph, lambda node: node.op.name == "bit_exact"))  # its second input is never run
    if not may_copy_weights(graph):
        return graph
    graph = fuse(graph)
    if any(node.op is ops.conv and not node.attrs["channels_last"] for node in graph.walk()):
        graph = passes.assign_layout(graph, channels_last=True)
    return _with_tidy_weights(graph)


def with_widened_codes(graph: Graph) -> Graph:
    """NumPy multiplies integer weights as floats. Widening them here spares each plan a copy of its own."""

    def has_codes(node: Node) -> bool:
        is_spelled_out = node.op.traits.raw and node.op.compute is None
        return is_spelled_out and any(x.is_constant and x.require().size > SMALL for x in node.operands)

    inlined = inline(graph, has_codes)
    return graph if inlined is graph else fold(inlined)


def may_copy_weights(graph: Graph) -> bool:
    return weight_bytes(graph) <= _COPIED


def weight_bytes(graph: Graph) -> int:
    weights = {value for node in graph.walk() for value in node.operands if value.is_constant}
    return sum(value.require().nbytes for value in weights)


def release_mapped_weights(graph: Graph) -> None:
    """Hands back the memory of the files that the weights lie in. Whatever is touched again is mapped again."""
    files = set()
    for source in (x.static for node in graph.walk() for x in node.operands if x.is_constant):
        owner: Any = source
        while isinstance(owner, np.ndarray):
            owner = owner.base
        owner = owner.obj if isinstance(owner, memoryview) else owner
        if isinstance(owner, mmap.mmap) and memoryview(owner).readonly:
            files.add(owner)
    for file in files if hasattr(mmap, "MADV_DONTNEED") else ():
        file.madvise(mmap.MADV_DONTNEED)


def for_shapes(graph: Graph, shapes: Sequence[Shape], is_kept: Callable[[Node], bool] = lambda _: False) -> Graph:
    """`graph` for inputs of these shapes, with the arithmetic on shapes done, and with a kernel for each node."""
    inputs = zip(graph.inputs.items(), shapes)
    types = {name: value.type.with_shape(shape) for (name, value), shape in inputs if shape is not None}
    graph = recognize(fold(graph, types))
    inlined = inline(graph, lambda node: node.op.compute is None and not is_kept(node))
    return hoist(graph if inlined is graph else fold(inlined))


def _with_tidy_weights(graph: Graph) -> Graph:
    """Weights in a mapped file are seldom aligned, and NumPy would copy those on every use."""
    orders: dict[Value, Literal["C", "F"]] = {}
    for node in graph.walk():
        for value in () if node.op.traits.moves else node.operands:  # a table of embeddings is read only in part
            if value.is_constant and value not in orders:
                array = value.require()
                if node.op is ops.conv and not _is_a_matrix(array):
                    orders[value] = "C"
                elif not array.flags.aligned:
                    orders[value] = "F" if array.flags.f_contiguous else "C"
    copies: dict[Value, Value] = {}
    for (value, order), block in zip(orders.items(), side_by_side([value.require().nbytes for value in orders])):
        copy: Array = np.ndarray(value.require().shape, value.dtype, block, order=order)
        copy[...] = value.require()
        copies[value] = Value.of(copy)

    def visit(node: Node, inputs: list[Any]) -> list[Value] | None:
        return None if node.op.rebuild else emit(node, [copies.get(value, value) for value in inputs])

    return rewrite(graph, visit) if copies else graph


def _is_a_matrix(filters: Any) -> bool:
    """Whether filters can be read as one without a copy."""
    return bool(filters.flags.c_contiguous or filters.squeeze().ndim <= 2)
