"""The small functions of scalars that reductions, sorts and scatters hold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Array, DType, Node, Type, Value, dtypes, trace
from graphlift.ops.helpers import Op
from graphlift.passes import replay

Function: TypeAlias = Callable[..., Sequence[Value]]

_SAMPLES = 1024  # at most, for results to be known as they are built
# A region made of these only compares its inputs and chooses among them. Subtraction turns a float's bits into a key.
_COMPARING = (
    "bitcast bitwise_and bitwise_or bitwise_xor cast equal invert is_nan less less_equal stop_gradient subtract where"
)


class Region:
    """A function of scalars, which can be applied to whole tensors."""

    def __init__(self, function: Function, like: Sequence[Value]) -> None:
        self.dtypes = [x.dtype for x in like]
        (self._graph,), self._outer = trace(function, types=[Type(dtype, ()) for dtype in self.dtypes])
        self._parameters = list(self._graph.inputs.values())[: len(like)]

    @property
    def op(self) -> Op[Value] | None:
        """The op, if all that the region does is to apply one to its two inputs."""
        nodes, results = self._graph.nodes, tuple(self._graph.outputs.values())
        if len(nodes) != 1 or nodes[0].outputs != results or nodes[0].attrs:
            return None
        orders = [self._parameters, self._parameters[::-1]] if nodes[0].op.traits.commutes else [self._parameters]
        return nodes[0].op if nodes[0].operands in orders and len(self._parameters) == 2 else None

    @property
    def keeps_second_half(self) -> bool:
        return list(self._graph.outputs.values()) == self._parameters[len(self._parameters) // 2 :]

    def __call__(self, *tensors: Value) -> list[Value]:
        """Its results for each position. One that depends on no input is repeated."""
        results = replay(self._graph, [*tensors, *self._outer], _for_each_element)
        return [y if y.rank else ops.broadcast(y, ops.shape(tensors[0])) for y in results]

    def samples(self) -> list[Array]:
        """For each input, values that stand in every order to those of the others, and to the region's constants."""
        constants = [x.static for node in self._graph.nodes for x in node.operands if x.static is not None]
        generator = np.random.default_rng(0)
        return [
            generator.choice(
                np.concatenate([_telling(dtype), *(x.ravel() for x in constants if x.dtype == dtype)]), _SAMPLES
            )
            for dtype in self.dtypes
        ]

    def answers(self, samples: Sequence[Array]) -> list[Array] | None:
        """Its results for `samples`. They tell what a region does, provided that it only compares and chooses."""
        if any(node.op.name not in _COMPARING.split() and not _is_idle(node) for node in self._graph.nodes):
            return None
        results = self(*map(Value.of, samples))
        return None if any(y.static is None for y in results) else [y.require() for y in results]

    def check_associative(self) -> None:
        """StableHLO leaves the order of a reduction open, but JAX runs any function, from left to right."""
        generator, halves = np.random.default_rng(0), self.dtypes[: len(self.dtypes) // 2]
        a, b, c = ([Value.of(generator.integers(0, 4, 32).astype(dtype)) for dtype in halves] for _ in range(3))
        for one, other in zip(self(*self(*a, *b), *c), self(*a, *self(*b, *c))):
            if one.static is not None and other.static is not None:
                left, right = (y.require().astype(np.complex128) for y in (one, other))
                if not np.allclose(left, right, rtol=0.02, equal_nan=True):
                    raise UnsupportedError(
                        "its function is not associative, so the result depends on the order of steps"
                    )


def _telling(dtype: DType) -> Array:
    """The values at which orders differ."""
    if dtypes.kind(dtype) == "f":
        with np.errstate(all="ignore"):
            return np.array([-np.nan, -np.inf, -1.5, -1.25, -0.0, 0.0, 1.25, 1.5, np.inf, np.nan]).astype(dtype)
    return np.array([0, 1] if dtypes.kind(dtype) in "bc" else [0, 1, *dtypes.bounds(dtype)], dtype)


def _is_idle(node: Node) -> bool:
    """Whether a node gives a constant, or only passes a scalar on."""
    if all(y.static is not None for y in node.outputs):
        return True
    passes_on = node.op in (ops.reshape, ops.broadcast, ops.ensure_shape)
    return passes_on and node.operands[0].shape == node.outputs[0].shape == ()


def _for_each_element(node: Node, inputs: list[Any]) -> Sequence[Value]:
    if _is_idle(node):
        return [inputs[0] if y.static is None else Value.of(y.static) for y in node.outputs]
    is_pointwise = node.op.traits.pointwise or node.op is ops.bitcast
    if not is_pointwise or any(x.shape != () for x in (*node.operands, *node.outputs)):
        raise UnsupportedError(f"its region uses {node.op.name}, and only arithmetic on scalars can be imported there")
    return [node.op(*inputs, **node.attrs)]
