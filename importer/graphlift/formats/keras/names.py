"""What a model's tensors and weights are called."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from graphlift.errors import InputError, nearest
from graphlift.formats.keras.config import leaves
from graphlift.formats.keras.layers import Layer
from graphlift.formats.keras.steps import Steps, Tensor
from graphlift.ir import Array


class Names:
    """A tensor goes by its step's name, with `:1` for the second output. The model's outputs have the first choice."""

    def __init__(self, model: Layer, steps: Steps, version: int) -> None:
        assert model.network
        self.outputs = _output_names(steps.outputs, version)
        self.tensors = dict(zip(self.outputs, steps.outputs))  # by every spelling
        self._canonical = {tensor: name for name, tensor in reversed(self.tensors.items())}
        # The keys that Keras gives the inputs and outputs of an exported model.
        aliases = {f"output_{position}": tensor for position, tensor in enumerate(steps.outputs)}
        for nest, tensors in ((model.network.outputs, steps.outputs), (model.network.inputs, steps.inputs)):
            if isinstance(nest, dict):
                aliases |= zip((key for key in sorted(nest) for _ in leaves(nest[key])), tensors)
        if len(steps.inputs) == 1 and steps.inputs[0].step.layer.config.get("implied"):
            aliases["input_layer"] = steps.inputs[0]  # Keras 3's name for it
        self._steps = {step.name: step for step in reversed(steps.steps)}
        for tensor in steps.inputs:
            self.of(tensor)
        self.aliases = {name: self.of(x) for name, x in aliases.items() if self.tensors.setdefault(name, x) == x}
        for step in steps.steps:
            self.of(Tensor(step))
        self.weights = {name: array for name, array in _weights(model, "") if name not in self.tensors}

    def of(self, tensor: Tensor) -> str:
        """The one spelling of a tensor's name."""
        if tensor not in self._canonical:
            name = _plain_name(tensor)
            while self.tensors.setdefault(name, tensor) != tensor:
                name += f":{tensor.index}"
            self._canonical[tensor] = name
        return self._canonical[tensor]

    def canonical(self, name: str) -> str:
        if name in self.weights:
            return name
        if name in self.tensors:
            return self.of(self.tensors[name])
        if name in self._steps:
            return self.of(Tensor(self._steps[name]))
        if (parts := re.fullmatch(r"(?s)(.*):([0-9]{1,9})", name)) and parts[1] in self._steps:
            return self.of(Tensor(self._steps[parts[1]], int(parts[2])))
        raise InputError(f"there is no tensor called {name!r}{nearest(name, [*self.tensors, *self.weights])}")


def _plain_name(tensor: Tensor) -> str:
    return f"{tensor.step.name}:{tensor.index}" if tensor.index else tensor.step.name


def _output_names(outputs: list[Tensor], version: int) -> list[str]:
    """Keras's `output_names`: each is its layer's. Keras 2 numbers one that is taken, where Keras 3 repeats it."""
    names: dict[str, None] = {}
    counts = Counter[str]()
    for tensor in outputs:
        name = layer = tensor.step.layer.name
        if version == 3 and name in names:
            name = _plain_name(tensor)
        while name in names:
            counts[layer] += 1
            name = f"{layer}_{counts[layer]}"
        names[name] = None
    return list(names)


def _weights(layer: Layer, path: str) -> Iterator[tuple[str, Array]]:
    for name, array in layer.variables.items():
        yield path + name, array
    for key, child in layer.children.items():
        yield from _weights(child, f"{path}{key}/")
