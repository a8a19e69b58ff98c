"""The `fast` extra: float32 kernels, compiled by numba. Importing it loads numba."""

from graphlift.runtime.fast.selection import lowered, tuned

__all__ = ["lowered", "tuned"]
