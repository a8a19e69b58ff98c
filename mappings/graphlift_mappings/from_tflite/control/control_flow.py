"""Ops that call subgraphs. The variables go through a branch or a loop as further values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift import ops
from graphlift.formats.tflite.operands import Run
from graphlift.ir import Value
from graphlift.mapping import tflite
from graphlift.ops.helpers import check

# It is built on its own, before any run, and the variables start as it leaves them.
tflite.op("CALL_ONCE")(lambda *, init_subgraph_index, run: run.call(init_subgraph_index, []))


def _call(run: Run, subgraph: int, arguments: Sequence[Any], variables: dict[str, Value]) -> list[Any]:
    """The subgraph's results, and then the variables as it leaves them."""
    run.variables = dict(variables)
    return [*run.call(subgraph, arguments), *(run.variables[name] for name in variables)]


def _without_variables(run: Run, names: Sequence[str], values: Sequence[Any]) -> list[Any]:
    count = len(values) - len(names)
    run.variables = dict(zip(names, values[count:]))
    return list(values[:count])


def _choose(run: Run, branches: Sequence[tuple[Value, int]], otherwise: int, arguments: Sequence[Any]) -> list[Any]:
    """The results of the first of the subgraphs whose flag is set, or else of `otherwise`."""
    before = run.variables

    def from_branch(number: int) -> Sequence[Any]:
        if number == len(branches):
            return _call(run, otherwise, arguments, before)
        flag, subgraph = branches[number]
        return ops.cond(flag, lambda: _call(run, subgraph, arguments, before), lambda: from_branch(number + 1))

    return _without_variables(run, list(before), from_branch(0))


@tflite.op("IF")
def branch(flag: Value, *arguments: Any, then_subgraph_index: int, else_subgraph_index: int, run: Run) -> list[Any]:
    return _choose(run, [(flag, then_subgraph_index)], else_subgraph_index, arguments)


@tflite.op("STABLEHLO_CASE")
def case(index: Value, *arguments: Any, branch_subgraph_indices: Sequence[int], run: Run) -> list[Any]:
    """An index that is out of range takes the last branch."""
    *first, last = branch_subgraph_indices
    return _choose(run, [(ops.equal(index, i), subgraph) for i, subgraph in enumerate(first)], last, arguments)


@tflite.op("WHILE")
def loop(*start: Any, cond_subgraph_index: int, body_subgraph_index: int, run: Run) -> list[Any]:
    names, carried = list(run.variables), [i for i, x in enumerate(start) if isinstance(x, Value)]

    def with_handles(values: Sequence[Value]) -> list[Any]:
        return list((dict(enumerate(start)) | dict(zip(carried, values))).values())

    def call(subgraph: int, values: Sequence[Value]) -> list[Any]:
        return _call(run, subgraph, with_handles(values), dict(zip(names, values[len(carried) :])))

    def condition(*values: Value) -> Any:
        flag, *variables = call(cond_subgraph_index, values)
        check(variables == list(values[len(carried) :]), "its condition must give one bool, and assign no variable")
        return flag

    def body(*values: Value) -> list[Value]:
        results = call(body_subgraph_index, values)
        check(len(results) == len(start) + len(names), f"its body must give {len(start)} results")
        check(all(x == results[i] for i, x in enumerate(start) if i not in carried), "its body changes a handle")
        return [*(results[i] for i in carried), *results[len(start) :]]

    last = ops.while_loop(condition, body, [*(start[i] for i in carried), *run.variables.values()])
    return with_handles(_without_variables(run, names, last))


@tflite.op("STABLEHLO_COMPOSITE", hints=["name", "version", "composite_attributes", "composite_attributes_format"])
def composite(*arguments: Any, decomposition_subgraph_index: int, run: Run) -> list[Any]:
    """An op that an accelerator may know by name, with a subgraph that says what it does."""
    return run.call(decomposition_subgraph_index, arguments)
