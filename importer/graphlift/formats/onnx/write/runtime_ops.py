"""Keeping the ops of ONNX Runtime's own domain as the source has them. It runs them faster than their meaning."""

from __future__ import annotations

import warnings
from typing import Any

from graphlift.errors import InputError
from graphlift.ir import Graph, Node, Value
from graphlift.mapping import to_onnx
from graphlift.ops.control.provenance import stands_for
from graphlift.passes import rewrite

MICROSOFT = "com.microsoft"


def with_runtime_ops(graph: Graph, runtime: str | None) -> Graph:
    """`graph` with the source's nodes in place of what they were imported as, if `runtime` asks for that."""
    if runtime not in (None, "onnxruntime"):
        raise InputError(f"the target must be 'onnxruntime', not {runtime!r}")
    found = sorted({node.attrs["op"] for node in graph.walk() if node.op is stands_for})
    if found and runtime is None:
        warnings.warn(
            f"ONNX Runtime's own ops ({', '.join(found)}) are written as standard ones, which may run much more slowly;"
            ' --target onnxruntime, or runtime="onnxruntime", keeps them',
            stacklevel=2,
        )
    return rewrite(graph, _as_in_source) if found and runtime else graph


def _as_in_source(node: Node, values: list[Any]) -> tuple[Value, ...] | None:
    if node.op is not stands_for:
        return None
    places, inputs = node.attrs["places"], values[len(node.outputs) :]
    has_4_bits = any(x is not None and x.dtype.name.endswith("int4") for x in inputs)
    return to_onnx.nodes(
        node.attrs["op"],
        *inputs,
        like=node.outputs,
        since=21 if has_4_bits else 0,
        domain=MICROSOFT,
        places=places,
        attributes=node.attrs["attributes"],
    )
