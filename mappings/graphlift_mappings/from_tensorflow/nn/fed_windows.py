"""Max pooling by a window that is known only when the model runs: along each axis in turn, a gather and a maximum."""

from __future__ import annotations

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Value
from graphlift.ir.dtypes import INT64
from graphlift.ops.helpers import count_to, provided, with_rank


class FedWindow:
    def __init__(self, ksize: Value, strides: Value, padding: str, data_format: str) -> None:
        if data_format == "NCHW_VECT_C":
            raise UnsupportedError("the layout NCHW_VECT_C is not supported")
        self._is_padded = padding == "SAME"
        self._axes = (3, 2, 1) if data_format == "NHWC" else (3, 2)  # only channels that are last can be pooled
        numbers = ops.stack(*(ops.ensure_shape(x, dims=(4,)).astype(INT64) for x in (ksize, strides)))
        numbers = provided(numbers, numbers > 0, "ksize and strides must be positive")
        is_plain = ops.equal(numbers[:, : min(self._axes)], 1)
        self._sizes, self._strides = provided(numbers, is_plain, "ksize and strides must be 1 for the batch")

    def _windows(self, x: Value, axis: int) -> Value:
        """`x` with [windows, taps] in place of `axis`. A tap in the padding repeats the nearest element."""
        length, size, stride = ops.shape(x)[axis], self._sizes[axis], self._strides[axis]
        count = ((length - 1 if self._is_padded else length - size) + stride) // stride
        before = ops.maximum((count - 1) * stride + size - length, 0) // 2
        taps = (count_to(count) * stride - before)[:, None] + count_to(size)
        return ops.gather(x, ops.clip(taps, 0, length - 1), axis=axis)

    def maxima(self, x: Value) -> Value:
        x = with_rank(x, 4)
        for axis in self._axes:
            x = ops.reduce_max(self._windows(x, axis), [axis + 1])
        return x

    def from_maxima(self, x: Value, _y: Value, g: Value) -> Value:
        """The elements of `g` where `x` has the first maximum of each window."""
        x, g = with_rank(x, 4), with_rank(g, 4)
        for axis in self._axes:
            first = ops.argmax(self._windows(x, axis), axis + 1, keepdims=True)
            x, g = (
                ops.squeeze(ops.gather_elements(self._windows(source, axis), first, axis=axis + 1), [axis + 1])
                for source in (x, g)
            )
        return g

    def to_maxima(self, x: Value, y: Value, g: Value) -> Value:
        # Imported late, because it loads many op families that a plain network does not need.
        from graphlift.autodiff import pull_back

        return pull_back(lambda source: self.from_maxima(x, y, source), x, g)
