"""Running totals along one axis. An `exclusive` total leaves out its own element; `reverse` ones run backwards."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.ir import Array, Type, Value
from graphlift.ir.dtypes import FLOAT, NUMBER
from graphlift.ops.array.shapes import static_axes
from graphlift.ops.core.definition import Gradients, Op, Traits, check
from graphlift.ops.math.elementwise import equal, exp, is_inf, log, maximum, where
from graphlift.ops.math.reductions import split_zeros
from graphlift.ops.math.summation import summing_dtype


def check_axis(x: Value, axis: Value) -> int | None:
    """For rules: the non-negative axis that the one-element `axis` names, if it is known."""
    check(axis.type.size in (1, None), f"the axis must be one number, not {axis.type}")
    return None if x.shape is None or (known := static_axes(axis, x.rank)) is None else known[0]


def _rule(x: Value, axis: Value, **_: Any) -> Type:
    check_axis(x, axis)
    return x.type


def _scan(name: str, ufunc: np.ufunc, kinds: str, gradient: Callable[..., Value], doc: str) -> Op[Value]:
    def kernel(x: Array, axis: Array, *, exclusive: bool = False, reverse: bool = False) -> Array:
        result = np.empty_like(x)
        terms, totals = (np.moveaxis(a, axis.item(), 0)[:: -1 if reverse else 1] for a in (x, result))
        if exclusive:
            totals[:1] = ufunc.identity
            terms, totals = terms[:-1], totals[1:]
        ufunc.accumulate(terms, 0, x.dtype if ufunc is np.multiply else summing_dtype(x.dtype, len(terms)), totals)
        return result

    def differentiate(*operands: Value, **attrs: bool) -> Gradients:
        return gradient(*operands, **attrs), None

    op: Op[Value] = Op(name, kernel, Traits(same="x", kinds=kinds, indices="axis", along="axis"))
    op.infer, op.differentiate, op.__doc__ = _rule, differentiate, doc
    return op


def _sum_gradient(g: Value, y: Value, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return cumsum(g, axis, exclusive=exclusive, reverse=not reverse)


def _product_gradient(g: Value, y: Value, x: Value, axis: Value, **attrs: bool) -> Value:
    def over_totals(terms: Value) -> Value:
        return _sum_gradient(terms, y, x, axis, **attrs)

    # A zero has a gradient from the totals in which it is the only one, and a second derivative where there are two.
    factors, mask, zeros = split_zeros(x)
    count, weights = cumsum(mask, axis, **attrs), g * cumprod(factors, axis, **attrs)
    alone, paired = (where(equal(count, n), weights, 0) for n in (1, 2))
    at_zeros = over_totals(alone + paired * cumsum(zeros, axis, **attrs)) - zeros * over_totals(paired)
    return where(equal(x, 0), at_zeros, over_totals(g * y) / factors)


def _log_sum_exp_gradient(g: Value, y: Value, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    def spread(part: Value) -> Value:
        is_absent = (part <= 0) | is_inf(y)
        logs = where(is_absent, -np.inf, log(where(is_absent, 1, part)) - y)
        return exp(x + cum_log_sum_exp(logs, axis, exclusive=exclusive, reverse=not reverse))

    return spread(maximum(g, 0)) - spread(maximum(-g, 0))


cumsum = _scan("cumsum", np.add, NUMBER, _sum_gradient, doc="The running sum along `axis`.")
cumprod = _scan("cumprod", np.multiply, NUMBER, _product_gradient, doc="The running product along `axis`.")
cum_log_sum_exp = _scan(
    "cum_log_sum_exp", np.logaddexp, FLOAT, _log_sum_exp_gradient, doc="`log(cumsum(exp(x)))`, without overflow."
)
