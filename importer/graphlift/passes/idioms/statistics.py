"""Means, and what is made of reductions: softmax and the normalisations."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Value, dtypes
from graphlift.ir.types import product
from graphlift.ops.array.shapes import static_axes
from graphlift.ops.core.definition import Op
from graphlift.passes.idioms.operands import X, one_number
from graphlift.passes.matching import OMITTED, Pattern, Rules, known, made_by, named

REDUCTIONS, NORMALIZATIONS = Rules(), Rules()

_DEEPEST = 6  # steps of arithmetic between a reduction and the return of its axes


def _axes(x: Value, axes: Value) -> list[int]:
    return [] if x.shape is None else sorted(set(static_axes(axes, x.rank) or ()))


@REDUCTIONS.rule(made_by(ops.reduce_sum, X, known("axes"), keepdims=named("keep")) / one_number("count"), rounds=True)
def _mean(x: Value, axes: Value, keep: bool, count: Value) -> Value | None:
    terms = product([x.dims[axis] for axis in _axes(x, axes)])
    is_mean = _axes(x, axes) and terms and terms == count.require().item()
    return ops.reduce_mean(x, axes, keepdims=keep) if is_mean else None


def _reductions_in(value: Value, depth: int = 0) -> list[Value] | None:
    """The reductions that `value` is made of, if it takes only a little arithmetic and single numbers besides."""
    if value.is_constant and not value.rank:
        return []
    if not (node := value.node) or depth > _DEEPEST or None in node.inputs:
        return None
    if node.op in (ops.reduce_sum, ops.reduce_mean, ops.reduce_max):
        is_known = node.operands[0].shape is not None and node.operands[1].static is not None
        return [value] if is_known and not node.attrs["keepdims"] else None
    if not node.op.traits.pointwise:
        return None
    parts = [_reductions_in(operand, depth + 1) for operand in node.operands]
    return None if None in parts else [found for part in parts for found in part or ()]


def _with_axes_kept(value: Value) -> Value:
    if not (node := value.node):
        return value
    op: Op[Value] = node.op
    if op.traits.pointwise:
        return op(*map(_with_axes_kept, node.operands), **node.attrs)
    return op(*node.operands, keepdims=True)


@REDUCTIONS.rule(made_by(ops.expand_dims, named("reduced").where(_reductions_in), known("axes")).named("y"))
def _keep_axes(reduced: Value, axes: Value, y: Value) -> Value | None:
    """JAX has no `keepdims`: it puts the axes back, at once or after some arithmetic."""
    sources = [found.node.operands for found in _reductions_in(reduced) or () if found.node]
    is_alike = all(x.rank == y.rank and _axes(x, own) == _axes(y, axes) for x, own in sources)
    return _with_axes_kept(reduced) if is_alike else None


@REDUCTIONS.rule(made_by(ops.sum_pool, X).named("sums") / known("counts"), rounds=True)
def _average_pool(x: Value, sums: Value, counts: Value) -> Value | None:
    """Each sum is divided by the window's size, or by the sum of a window of ones."""
    assert sums.node
    geometry, given = dict(sums.node.attrs), counts.require()
    if x.shape is None or geometry["ceil_mode"] or isinstance(geometry["padding"], str):
        return None
    if given.size == 1 and given.item() == math.prod(geometry["size"]):
        return ops.average_pool(x, count_padding=bool(np.any(geometry["padding"])), **geometry)
    space = range(1, x.rank - 1) if geometry["channels_last"] else range(2, x.rank)
    if not all(isinstance(x.dims[axis], int) for axis in space):
        return None
    assert ops.sum_pool.compute
    taps = ops.sum_pool.compute(np.ones([x.length(i) if i in space else 1 for i in range(x.rank)], x.dtype), **geometry)
    return ops.average_pool(x, **geometry) if np.array_equal(given, taps) else None


def _along(op: Op[Any], x: Pattern) -> Pattern:
    """`x` reduced along the axes, which are kept."""
    return made_by(op, x, known("axes"), keepdims=True)


def _or_constant(x: Pattern) -> Pattern:
    return x | made_by(ops.stop_gradient, x)


_SCORES = named("x").where(lambda x: dtypes.kind(x.dtype) == "f")
_SHIFTED = _SCORES - _or_constant(_along(ops.reduce_max, _SCORES))
_WEIGHTS = made_by(ops.exp, _SHIFTED)


