"""The options of `convert` that change a model's inputs and outputs before it is written."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from graphlift.api.editing import with_layouts, with_names, with_open_batch
from graphlift.api.graph import Graph, as_names, source_of
from graphlift.data.results.writing import save_arrays
from graphlift.errors import InputError
from graphlift.ir import Array

_TO_NCHW, _TO_NHWC = (0, 3, 1, 2), (0, 2, 3, 1)


@dataclass(frozen=True)
class Adapted:
    """The graph to write, and how it differs from the original. Inputs and outputs go by the original's names."""

    original: Graph
    graph: Graph
    layouts: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # how each is transposed
    renamed: Mapping[str, str] = field(default_factory=dict)  # what each is called in `graph`
    first_state: Mapping[str, Array] = field(default_factory=dict)  # by the names in `graph`


def _with_state(model: Adapted, _: bool) -> Adapted:
    if not (state := model.graph.state):
        raise InputError("--state was given, but the model has no state")
    return replace(model, graph=model.graph.with_state(), first_state=state)


def _with_open_batch(model: Adapted, _: bool) -> Adapted:
    return replace(model, graph=with_open_batch(model.graph))


def _renamed(model: Adapted, names: Mapping[str, str]) -> Adapted:
    own = {*model.graph.inputs, *model.graph.outputs}
    renamed = {
        old if old in own else _among(model.original, [old], "inputs", "outputs")[0]: names[old] for old in names
    }
    state = {renamed.get(name, name): first for name, first in model.first_state.items()}
    return replace(model, graph=with_names(model.graph, renamed), renamed=renamed, first_state=state)


def _transposed(side: str, permutation: tuple[int, ...], model: Adapted, names: Sequence[str] | str) -> Adapted:
    layouts = dict.fromkeys(_among(model.original, as_names(names) or (), side), permutation)
    if twice := layouts.keys() & model.layouts.keys():
        raise InputError(f"two layouts are asked for {min(twice)!r}")
    return replace(model, graph=with_layouts(model.graph, layouts), layouts={**model.layouts, **layouts})


def _among(graph: Graph, names: Sequence[str], *sides: str) -> list[str]:
    canonical = source_of(graph).canonical
    own = {canonical(name): name for side in sides for name in getattr(graph, side)}
    if strangers := [name for name in names if canonical(name) not in own]:
        raise InputError(f"{strangers[0]!r} is not among the {' and '.join(sides)}, {list(own.values())}")
    return [own[canonical(name)] for name in names]


# Each keyword of `convert` with its step, in the order in which they apply.
ADAPTERS: dict[str, Callable[[Adapted, Any], Adapted]] = {
    "state": _with_state,
    "open_batch": _with_open_batch,
    "inputs_as_nchw": partial(_transposed, "inputs", _TO_NCHW),
    "outputs_as_nchw": partial(_transposed, "outputs", _TO_NCHW),
    "inputs_as_nhwc": partial(_transposed, "inputs", _TO_NHWC),
    "outputs_as_nhwc": partial(_transposed, "outputs", _TO_NHWC),
    "rename": _renamed,
}


def adapted(graph: Graph, options: Mapping[str, Any]) -> Adapted:
    model = Adapted(graph, graph)
    for keyword, step in ADAPTERS.items():
        if options.get(keyword):
            model = step(model, options[keyword])
    return model


def save_first_state(model: Adapted, written: Mapping[str, str], beside: Path) -> None:
    """What to feed to the first call, under the names in the file, goes into NAME.state.npz."""
    if model.first_state:
        arrays = {written[name]: first for name, first in model.first_state.items()}
        save_arrays(arrays, state_path(beside))


def state_path(model_file: Path) -> Path:
    return model_file.with_name(f"{model_file.name if model_file.is_dir() else model_file.stem}.state.npz")
