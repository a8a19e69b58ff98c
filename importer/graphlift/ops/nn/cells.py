"""One step of a recurrent cell. Each is written once, for graph values and for arrays alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from graphlift.ir import Value
from graphlift.ops.core.definition import Op
from graphlift.ops.math.elementwise import clip, tanh, where
from graphlift.ops.nn.activations import elu, leaky_relu, relu, sigmoid, softplus

Tensor: TypeAlias = Any  # a Value or an array
Function: TypeAlias = Callable[[Tensor], Tensor]
# A name in ACTIVATIONS, then the parameters that it takes.
Activation: TypeAlias = tuple[str, *tuple[float, ...]]


def apply(op: Op[Any], x: Tensor, *others: Any, **attrs: Any) -> Tensor:
    """`op` on values or, without the checks that would cost more than a step does, on arrays."""
    return (op if isinstance(x, Value) else op.compute or op)(x, *others, **attrs)


ACTIVATIONS: dict[str, Callable[..., Tensor]] = {
    "Affine": lambda x, alpha, beta: alpha * x + beta,
    "Elu": lambda x, alpha: apply(elu, x, alpha=alpha),
    "HardSigmoid": lambda x, alpha, beta: apply(clip, alpha * x + beta, 0, 1),
    "LeakyRelu": lambda x, alpha: apply(leaky_relu, x, alpha=alpha),
    "Relu": lambda x: apply(relu, x),
    "ScaledTanh": lambda x, alpha, beta: alpha * apply(tanh, beta * x),
    "Sigmoid": lambda x: apply(sigmoid, x),
    "Softplus": lambda x: apply(softplus, x),
    "Softsign": lambda x: x / (1 + abs(x)),
    "Tanh": lambda x: apply(tanh, x),
    "ThresholdedRelu": lambda x, alpha: apply(where, x > alpha, x, 0),
}


def clipped(x: Tensor, limit: float) -> Tensor:
    """A limit of 0 is none."""
    return apply(clip, x, -limit, limit) if limit else x


def functions(activations: Sequence[Activation], limit: float) -> list[Function]:
    """The activation functions, with their inputs clipped to `limit`.

    An LSTM's third function takes the cell state, which is not clipped.
    """

    def function(limit: float, name: str, *parameters: float) -> Function:
        return lambda x: ACTIVATIONS[name](clipped(x, limit), *parameters)

    return [function(bound, *activation) for bound, activation in zip((limit, limit, 0), activations)]


def gru_step(
    projected: Tensor, h: Tensor, r: Sequence[Tensor], bias: Tensor, f: Sequence[Function], size: Any, resets_last: bool
) -> Tensor:
    """`r` has the weights of the update and reset gates, then those of the candidate, whose `bias` may be None."""
    gates = f[0](projected[:, : 2 * size] + h @ r[0])
    update, reset = gates[:, :size], gates[:, size:]
    recalled = (h if resets_last else h * reset) @ r[1]
    recalled = recalled if bias is None else recalled + bias
    candidate = f[1](projected[:, 2 * size :] + (reset * recalled if resets_last else recalled))
    return (1 - update) * candidate + update * h


def lstm_step(
    gates: Tensor,
    c: Tensor,
    peepholes: Tensor,
    f: Sequence[Function],
    size: Any,
    input_forget: bool,
    cell_clip: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """The next `h` and `c`, from the summed inputs of the input, output and forget gates and of the candidate."""

    def part(x: Tensor, index: int) -> Tensor:
        return x[..., index * size : (index + 1) * size]

    opened = f[0](gates[:, : 3 * size]) if peepholes is None else None

    def gate(index: int, c: Tensor) -> Tensor:
        return part(opened, index) if peepholes is None else f[0](part(gates, index) + c * part(peepholes, index))

    admitted = gate(0, c)
    c = clipped((1 - admitted if input_forget else gate(2, c)) * c + admitted * f[1](part(gates, 3)), cell_clip)
    return gate(1, c) * f[2](c), c
