"""The op set. Each op builds a node when it is given graph values, and runs at once when it is given arrays."""

import importlib

from graphlift._lazy import export_from_stub

export_from_stub(__name__)

# These give graph values their operators, such as `+`, `@` and indexing.
for _family in ("math.elementwise", "linalg.products", "array.slicing"):
    importlib.import_module(f"{__name__}.{_family}")
