"""Fourier transforms."""

from __future__ import annotations

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Type, Value
from graphlift.ir.dtypes import FLOAT32, INT32
from graphlift.ir.types import normal_axis
from graphlift.mapping import to_tflite
from graphlift.ops.helpers import dft_length, fit_axis, move_axis, vector

_LONGEST = 4096  # for which a matrix of cosines is still worth storing


@to_tflite.op(ops.dft, to="RFFT2D")
def dft(x: Value, length: Value | None, *, axis: int, inverse: bool, onesided: bool) -> Value:
    """RFFT2D takes only real signals whose length is a power of two. Any other transform is a matrix product."""
    axis, parts = normal_axis(axis, x.rank), x.length(-1)
    count = int(dft_length(x, length, axis, inverse, onesided).require("the length of the transform"))
    bins = count // 2 + 1 if onesided else count
    read, written = (bins, count) if inverse else (count, bins)
    signal = move_axis(fit_axis(x, axis, read), axis, -2)
    rows = ops.reshape(signal, [-1, read * parts])
    if onesided and not inverse and parts == 1 and x.dtype == FLOAT32 and count > 1 and count.bit_count() == 1:
        like = Type(np.dtype(np.complex64), (rows.dims[0], 1, bins))
        spectrum = to_tflite.node("RFFT2D", rows[:, None], np.array([1, count], INT32), like=like)
        rows = ops.stack(
            *(to_tflite.node(part, spectrum, like=like.with_dtype(FLOAT32)) for part in ("REAL", "IMAG")), axis=-1
        )
    elif count > _LONGEST:
        raise UnsupportedError(f"LiteRT has no Fourier transform of this kind over {count} samples")
    else:  # the transform is linear, so its matrix is what it makes of each unit vector
        units = np.eye(read * parts).reshape(-1, read, parts)
        matrix = ops.dft.compute(units, np.array(count), axis=1, inverse=inverse, onesided=onesided)  # type: ignore[misc]
        rows = rows @ ops.constant(matrix.reshape(len(units), -1), x.dtype)
    y = ops.reshape(rows, vector(ops.shape(signal)[:-2], written, 1 if onesided and inverse else 2))
    return move_axis(y, -2, axis)
