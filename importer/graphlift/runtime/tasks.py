"""What the executor calls for each node. Where all sizes are known, the common ops need no driver around them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter, methodcaller
from typing import Any, Literal, NamedTuple

import numpy as np

from graphlift._lazy import deferred
from graphlift.ir import Array, Graph, Node, Value, dtypes
from graphlift.ops.array.shapes import static_axes
from graphlift.ops.array.slicing import slice_index
from graphlift.ops.core.evaluation import Runnable, driven
from graphlift.ops.math.special import erf_kernel
from graphlift.ops.math.summation import is_long_product, summing_dtype
from graphlift.ops.nn.activations import sigmoid_into
from graphlift.ops.nn.convolution_kernels import convolution

Function = Callable[..., Any]

usual_layer = deferred("graphlift.runtime.layers:usual_layer")


class Task(NamedTuple):
    """One call. `function` takes the inputs and returns the result, or a sequence if the node `is_tuple`.

    By its `kind`, it
    - fills: writes into one more argument, a C-contiguous array, and returns that;
    - overwrites: fills, and that array may be one of the inputs that have its type;
    - views: returns views of its first input;
    - returns: may return anything, its inputs included;
    - program: runs many nodes on compiled kernels, and returns new arrays.
    """

    node: Node
    function: Function
    inputs: Sequence[Value | None]
    outputs: Sequence[Value]
    kind: Literal["fills", "overwrites", "views", "returns", "program"]

    @property
    def takes_out(self) -> bool:
        return self.kind in ("fills", "overwrites")


def task_for(node: Node, prepare: Callable[[Graph], Runnable]) -> Task:
    """`prepare` makes a function of a subgraph."""
    if is_settled(node) and (task := _MAKERS.get(node.op.name, _ufunc)(node)):
        return task
    return Task(node, driven(node, prepare), node.inputs, node.outputs, "returns")


def is_settled(node: Node) -> bool:
    """Whether the type rule has checked all there is to check, on dtypes that NumPy computes in as they are."""
    for value in (*node.operands, *node.outputs):
        type = value.type
        if not type.is_static or type.dtype.kind == "O" or dtypes.widened(type.dtype) != type.dtype:
            return False
    return True


def _ufunc(node: Node) -> Task | None:
    ufunc = node.op.ufunc
    if ufunc in (np.maximum, np.minimum):  # these take no positional `out`
        return _pointwise(node, lambda x, y, out: ufunc(x, y, out=out))
    return _pointwise(node, ufunc) if ufunc else None


def _pointwise(node: Node, function: Function, inputs: Sequence[Value] = ()) -> Task:
    return Task(node, function, inputs or node.inputs, node.outputs, "overwrites")


def _of_floats(maker: Callable[[Node], Task | None]) -> Callable[[Node], Task | None]:
    return lambda node: maker(node) if node.outputs[0].dtype.kind == "f" else None


def _clipped(node: Node, low: float, high: float) -> Task:
    x = node.operands[0]
    return _pointwise(node, np.ndarray.clip, [x, *(Value.of(np.array(bound, x.dtype)) for bound in (low, high))])


def _power(node: Node) -> Task | None:
    x, exponent = node.operands
    is_square = exponent.shape == () and exponent.static == 2
    return _pointwise(node, np.square, [x]) if is_square else None


def _bias_add(node: Node) -> Task | None:
    return _pointwise(node, np.add) if node.attrs["axis"] in (-1, node.outputs[0].rank - 1) else None


def _matmul(node: Node) -> Task | None:
    a, b = node.operands
    if a.rank < 2 or b.rank < 2 or not (a.type.size and b.type.size):
        return None
    depth, width = b.length(-2), b.length(-1)
    if is_long_product(b.dtype, depth):
        return None

    def as_one_product(a: Array, b: Array, out: Array) -> Array:
        np.matmul(a.reshape(-1, depth), b, out.reshape(-1, width))
        return out

    return Task(node, as_one_product if a.rank > 2 and b.rank == 2 else np.matmul, node.inputs, node.outputs, "fills")


def _conv(node: Node) -> Task:
    return Task(node, convolution(node.operands[1].dims, **node.attrs), node.inputs, node.outputs, "fills")


def _mean(node: Node) -> Task | None:
    """Over several short axes. One after another, the sums need no wider dtype, and NumPy adds whole rows at a time."""
    x, *chosen = node.operands
    axes = sorted(set(static_axes(chosen[0], x.rank) or ())) if chosen else []
    lengths = [x.length(axis) for axis in axes]
    if len(axes) < 2 or not x.type.size or summing_dtype(x.dtype, max(lengths)) != x.dtype:
        return None

    def mean(x: Array, out: Array) -> Any:
        for axis in axes:
            x = np.add.reduce(x, axis, keepdims=True)
        return np.divide(x.reshape(out.shape), math.prod(lengths), out)

    return Task(node, mean, [x], node.outputs, "fills")


def _layer(node: Node) -> Task | None:
    function = usual_layer(node)
    return function and Task(node, function, node.inputs, node.outputs, "returns")


def _view(make: Callable[..., Function]) -> Callable[[Node], Task | None]:
    """`make(node, *arrays)` gets the inputs after the first, which must be known."""

    def maker(node: Node) -> Task | None:
        if any(value.static is None for value in node.operands[1:]):
            return None
        function = make(node, *(None if value is None else value.static for value in node.inputs[1:]))
        return Task(node, function, node.inputs[:1], node.outputs, "views")

    return maker


def _parts(node: Node, sizes: Array) -> Function:
    before = (slice(None),) * (node.attrs["axis"] % node.operands[0].rank)
    indices = [(*before, slice(*ends)) for ends in itertools.pairwise([0, *np.cumsum(sizes).tolist()])]
    return itemgetter(*indices) if len(indices) > 1 else lambda x: [x]


_reshape = _view(lambda node, *_: methodcaller("reshape", node.outputs[0].shape))

# By the name of the op, so that a family is not imported before a graph has one of its ops.
_MAKERS: dict[str, Callable[[Node], Task | None]] = {
    **dict.fromkeys(["reshape", "expand_dims", "squeeze", "ensure_shape"], _reshape),
    "transpose": _view(lambda node: methodcaller("transpose", node.attrs["perm"])),
    "strided_slice": _view(lambda node, *bounds: itemgetter((*slice_index(node.operands[0].rank, *bounds), ...))),
    "split": _view(_parts),
    "bias_add": _bias_add,
    "clip": lambda node: _pointwise(node, np.ndarray.clip),
    "divide": _of_floats(lambda node: _pointwise(node, np.divide)),
    "power": _of_floats(_power),
    "relu": _of_floats(partial(_clipped, low=0, high=np.inf)),
    "relu6": _of_floats(partial(_clipped, low=0, high=6)),
    "sigmoid": _of_floats(lambda node: _pointwise(node, sigmoid_into(node.outputs[0].type))),
    "erf": lambda node: _pointwise(node, erf_kernel),
    "matmul": _matmul,
    "conv": _conv,
    "reduce_mean": _of_floats(_mean),
    **dict.fromkeys(["lstm", "gru"], _layer),
}
