"""A model as one flat set of steps, each a call of a layer. Nested models are opened up."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphlift._limits import limits
from graphlift.errors import ModelError
from graphlift.formats.keras.config import Reference, leaves, map_nest
from graphlift.formats.keras.layers import INPUT, Layer
from graphlift.ir import Origin


@dataclass(eq=False)
class Step:
    """An input layer's step, and a nested model's, pass their arguments on. The whole model's inputs have none."""

    name: str  # `dense`, `dense@1` for its second call, and `inner/dense` in a nested model
    path: str  # the layer's, which is the name without any call
    layer: Layer
    arguments: list[Any] = field(default_factory=list)
    keywords: dict[str, Any] = field(default_factory=dict)
    has_one_output: bool = False

    @property
    def origin(self) -> Origin:
        return Origin(self.name, self.layer.op)

    @property
    def is_input(self) -> bool:
        return self.layer.kind == INPUT and not self.arguments

    def reads(self) -> list[Tensor]:
        return tensors_in([self.arguments, self.keywords])


@dataclass(frozen=True)
class Tensor:
    step: Step
    index: int = 0


class Steps(NamedTuple):
    steps: list[Step]
    inputs: list[Tensor]
    outputs: list[Tensor]


def tensors_in(nest: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(nest) if isinstance(leaf, Tensor)]


def steps_of(model: Layer, prefix: str = "") -> Steps:
    steps: list[Step] = []
    return Steps(steps, *_add_model(model, prefix, prefix, {}, steps))


def _add_model(
    model: Layer, prefix: str, path: str, context: dict[str, Any], steps: list[Step]
) -> tuple[list[Tensor], list[Tensor]]:
    """Add the steps of one call of `model`, and return its inputs and outputs. `context` holds for all its layers."""
    assert model.network
    starts = [(name, 0) for name, layer in model.children.items() if layer.kind == INPUT]
    own = {
        (name, call): Step(prefix + name + (f"@{call}" if call else ""), path + name, model.children[name])
        for name, call in dict.fromkeys([*starts, *model.network.calls])
    }
    steps += own.values()
    limits.check("nodes", len(steps))

    def tensor(item: Any) -> Any:
        if not isinstance(item, Reference):
            return item
        if (item.layer, item.call) not in own or item.index < 0:
            raise ModelError(f"the model {model.name!r} uses call {item.call} of {item.layer!r}, which it lacks")
        return Tensor(own[item.layer, item.call], item.index)

    for key, call in model.network.calls.items():
        step = own[key]
        step.arguments, keywords = map_nest(tensor, list(call))
        step.keywords = context | {name: value for name, value in keywords.items() if value is not None}
        step.keywords |= dict.fromkeys(keywords.keys() - step.keywords.keys())
        step.has_one_output = model.kind == "Sequential"
        if step.layer.network:
            _open(step, steps)
    inputs, outputs = (tensors_in(map_nest(tensor, side)) for side in (model.network.inputs, model.network.outputs))
    if len(set(inputs)) != len(inputs) or not all(x.step.is_input and x.index == 0 for x in inputs):
        raise ModelError(f"the inputs of the model {model.name!r} must be distinct input layers")
    return inputs, outputs


def _open(step: Step, steps: list[Step]) -> None:
    assert step.layer.network
    context = {"training": step.keywords["training"]} if step.keywords.get("training") is not None else {}
    inputs, outputs = _add_model(step.layer, f"{step.name}/", f"{step.path}/", context, steps)
    given, masks = (step.arguments or [step.keywords.get("inputs")])[0], step.keywords.get("mask")
    if isinstance(given, dict):  # by the keys of its own dict of inputs, or else by their names
        declared = step.layer.network.inputs
        keys = sorted(declared) if isinstance(declared, dict) else [x.step.layer.name for x in inputs]
        given, masks = [given[key] for key in keys], masks and [masks[key] for key in keys]
    if len(given := list(leaves(given))) != len(inputs):
        raise ModelError(f"the model {step.layer.name!r} takes {len(inputs)} inputs, but is given {len(given)}")
    for tensor, argument, mask in zip(inputs, given, [*leaves(masks), *[None] * len(given)]):
        tensor.step.arguments, tensor.step.keywords = [argument], {"mask": mask}
    step.arguments, step.keywords = list(outputs), {}


def running_order(outputs: Iterable[Tensor], cut: Container[Tensor] = ()) -> list[Step]:
    """The steps that `outputs` need, each after those that it reads, not looking behind `cut`."""
    ordered: dict[Step, None] = {}
    waiting: set[Step] = set()
    pending = [tensor.step for tensor in outputs if tensor not in cut][::-1]
    while pending:
        step = pending[-1]
        if step in waiting or step in ordered:
            ordered[pending.pop()] = None
            continue
        waiting.add(step)
        for tensor in reversed(step.reads()):
            if tensor not in cut and tensor.step not in ordered:
                if tensor.step in waiting:
                    raise ModelError(f"the model has a cycle through {step.name!r} and {tensor.step.name!r}")
                pending.append(tensor.step)
    return list(ordered)


def by_depth(ordered: list[Step]) -> list[Step]:
    """The order in which Keras runs them: each as late as it can. That matters where a layer removes a mask."""
    depths: dict[Step, int] = {}
    for step in reversed(ordered):
        depth = depths.setdefault(step, 0)
        for tensor in step.reads():
            depths[tensor.step] = max(depths.get(tensor.step, 0), depth + 1)
    return sorted(filter(set(ordered).__contains__, depths), key=depths.__getitem__, reverse=True)
