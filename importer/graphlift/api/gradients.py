"""The gradient of a graph, for any of its named tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from graphlift import autodiff, ir
from graphlift.api.building import wrap
from graphlift.api.cut import Cut
from graphlift.api.graph import Graph, as_names
from graphlift.errors import InputError, NotStaticError, UnsupportedError
from graphlift.ir import Scope, Value, dtypes
from graphlift.ir.graph import ancestors
from graphlift.ir.tracing import building
from graphlift.passes import replay


@building()
def grad(graph: Graph, of: str | None = None, wrt: Sequence[str] | str | None = None) -> Graph:
    """A graph with the same inputs, whose outputs are the gradients of the sum of `of` with respect to each of `wrt`.

    `wrt` may name inputs, weights and inner tensors; by default it is the floating-point inputs. `of` may be left out
    where there is one output. The gradient for `x` is called `grad/x`.
    """
    if not isinstance(graph, Graph):
        raise InputError(f"grad takes a graph from load or build, not {graph!r:.60}")
    with graph._cut.source.in_use():
        of = next(iter(graph.outputs)) if of is None and len(graph.outputs) == 1 else of
        if not isinstance(of, str):
            raise InputError(f"name one tensor to differentiate with of=; the outputs are {list(graph.outputs)}")
        floats = [name for name, value in graph.inputs.items() if dtypes.kind(value.dtype) == "f"]
        names = as_names(floats if wrt is None else wrt)
        if not names or not all(isinstance(name, str) for name in names):
            raise InputError("name the floating-point inputs, weights or inner tensors to differentiate for with wrt=")
        try:
            return wrap(_gradient_graph(graph._cut, of, names), graph._cut.source.mapped_files)
        except NotStaticError as error:
            raise graph._cut.advised(error) from None


def _gradient_graph(cut: Cut, of: str, names: Sequence[str]) -> ir.Graph:
    cut = cut.changed(list(cut.inputs), [of, *names])
    with Scope() as scope:
        inputs = {name: scope.parameter(type) for name, type in cut.inputs.items()}
        # `of` is left out of this import, so that each variable still has its initial value.
        tensors = replace(cut, outputs=dict.fromkeys(names)).emit(inputs)
        weights = {name: value for name, value in tensors.items() if value.is_constant}
        groups = _independent_groups({name: tensors[name] for name in names})
        drawn = Counter({node.origin for node in ancestors(map(tensors.__getitem__, names)) if node.is_random})
        gradients: dict[str, Value] = {}
        for group in groups:
            part, arguments = _cut_at(cut, inputs, of, group)
            drawn.update({node.origin for node in part.nodes if node.is_random})
            found = replay(autodiff.gradients(part, list(group)), arguments, swaps=_share(part, weights))
            gradients.update(zip(group, found))
    if twice := [origin for origin, count in drawn.items() if count > 1]:
        raise UnsupportedError(
            f"the random {twice[0] or 'op'} would be drawn twice: ask for one inner tensor at a time, or feed the draw"
        )
    outputs: dict[str, Value] = {}
    for name in names:
        label = f"grad/{name}"
        while label == of or any(label in taken for taken in (outputs, inputs, weights)):
            label = f"grad/{label}"
        outputs[label] = gradients[name]
    # Other tensors lose their names: each may have been computed twice, and a name can refer to only one of the copies.
    return ir.Graph(inputs, outputs, scope.effects, weights | (groups[0] if len(groups) == 1 else {}))


def _independent_groups(tensors: Mapping[str, Value]) -> list[dict[str, Value]]:
    """Inputs and weights depend on nothing, so one backward pass serves them all. Any other tensor gets its own."""
    leaves = {name: value for value, name in {v: n for n, v in tensors.items() if v.node is None}.items()}
    return [group for group in (leaves, *({n: v} for n, v in tensors.items() if n not in leaves)) if group]


def _cut_at(cut: Cut, inputs: dict[str, Value], of: str, group: dict[str, Value]) -> tuple[ir.Graph, list[Value]]:
    """Import the source again with `group` as inputs, so that constant folding cannot hide any use of them."""
    canonical = cut.source.canonical
    cut_at = set(map(canonical, group))
    given = {**{name: value for name, value in inputs.items() if canonical(name) not in cut_at}, **group}
    bound = {name: array for name, array in cut.bound.items() if name not in cut_at}
    part = Cut(cut.source, {name: value.type for name, value in given.items()}, {of: None}, bound).attempt
    if isinstance(part, NotStaticError):
        raise part
    return part, list(given.values())


def _share(part: ir.Graph, weights: dict[str, Value]) -> dict[Value, Value]:
    """Map each constant of `part` to the weight of the same name, and add new ones to `weights`.

    Each import makes its own constants, so without this the passes would not share their weights.
    """
    named = {name: value for name, value in part.names.items() if value.is_constant}
    swaps = {value: weights[name] for name, value in named.items() if name in weights}
    for name, value in named.items():
        weights.setdefault(name, swaps.get(value, value))
    return swaps
