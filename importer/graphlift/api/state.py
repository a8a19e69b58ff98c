"""Models that remember something from one call to the next."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from graphlift.api.cut import Cut
from graphlift.errors import GraphliftError
from graphlift.formats.source import Interface, next_name
from graphlift.formats.state import ExplicitState
from graphlift.ir import Graph as ImportedGraph, Type

if TYPE_CHECKING:
    from graphlift.api.graph import Graph


def with_explicit_state(cut: Cut) -> Cut:
    """A state input has the shape of its first value, except for the sizes that a run may change."""
    canonical = cut.source.canonical
    whole = Interface(
        {canonical(name): type for name, type in cut.inputs.items()},
        {canonical(name): type for name, type in cut.outputs.items()},
    )
    types = {name: Type(first.dtype, first.shape) for name, first in cut.state.items()}
    while True:
        explicit = replace(
            cut,
            source=ExplicitState(cut.source, whole, types),
            inputs=cut.inputs | types,
            outputs=cut.outputs | {next_name(name): type for name, type in types.items()},
        )
        if not isinstance(graph := explicit.attempt, ImportedGraph):
            return explicit
        wider = {name: _holding_both(type, graph.outputs[next_name(name)].type) for name, type in types.items()}
        if wider == types:
            return explicit
        types = wider


def _holding_both(first: Type, last: Type) -> Type:
    if first.shape is None or last.shape is None or len(first.shape) != len(last.shape):
        return first.with_shape(None)
    return first.with_shape(size if size == other else None for size, other in zip(first.shape, last.shape))


def carrying(graph: Graph) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
    """A function like `graph.run`, in which each call starts from the state that the previous call left."""
    explicit, state = graph.with_state(), graph.state

    def run(feeds: Mapping[str, Any]) -> dict[str, Any]:
        results = explicit.run({**feeds, **state})
        state.update({name: results.pop(next_name(name)) for name in state})
        return results

    return run


def state_notice(graph: Graph, effect: str) -> str:
    """The warning for a model that has state, or "" if it has none. `effect` says what `--state` would do."""
    try:
        names = list(graph.state)
    except GraphliftError:  # only a model that assigns variables can fail here
        return f"the model assigns variables, and each call starts from their saved values; --state {effect}"
    listed = ", ".join(map(repr, names[:3])) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
    notice = f"the model has state ({listed}), and each call starts from the saved values; --state {effect}"
    return notice if names else ""
