"""The `fast` extra: float32 kernels, compiled by numba. Importing it loads numba.

numba's cache watches only the file that a kernel is in. After editing what it calls, delete `__pycache__` here.
"""

from graphlift.runtime.fast.selection import lowered, tuned

__all__ = ["lowered", "tuned"]
