"""Einstein summation."""

from __future__ import annotations

from graphlift import ops
from graphlift.mapping import tensorflow

tensorflow.op("Einsum", to=ops.einsum)(lambda inputs, *, equation: ops.einsum(*inputs, equation=equation))