@NORMALIZATIONS.rule(_WEIGHTS / _along(ops.reduce_sum, _WEIGHTS), rounds=True)
def _softmax(x: Value, axes: Value) -> Value | None:
    return ops.softmax(x, axis=axes.require().item()) if axes.type.size == 1 else None


@NORMALIZATIONS.rule(_SHIFTED - made_by(ops.log, _along(ops.reduce_sum, _WEIGHTS)), rounds=True)
def _log_softmax(x: Value, axes: Value) -> Value | None:
    return ops.log_softmax(x, axis=axes.require().item()) if axes.type.size == 1 else None


def _squared(x: Pattern) -> Pattern:
    return x * x | x**2


def _over_root(x: Pattern, mean_square: Pattern) -> Pattern:
    """`x` divided by the root of `mean_square` + epsilon, and perhaps times a scale."""
    return x / made_by(ops.sqrt, mean_square + one_number("epsilon")) | x * _factor(mean_square)


def _factor(mean_square: Pattern) -> Pattern:
    padded = mean_square + one_number("epsilon")
    inverse = made_by(ops.rsqrt, padded) | 1 / made_by(ops.sqrt, padded)
    return (inverse | inverse * known("scale")).named("factor")


_MEAN, _MEAN_SQUARE = _along(ops.reduce_mean, X), _along(ops.reduce_mean, _squared(X))
_CENTRED = X - _or_constant(_MEAN)
_IN_ONE_PASS = _MEAN_SQUARE - _squared(_MEAN)  # as Flax has it
_VARIANCE = _along(ops.reduce_mean, _squared(_CENTRED)) | _IN_ONE_PASS | made_by(ops.relu, _IN_ONE_PASS)
_FACTOR, _BIAS = _factor(_VARIANCE), known("bias")
_DRIFT = made_by(ops.negative, _MEAN) * _FACTOR
_AS_KERAS_HAS_IT = X * _FACTOR + (_DRIFT | _DRIFT + _BIAS | _BIAS - _MEAN * _FACTOR)


def _normalized(op: Op[Value], x: Value, axes: Value, epsilon: Value, *parameters: Value | None) -> Value | None:
    """Only the last axes can be normalised, and the parameters lie along those."""
    if not (last := _axes(x, axes)) or last != list(range(last[0], x.rank)) or epsilon.rank > x.rank:
        return None
    fitted = [None if given is None else _along_last(given, x, len(last)) for given in parameters]
    if fitted.count(None) > parameters.count(None):
        return None
    return op(x, *fitted, axis=-len(last), epsilon=epsilon.require().item())


def _along_last(parameter: Value, x: Value, count: int) -> Value | None:
    """`parameter` in the shape of the last `count` axes of `x`, if it has that one but for ones in front."""
    dims = x.dims[-count:]
    fits = parameter.dims[-count:] == dims and set(parameter.dims[:-count]) <= {1} and parameter.rank <= x.rank
    if not fits or not parameter.is_constant:
        return None
    return (
        parameter
        if parameter.rank == count
        else Value.of(parameter.require().reshape(parameter.require().shape[-count:]))
    )


@NORMALIZATIONS.rule(_over_root(_CENTRED, _VARIANCE) | _AS_KERAS_HAS_IT, rounds=True)
def _layer_norm(x: Value, axes: Value, epsilon: Value, scale: Value | None, bias: Value | None) -> Value | None:
    return _normalized(ops.layer_norm, x, axes, epsilon, scale, bias)


@NORMALIZATIONS.rule(_over_root(X, _MEAN_SQUARE), rounds=True)
def _rms_norm(x: Value, axes: Value, epsilon: Value, scale: Value | None) -> Value | None:
    return _normalized(ops.rms_norm, x, axes, epsilon, scale)


_UNSCALED = made_by(ops.layer_norm, X, OMITTED, OMITTED) | made_by(ops.rms_norm, X, OMITTED)


@NORMALIZATIONS.rule(_UNSCALED.named("y") * known("parameter"), rounds=True)
@NORMALIZATIONS.rule(made_by(ops.layer_norm, X, known("scale"), OMITTED).named("y") + known("parameter"), rounds=True)
def _with_parameter(x: Value, y: Value, scale: Value | None, parameter: Value) -> Value | None:
    """The scale, and then the bias, go into the op."""
    assert y.node
    fitted = None if x.shape is None else _along_last(parameter, x, x.rank - y.node.attrs["axis"] % x.rank)
    if fitted is None:
        return None
    whole: Value = y.node.op(x, *([] if scale is None else [scale]), fitted, **y.node.attrs)
    return whole
