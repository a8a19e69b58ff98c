"""Products with weights of 4 bits, which stay packed: a product of few rows takes as long as reading its weights."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Array, Graph, Node, Value, dtypes
from graphlift.ir.dtypes import FLOAT32
from graphlift.ir.graph import ancestors
from graphlift.ir.tracing import by_position
from graphlift.ops.core.definition import OPS, composite
from graphlift.ops.quantization.linear import dequantize
from graphlift.passes import fold, rewrite
from graphlift.runtime.fast.formulas import Result
from graphlift.runtime.fast.language import Term, loop
from graphlift.runtime.fast.panels import Panels, packed, unpacked_nibbles
from graphlift.runtime.fast.pointers import Pointer
from graphlift.runtime.fast.processor import LANES
from graphlift.runtime.fast.products import LONGEST, product
from graphlift.runtime.fast.steps import Step, kernel
from graphlift.runtime.fast.tensors import Tensor

_MANY_ROWS = 24  # from which on the weights are unpacked once, and not by each tile


@composite(same="x", products=True)
def nibble_product(x: Value, words: Value, *, block: int) -> Value:
    """`x @ weights`. For each `block` of rows, `words` has the scales, the zero points, and eight codes to a word."""
    blocks = ops.reshape(words, [-1, 2 + block // 8, words.length(1)])
    scales, zeros = (ops.bitcast(blocks[:, row : row + 1], dtype=FLOAT32) for row in (0, 1))
    codes = ops.shift_right(blocks[:, 2:, None], np.arange(0, 32, 4, dtype=np.int32)[:, None]) & 15
    codes = ops.reshape(codes, [-1, block, words.length(1)]).astype(FLOAT32)
    return x @ ops.reshape((codes - zeros) * scales, [-1, words.length(1)])


@nibble_product.rule
def _(x: Value, words: Value, *, block: int) -> Any:
    depth = words.length(0) // (2 + block // 8) * block
    return ops.matmul.infer(x, Value(x.type.with_shape((depth, words.length(1)))))  # type: ignore[misc]


del OPS[nibble_product.name]  # only the runtime makes it, so it is no part of any file format


def with_nibble_products(graph: Graph) -> Graph:
    """`graph`, with no float weights for its products with blocks of 4-bit codes. It must not be folded yet."""
    found = {node: words for node in graph.walk() if node.op is ops.matmul and (words := _words(node))}

    def visit(node: Node, inputs: list[Any]) -> Value | None:
        return nibble_product(inputs[0], found[node][0], block=found[node][1]) if node in found else None

    return rewrite(graph, visit) if found else graph


def _words(node: Node) -> tuple[Value, int] | None:
    x, w = node.operands
    is_transposed = bool(w.node and w.node.op is ops.transpose and w.node.attrs["perm"] == (1, 0))
    source = w.node.operands[0].node if w.node and is_transposed else w.node
    if not (source and source.op is dequantize and w.dtype == FLOAT32 and w.type.size and w.rank == 2):
        return None
    block, depth = source.attrs["block_size"], w.length(0)
    is_along_depth = source.attrs["axis"] % 2 == is_transposed and len(x.shape or ()) >= 2
    if not (is_along_depth and block and block % 8 == depth % block == 0) or depth >= LONGEST:
        return None
    arrays = _constants(source)
    if not arrays or dtypes.kind(arrays[0].dtype) not in "iu" or arrays[0].itemsize > 1:
        return None
    codes, scales, *zeros = (array.T if is_transposed else array for array in arrays)
    codes = codes.astype(np.int16)
    if (least := codes.min()) + 15 < codes.max():
        return None
    words = np.zeros((depth // block, 2 + block // 8, w.length(1)), np.int32)
    words[:, 0].view(FLOAT32)[...] = scales
    words[:, 1].view(FLOAT32)[...] = (zeros[0].astype(FLOAT32) if zeros else 0) - least
    for position in range(8):
        words[:, 2:] |= (codes[position::8] - least).astype(np.int32).reshape(words[:, 2:].shape) << 4 * position
    return Value.of(words.reshape(-1, w.length(1))), block


def _constants(node: Node) -> list[Array] | None:
    """The node's operands, if they follow from constants alone."""
    leaves = [x for earlier in (node, *ancestors(node.operands)) for x in earlier.operands if not x.node]
    if not all(x.is_constant for x in leaves):
        return None
    arrays = []
    for x in fold(Graph({}, by_position(node.operands))).outputs.values():
        filler = x.node.operands[1] if x.node and x.node.op is ops.fill else x  # a large fill is not folded
        if filler.static is None:
            return None
        arrays.append(filler.static.astype(x.dtype, copy=False))
    return arrays


def multiply(steps: list[Step], result: Result, x: Tensor, words: Array, block: int) -> None:
    panels = packed(words, np.asarray)._replace(kind="nibbles", block=block)
    if math.prod(x.dims[:-1]) >= _MANY_ROWS:
        count, _, width = panels.tensor.dims
        floats = Tensor.new([count, x.dims[-1], width])
        items = count * (x.dims[-1] // block)
        steps.append(_unpack(items, block * width, panels.tensor, block, floats, across=panels.vectors))
        panels = Panels(floats)
    product(steps, result, x, panels)


@kernel
def _unpack(start: Term, stop: Term, words: Pointer, block: Term, out: Pointer, *, across: int) -> None:
    """An item is one block of one panel."""
    for item in loop(start, stop):
        for row, _, weights in unpacked_nibbles(words, item, block, across):
            for position, vector in enumerate(weights):
                out.store(((item * block + row) * across + position) * LANES, vector)
