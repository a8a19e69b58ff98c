"""Activation functions, as JAX, TensorFlow and PyTorch's exporter spell them."""

from __future__ import annotations

import math

from graphlift import ops
from graphlift.ir import Value
from graphlift.ops.nn.activations import SELU_GAMMA
from graphlift.passes.idioms.operands import X, one_number
from graphlift.passes.matching import Pattern, Rules, made_by, number

ACTIVATIONS = Rules()
_rule = ACTIVATIONS.rule


def _about(constant: float) -> Pattern:
    """Models write an irrational number with more or fewer digits."""
    return number(constant, rtol=2e-7)


def _times(a: Pattern, b: Pattern, factor: float) -> Pattern:
    """The product, in any grouping."""
    by = _about(factor)
    return (a * by) * b | a * (b * by) | (a * b) * by | a * (b / _about(1 / factor)) | (a * b) / _about(1 / factor)


_NEGATED = made_by(ops.negative, X)
_IS_POSITIVE = made_by((ops.less, ops.less_equal), 0, X)

_rule(made_by(ops.maximum, X, -math.inf))(lambda x: x)
_rule(made_by(ops.maximum, X, 0))(lambda x: ops.relu(x))
_rule(made_by(ops.minimum, made_by(ops.relu, X), 6))(lambda x: ops.relu6(x))


@_rule(made_by(ops.minimum, made_by(ops.maximum, X, one_number("low")), one_number("high")))
def _clip(x: Value, low: Value, high: Value) -> Value | None:
    is_plain = not low.rank and not high.rank and low.require() <= high.require()
    return ops.clip(x, low, high) if is_plain else None


@_rule(made_by(ops.where, _IS_POSITIVE, X, X * one_number("slope")))
def _leaky_relu(x: Value, slope: Value) -> Value | None:
    alpha = slope.require().item()
    return ops.leaky_relu(x, alpha=alpha) if math.isfinite(alpha) else None


_rule(1 / (1 + made_by(ops.exp, _NEGATED)), rounds=True)(lambda x: ops.sigmoid(x))
_rule(X / (made_by(ops.absolute, X) + 1), rounds=True)(lambda x: ops.softsign(x))
_rule(X * made_by(ops.tanh, made_by(ops.softplus, X)), rounds=True)(lambda x: ops.mish(x))

_RAMP = made_by(ops.relu6, X + 3)
_rule(_RAMP / 6, rounds=True)(lambda x: ops.hard_sigmoid(x, alpha=1 / 6))
_HARD_SIGMOID = made_by(ops.hard_sigmoid, X, alpha=1 / 6, beta=0.5)
_rule(X * _HARD_SIGMOID | _times(X, _RAMP, 1 / 6), rounds=True)(lambda x: ops.hard_swish(x))

_BELOW_ZERO = made_by(ops.expm1, made_by(ops.where, _IS_POSITIVE, 0, X))


@_rule(made_by(ops.where, _IS_POSITIVE, X, _BELOW_ZERO | _BELOW_ZERO * one_number("alpha")), rounds=True)
def _elu(x: Value, alpha: Value | None) -> Value:
    return ops.elu(x, alpha=1.0 if alpha is None else alpha.require().item())


@_rule(made_by(ops.elu, X).named("elu") * _about(SELU_GAMMA), rounds=True)
def _selu(x: Value, elu: Value) -> Value:
    assert elu.node
    return ops.selu(x, alpha=elu.node.attrs["alpha"])


# JAX spells softplus as logaddexp(x, 0).
_SAME = X | X - 0 | X + 0
_TAIL = made_by(ops.log1p, made_by(ops.exp, made_by(ops.negative, made_by(ops.absolute, _SAME))))
_SOFTPLUS = made_by(ops.where, made_by(ops.is_nan, _SAME), _SAME, made_by(ops.relu, X) + _TAIL)
_rule(_SOFTPLUS, rounds=True)(lambda x: ops.softplus(x))

_ROOT_HALF = _about(math.sqrt(0.5))
_BY_ERF = 1 + made_by(ops.erf, X * _ROOT_HALF | X / _about(math.sqrt(2))) | made_by(ops.erfc, _NEGATED * _ROOT_HALF)
_CUBIC = X + (X**3 | X * X * X) * _about(0.044715)
_BY_TANH = 1 + made_by(ops.tanh, _CUBIC * _about(math.sqrt(2 / math.pi)))
_rule(_times(X, _BY_ERF, 0.5), rounds=True)(lambda x: ops.gelu(x))
_rule(_times(X, _BY_TANH, 0.5), rounds=True)(lambda x: ops.gelu(x, approximate=True))
