"""Linear systems and factorisations. On a CPU, JAX writes them as custom calls of LAPACK's routines.

Since 2024 those end in `_ffi` and take their options as letters. The earlier ones take numbers as their first inputs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift import ops
from graphlift.formats.stablehlo.tables import CUSTOM_CALL
from graphlift.ir import Type, Value, dtypes
from graphlift.ir.dtypes import INT32
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import Values, adjoint, check, diagonal_of, on_diagonal, positions, transposed
from graphlift_mappings.from_stablehlo.linalg.eliminations import householder_product, packed_lu, packed_qr

_TRANSPOSES = {"N": "NO_TRANSPOSE", "T": "TRANSPOSE", "C": "ADJOINT"}


def _routine(real: str, complex: str = "", *, library: str = "lapack") -> Callable[[Any], Any]:
    """Declare a row for each of a routine's four dtypes."""
    names = [f"s{real}", f"d{real}", f"c{complex or real}", f"z{complex or real}"]
    return stablehlo.op(*(f"{library}_{name}" for name in names), domain=CUSTOM_CALL)


def _is(letter: int, first: str, other: str) -> bool:
    check(chr(letter) in (first, other), f"expected the option {first} or {other}, not {chr(letter)!r}")
    return chr(letter) == first


def _option(number: Value, letters: str) -> int:
    return ord(letters[number.require("an option").item()])


def _success(a: Value) -> Value:
    """The status of each matrix."""
    return ops.fill(ops.shape(a)[:-2], 0, dtype=INT32)


def _unused(type: Type) -> Value:
    return ops.fill([size or 0 for size in type.shape or ()], 0, dtype=type.dtype)


def _with_workspace(found: Sequence[Value], results: Sequence[Type]) -> Values:
    return *found, *map(_unused, results[len(found) :])


@stablehlo.op("cholesky", to=ops.cholesky)
def cholesky(a: Value, *, lower: bool) -> Value:
    return ops.cholesky(a) if lower else adjoint(ops.cholesky(adjoint(a)))


@_routine("potrf_ffi")
def potrf(a: Value, *, uplo: int) -> Values:
    """The other triangle keeps its numbers. Any status above 0 means that there is no factor."""
    is_lower = _is(uplo, "L", "U")
    factor, rows, columns = cholesky(a, lower=is_lower), positions(a, -2), positions(a, -1)
    has_failed = ops.reduce_max(ops.is_nan(abs(factor)), [-2, -1])
    return ops.where(rows >= columns if is_lower else rows <= columns, factor, a), has_failed.astype(INT32)


_routine("potrf")(lambda lower, _count, _size, a: potrf(a, uplo=_option(lower, "UL")))


@stablehlo.op("triangular_solve", to=ops.triangular_solve)
def triangular_solve(
    a: Value, b: Value, *, left_side: bool, lower: bool, transpose_a: str, unit_diagonal: bool
) -> Value:
    check(transpose_a in _TRANSPOSES.values(), f"there is no transpose_a {transpose_a!r}")
    a = ops.where(on_diagonal(a), 1, a) if unit_diagonal else a
    a = ops.conj(a) if transpose_a == "ADJOINT" and a.dtype.kind == "c" else a
    if (transpose_a != "NO_TRANSPOSE") == left_side:  # x a = b is aᵀ xᵀ = bᵀ
        a, lower = transposed(a), not lower
    if left_side:
        return ops.triangular_solve(a, b, lower=lower)
    return transposed(ops.triangular_solve(a, transposed(b), lower=lower))


@_routine("trsm_ffi")
def trsm(a: Value, b: Value, alpha: Value | None = None, *, side: int, uplo: int, trans_x: int, diag: int) -> Value:
    options = {"left_side": _is(side, "L", "R"), "lower": _is(uplo, "L", "U"), "unit_diagonal": _is(diag, "U", "N")}
    return triangular_solve(a, b if alpha is None else alpha * b, transpose_a=_TRANSPOSES[chr(trans_x)], **options)


@_routine("trsm", library="blas")
def early_trsm(left: Value, lower: Value, transpose: Value, is_unit: Value, *others: Value) -> Value:
    *_, alpha, a, b = others
    options = {"side": _option(left, "RL"), "uplo": _option(lower, "UL"), "diag": _option(is_unit, "NU")}
    return trsm(a, b, alpha, trans_x=_option(transpose, "NTC"), **options)  # type: ignore[no-any-return]


@_routine("gtsv_ffi")
def gtsv(below: Value, diagonal: Value, above: Value, b: Value) -> Values:
    """A tridiagonal system. The first element of `below` and the last of `above` lie outside the matrix."""
    offset = positions(diagonal, -1) - positions(diagonal, -1)[:, None]
    a = sum(ops.where(ops.equal(offset, i), part[..., None], 0) for i, part in enumerate((below, diagonal, above), -1))
    return below, diagonal, above, ops.solve(a, b), _success(b)


@_routine("getrf_ffi")
@_routine("getrf")
def getrf(*inputs: Value) -> Values:
    """The status is the first place on the diagonal that has a zero, counted from 1."""
    factors, swaps = packed_lu(inputs[-1])
    is_zero = ops.equal(diagonal_of(factors), 0)[..., : ops.shape(swaps)[-1]]
    return factors, swaps, ops.argmax(ops.pad(is_zero, [*[[0, 0]] * (is_zero.rank - 1), [1, 0]]), -1).astype(INT32)


_routine("geqrf_ffi")(packed_qr)
_routine("orgqr_ffi", "ungqr_ffi")(householder_product)


@_routine("geqrf")
def early_geqrf(*inputs: Value, results: list[Type]) -> Values:
    return _with_workspace([*packed_qr(inputs[-1]), _success(inputs[-1])], results)


@_routine("orgqr", "ungqr")
def early_orgqr(*inputs: Value, results: list[Type]) -> Values:
    return _with_workspace([householder_product(*inputs[-2:]), _success(inputs[-2])], results)


@_routine("syevd_ffi", "heevd_ffi")
def syevd(a: Value, *, uplo: int, mode: int) -> Values:
    values, vectors = ops.eigh(a if _is(uplo, "L", "U") else adjoint(a))
    return vectors if _is(mode, "V", "N") else a, values.astype(dtypes.real_part(a.dtype)), _success(a)


@_routine("syevd", "heevd")
def early_syevd(lower: Value, _count: Value, _size: Value, a: Value, *, results: list[Type]) -> Values:
    return _with_workspace(syevd(a, uplo=_option(lower, "UL"), mode=ord("V")), results)


@_routine("gesdd_ffi")
@_routine("gesvd_ffi")
def gesdd(a: Value, *, mode: int, results: list[Type]) -> Values:
    if chr(mode) == "N":
        values, left, right = ops.singular_values(a), _unused(results[2]), _unused(results[3])
    else:
        values, left, columns = ops.svd(a, full=_is(mode, "A", "S"))
        right = adjoint(columns)
    return a, values.astype(dtypes.real_part(a.dtype)), left, right, _success(a)


@_routine("gesdd")
def early_gesdd(is_full: Value, has_vectors: Value, *others: Value, results: list[Type]) -> Values:
    mode = _option(is_full, "SA") if has_vectors.require("an option").item() else ord("N")
    return _with_workspace(gesdd(others[-1], mode=mode, results=results), results)
