"""Activation functions, as JAX spells them."""

from __future__ import annotations

import math

from graphlift import ops
from graphlift.ir import Value
from graphlift.ops.nn.activations import SELU_GAMMA
from graphlift.passes.idioms.operands import X, one_number
from graphlift.passes.matching import Rules, made_by, number

ACTIVATIONS = Rules()
_rule = ACTIVATIONS.rule

_NEGATED = made_by(ops.negative, X)
_IS_POSITIVE = made_by((ops.less, ops.less_equal), 0, X)

# JAX starts a maximum from -inf, and Flax centres by a mean of 0 where it does not centre.
_rule(made_by(ops.maximum, X, -math.inf) | X - 0)(lambda x: x)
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
_rule(made_by(ops.relu6, X + 3) / 6, rounds=True)(lambda x: ops.hard_sigmoid(x, alpha=1 / 6))

_BELOW_ZERO = made_by(ops.expm1, made_by(ops.where, _IS_POSITIVE, 0, X))


@_rule(made_by(ops.where, _IS_POSITIVE, X, _BELOW_ZERO | _BELOW_ZERO * one_number("alpha")), rounds=True)
def _elu(x: Value, alpha: Value | None) -> Value:
    return ops.elu(x, alpha=1.0 if alpha is None else alpha.require().item())


@_rule(made_by(ops.elu, X).named("elu") * number(SELU_GAMMA, rtol=2e-7), rounds=True)
def _selu(x: Value, elu: Value) -> Value:
    assert elu.node
    return ops.selu(x, alpha=elu.node.attrs["alpha"])


# JAX spells softplus as logaddexp(x, 0).
_SAME = X | X + 0
_TAIL = made_by(ops.log1p, made_by(ops.exp, made_by(ops.negative, made_by(ops.absolute, _SAME))))
_SOFTPLUS = made_by(ops.where, made_by(ops.is_nan, _SAME), _SAME, made_by(ops.relu, X) + _TAIL)
_rule(_SOFTPLUS, rounds=True)(lambda x: ops.softplus(x))
