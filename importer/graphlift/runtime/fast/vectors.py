"""A numba type for 16 floats, so that kernels say what is vectorised. LLVM splits it to fit the processor.

Memory is addressed by plain integers, and nothing is checked: a kernel's caller vouches for the sizes.
"""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators, allow-subclassing-any

from __future__ import annotations

import operator

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, overload, register_model

LANES = 16

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
FLOATS, _INTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT, LANES)


class Vector(types.Type):
    def __init__(self):
        super().__init__("graphlift.Vector")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager, type):
        super().__init__(manager, type, FLOATS)


_VECTOR = Vector()


def repeated(builder, number):
    first = builder.insert_element(ir.VectorType(number.type, LANES)(ir.Undefined), number, _INT(0))
    return builder.shuffle_vector(first, first, _INTS(None))


def _call(builder, name, result, *arguments):
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, signature, f"llvm.{name}"), arguments)


def _lanewise(emit, result=_VECTOR):
    """An intrinsic `emit(builder, a, b, c)` of up to three vectors. A number stands for a vector of itself."""

    @intrinsic
    def function(_, a, b=None, c=None):
        def generate(context, builder, signature, arguments):
            vectors = [
                x if type is _VECTOR else repeated(builder, context.cast(builder, x, type, types.float32))
                for x, type in zip(arguments, signature.args)
                if isinstance(type, Vector | types.Number)
            ]
            return emit(builder, *vectors)

        return result(*(types.none if type is None else type for type in (a, b, c))), generate

    return function


def _choice(comparison):
    """`a` where it wins or is NaN, else `b`: NaN spreads, as in NumPy."""

    def emit(builder, a, b):
        wins = builder.or_(builder.fcmp_ordered(comparison, a, b), builder.fcmp_unordered("uno", a, a))
        return builder.select(wins, a, b)

    return _lanewise(emit)


def emit_multiply_add(builder, a, b, c):
    return _call(builder, "fmuladd.v16f32", FLOATS, a, b, c)


splat = _lanewise(lambda builder, a: a)
multiply_add = _lanewise(emit_multiply_add)
absolute = _lanewise(lambda builder, a: _call(builder, "fabs.v16f32", FLOATS, a))
sqrt = _lanewise(lambda builder, a: _call(builder, "sqrt.v16f32", FLOATS, a))
first_lane = _lanewise(lambda builder, a: builder.shuffle_vector(a, a, _INTS(None)))  # in every lane
maximum, minimum = _choice(">"), _choice("<")
# `x` where `a` is not below `b`, and 0 where it is.
unless_below = _lanewise(lambda builder, x, a, b: builder.select(builder.fcmp_ordered("<", a, b), FLOATS(None), x))
# The low bits of each float, moved to where the exponent is.
as_exponent = _lanewise(
    lambda builder, a: builder.bitcast(builder.shl(builder.bitcast(a, _INTS), _INTS([23] * LANES)), FLOATS)
)


def _across(combine):
    """Combines the lanes pairwise, and leaves the result in each."""

    def emit(builder, a):
        for distance in (8, 4, 2, 1):
            a = combine(builder, a, builder.shuffle_vector(a, a, _INTS([lane ^ distance for lane in range(LANES)])))
        return a

    return _lanewise(emit)


total = _across(lambda builder, a, b: builder.fadd(a, b))
greatest = _across(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def _operator(function, instruction):
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b))
    overload(function)(lambda a, b: (lambda a, b: apply(a, b, None)) if _VECTOR in (a, b) else None)


for _pair in {operator.add: "fadd", operator.sub: "fsub", operator.mul: "fmul", operator.truediv: "fdiv"}.items():
    _operator(*_pair)


def _first_lanes(builder, count):
    return builder.icmp_signed("<", _INTS(list(range(LANES))), repeated(builder, builder.trunc(count, _INT)))


def _is_whole(builder, count):
    return builder.icmp_signed(">=", count, count.type(LANES))


@intrinsic
def load(_, address, count, other):
    """The floats at `address`; if `count` is less than a vector, that many, and then the lanes of `other`."""

    def generate(context, builder, signature, arguments):
        address, count, other = arguments
        pointer = builder.inttoptr(address, FLOATS.as_pointer())
        with builder.if_else(_is_whole(builder, count), likely=True) as (whole, partial):
            with whole:
                full, after_whole = builder.load(pointer, align=1), builder.block
            with partial:
                mask = _first_lanes(builder, count)
                part = _call(builder, "masked.load.v16f32.p0", FLOATS, pointer, _INT(1), mask, other)
                after_partial = builder.block
        result = builder.phi(FLOATS)
        result.add_incoming(full, after_whole)
        result.add_incoming(part, after_partial)
        return result

    return _VECTOR(types.int64, types.int64, _VECTOR), generate


def emit_store(builder, address, count, vector):
    pointer = builder.inttoptr(address, FLOATS.as_pointer())
    with builder.if_else(_is_whole(builder, count), likely=True) as (whole, partial):
        with whole:
            builder.store(vector, pointer, align=1)
        with partial:
            mask = _first_lanes(builder, count)
            _call(builder, "masked.store.v16f32.p0", ir.VoidType(), vector, pointer, _INT(1), mask)


@intrinsic
def store(_, address, count, vector):
    """Writes the first `count` lanes, or all."""
    signature = types.void(types.int64, types.int64, _VECTOR)
    return signature, lambda context, builder, signature, arguments: emit_store(builder, *arguments)


@intrinsic
def address_of(_, array):
    def generate(context, builder, signature, arguments):
        return builder.ptrtoint(context.make_array(array)(context, builder, arguments[0]).data, ir.IntType(64))

    return types.int64(array), generate
