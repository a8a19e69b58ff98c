"""Recognising `alpha * a @ b + beta * c`, of matrices that may be transposed, for a target that has one op for it."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.ir import Graph, Node, Value
from graphlift.ir.dtypes import FLOAT32, FLOAT64
from graphlift.passes.matching import known, made_by, named
from graphlift.passes.rewriting import rewrite, sole_readers
from graphlift.passes.rounding import fragile_values

_FACTOR = known("factor").where(lambda x: x.shape == () and x.dtype == FLOAT32 and 0 < abs(x.require()) < float("inf"))
_PRODUCT = made_by(ops.matmul, named("a"), named("b")).named("product")
_TERM = (_PRODUCT | _PRODUCT * _FACTOR).named("term")
_SUM = _TERM + named("c") | made_by(ops.bias_add, _TERM, named("c"), axis=named("axis").where(lambda x: x in (1, -1)))
_SCALED = named("c") * _FACTOR
_TRANSPOSED = made_by(ops.transpose, named("x"), perm=(1, 0))


def as_gemms(graph: Graph) -> Graph:
    """`graph` with `gemm` for each product of two matrices that has a sum, a factor or a transpose to take in."""
    if not any(node.op is ops.matmul and _is_of_matrices(*node.operands) for node in graph.walk()):
        return graph
    sole, fragile = sole_readers(graph), fragile_values(graph)
    plans = {node: plan for node in graph.walk() if (plan := _plan(node, sole, fragile))}
    new: dict[Value | None, Value] = {}

    def visit(node: Node, inputs: list[Any]) -> Value | None:
        new.update(zip(node.inputs, inputs))
        if node not in plans:
            return None
        operands, attrs = plans[node]
        result: Value = ops.gemm(*(new[x] for x in operands), **attrs)
        return result

    return rewrite(graph, visit) if plans else graph


def _is_of_matrices(a: Value, b: Value) -> bool:
    return a.dtype in (FLOAT32, FLOAT64) and len(a.shape or ()) == len(b.shape or ()) == 2


def _plan(node: Node, sole: dict[Value, Node], fragile: set[Value]) -> tuple[list[Value], dict[str, Any]] | None:
    """The inputs and attributes of the `gemm` that gives the result of `node`."""
    for found in (_SUM | _TERM).search(node.outputs[0], {}) if node.outputs else ():
        y, product = node.outputs[0], found["product"]
        is_inner = all(x is y or x in sole for x in (product, found["term"]))
        if not (_is_of_matrices(found["a"], found["b"]) and is_inner) or (y is not product and y in fragile):
            continue
        if node.op is ops.add and not _broadcasts_to(found["c"], product):
            continue
        operands, attrs = [], {"alpha": found["factor"].require().item()} if "factor" in found else {}
        for name in "ab":
            turned = _TRANSPOSED.match(found[name])
            operands.append(turned["x"] if turned else found[name])
            attrs |= {f"transpose_{name}": True} if turned else {}
        if "c" in found:
            scaled = _SCALED.match(found["c"])
            operands.append(scaled["c"] if scaled else found["c"])
            attrs |= {"beta": scaled["factor"].require().item()} if scaled else {}
        return (operands, attrs) if attrs or "c" in found else None
    return None


def _broadcasts_to(c: Value, product: Value) -> bool:
    """Whether adding `c` surely leaves the shape of `product` as it is. An open length might be 1."""
    if c.shape is None or c.rank > 2:
        return False
    return all(own == 1 or (isinstance(n, int) and n != 1) for own, n in zip(c.dims[::-1], product.dims[::-1]))
