"""Determinants. ONNX has no other linear algebra."""

from __future__ import annotations

from graphlift import ops
from graphlift.mapping import to_onnx

to_onnx.same_where_it_runs(Det=ops.determinant)
