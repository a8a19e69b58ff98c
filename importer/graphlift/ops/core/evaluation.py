"""Computing one node: the driver around the kernels, shared by eager calls, folding and the executor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from graphlift._limits import limits
from graphlift.errors import GraphliftError, OpError, RunError
from graphlift.ir import Array, Graph, Node, Type, Value, dtypes, trace
from graphlift.ir.tracing import DATA_FAULTS, as_values, blamed, coming_from, current_scope

Runnable: TypeAlias = Callable[..., Sequence[Any]]

# Scratch state that lasts for one run, and the part of it that belongs to the random node that is running.
run_state: ContextVar[dict[Any, Any]] = ContextVar("run_state")
node_state: ContextVar[dict[Any, Any]] = ContextVar("node_state")


def expand(node: Node, inputs: Sequence[Value | None]) -> list[Value]:
    """Build a composite's body on `inputs`. Narrow floats are widened, so that the op still rounds once."""
    if not (node.op.traits.raw or node.op.traits.moves):
        inputs = [x if x is None or dtypes.kind(x.dtype) != "f" else x.astype(dtypes.widened(x.dtype)) for x in inputs]
    results = as_values(node.op.body(*inputs, **node.attrs))
    return [result.astype(output.dtype) for result, output in zip(results, node.outputs, strict=True)]


def runnable(node: Node, prepare: Callable[[Graph], Runnable]) -> Runnable:
    """A function from the node's input arrays to its results. `prepare` makes such a function of a subgraph."""
    function = driven(node, prepare)
    return function if node.is_tuple else lambda *arrays: [function(*arrays)]


def driven(node: Node, prepare: Callable[[Graph], Runnable]) -> Callable[..., Any]:
    """As `runnable`, but a single result comes as it is."""
    op = node.op
    if op.compute is None:
        return partial(_run_body, node) if node.is_tuple else lambda *arrays: _run_body(node, *arrays)[0]

    attrs = {name: prepare(attr) if isinstance(attr, Graph) else attr for name, attr in node.attrs.items()}
    kernel = partial(op.compute, **attrs)
    wanted = [None if value.type.nest else value.dtype for value in node.outputs]
    keeps_dtypes = op.traits.raw or op.traits.moves or op.traits.containers
    widens = not keeps_dtypes and any(dtypes.widened(value.dtype) != value.dtype for value in node.operands)
    # If some sizes were unknown until now, the rule runs again on them, because it is also the validity check.
    rechecks = (
        op.infer and not op.traits.containers and not all(v.type.is_static for v in (*node.operands, *node.outputs))
    )

    def run(*arrays: Any) -> Any:
        if rechecks:
            check_sizes(op.infer(*(None if x is None else Value.of(x) for x in arrays), **node.attrs))
        if widens:
            arrays = tuple(None if x is None else x.astype(dtypes.widened(x.dtype), copy=False) for x in arrays)
        if op.traits.random:
            node_state.set(run_state.get().setdefault(node, {}))
        results = kernel(*arrays)
        if not node.is_tuple:
            return results if wanted[0] is None else np.asarray(results, wanted[0])
        return [x if dtype is None else np.asarray(x, dtype) for x, dtype in zip(results, wanted)]

    return run


def _run_body(node: Node, *arrays: Any) -> Sequence[Any]:
    """Build a composite that was not inlined again on its actual inputs, whose shapes and values are now known."""

    def actual(old: Value | None, array: Any) -> Value | None:
        return old if old is None or old.type.nest else Value.of(array)

    with coming_from(node.origin):
        (body,), containers = trace(lambda: expand(node, list(map(actual, node.inputs, arrays))))
    return interpreter(body)(*(arrays[node.inputs.index(value)] for value in containers))


def check_sizes(types: Type | Sequence[Type]) -> None:
    for type in [types] if isinstance(types, Type) else types:
        limits.check("tensor_bytes", type.nbytes or 0)


def interpreter(graph: Graph) -> Runnable:
    """The plainest way to run a graph. The runtime has the fast one."""
    steps = [(node, runnable(node, interpreter)) for node in graph.nodes]
    constants: dict[Value | None, Any] = {None: None, **{value: value.static for value in graph.constants()}}

    def run(*arrays: Any) -> list[Any]:
        known: dict[Value | None, Any] = {**constants, **dict(zip(graph.inputs.values(), arrays))}
        for node, step in steps:
            check_sizes([value.type for value in node.outputs])
            known.update(zip(node.outputs, step(*(known[value] for value in node.inputs))))
        return [known[value] for value in graph.outputs.values()]

    return run


def evaluate(node: Node, arrays: Sequence[Any], fault: type[GraphliftError] = RunError) -> Sequence[Any]:
    """Run one node now."""
    check_sizes([value.type for value in node.outputs])
    tracing, state = current_scope.set(None), run_state.set({})
    try:
        with np.errstate(all="ignore"):
            return runnable(node, interpreter)(*arrays)
    except (GraphliftError, *DATA_FAULTS) as error:
        raise blamed(error, str(node), fault) from error.__cause__
    finally:
        current_scope.reset(tracing)
        run_state.reset(state)


def run_eagerly(node: Node, out: Array | None) -> Sequence[Any]:
    """Run a node whose inputs are constants. The results are the caller's own: `out`, or fresh arrays."""
    arrays = [None if value is None else value.static for value in node.inputs]
    if out is not None and (len(node.outputs) != 1 or not isinstance(out, np.ndarray) or not out.flags.writeable):
        raise OpError(f"{node.op.name}: out= takes one writable array, for an op with one result")
    if out is not None and Type(out.dtype, out.shape) != node.outputs[0].type:
        raise OpError(f"{node.op.name}: out is {Type(out.dtype, out.shape)}, but the result is {node.outputs[0].type}")
    results = evaluate(node, arrays)
    if out is not None:
        out[...] = results[0]
        return [out]
    return [result.copy() if _borrows(result, arrays) else result for result in results]


def _borrows(result: Any, arrays: Sequence[Array | None]) -> bool:
    if not isinstance(result, np.ndarray):
        return False
    return not result.flags.writeable or any(x is not None and np.may_share_memory(result, x) for x in arrays)
