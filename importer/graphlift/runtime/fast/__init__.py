"""The `fast` extra: float32 kernels, compiled by numba, for what BLAS does not cover. Importing it loads numba."""

from graphlift.runtime.fast.selection import lowered, tuned

__all__ = ["lowered", "tuned"]
