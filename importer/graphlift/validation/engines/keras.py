"""Keras, of the major version that saved the model. It reads the file itself, and runs it at `training=False`."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from graphlift.api.graph import Graph, cut_of, source_of
from graphlift.errors import UnsupportedError
from graphlift.formats.keras.config import leaves
from graphlift.formats.keras.containers import release_numbers
from graphlift.formats.keras.layers import INPUT, PACKAGES, Layer, is_registered
from graphlift.formats.keras.loading import counterparts, load_in_keras
from graphlift.formats.keras.source import KerasSource
from graphlift.formats.keras.steps import Step, Tensor
from graphlift.ir import dtypes
from graphlift.validation.engines.engine import Engine, EngineError


class Keras(Engine):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        source = source_of(graph)
        assert isinstance(source, KerasSource)
        self._source, self._package = source, PACKAGES[source.version]
        kinds = {layer.kind for layer in source.model.walk()}
        if any(is_registered("keras", kind) and not is_registered(self._package, kind) for kind in kinds):
            self._package = "keras"  # the only one that can build it
        self.name = "Keras 3" if self._package == "keras" else "Keras 2"
        self._results: dict[Step, list[Any]] = {}  # of the run under way

    def load(self) -> None:
        with self.blaming():
            _ = self._program

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        return self.trace(feeds, ())

    def trace(self, feeds: Mapping[str, Any], tensors: Sequence[str]) -> dict[str, Any]:
        known = self._source.names.tensors
        inner = {name: known[name] for name in tensors if name in known}
        with self.blaming():
            outputs, results = self._program([feeds[name] for name in self.graph.inputs])
            found = {Tensor(step, index): x for step, own in zip(self._watched, results) for index, x in enumerate(own)}
            found |= zip(self._ends, outputs, strict=True)
            wanted = {name: tensor for name, tensor in inner.items() if tensor in found}
            wanted |= self._named(self.graph.outputs)
            return {name: self._as_array(found[tensor]) for name, tensor in wanted.items()}

    def reset(self) -> None:
        if not any(layer.config.get("stateful") for layer in self._source.model.walk()):
            return
        self.load()
        for layer, built in self._layers.items():
            if layer.config.get("stateful") and hasattr(built, "reset_states"):
                built.reset_states()

    def _named(self, names: Mapping[str, Any]) -> dict[str, Tensor]:
        tensors = self._source.tensors(list(names))
        if len(tensors) != len(names) or cut_of(self.graph).bound:
            raise EngineError(f"{self.name} cannot take or give a weight as a tensor")
        return dict(zip(names, tensors))

    @cached_property
    def _layers(self) -> dict[Layer, Any]:
        try:
            with self._source.in_use():
                return counterparts(self._source.saved.model, load_in_keras(self._source.saved, self._package))
        except UnsupportedError as error:
            raise EngineError(error.cause) from None

    @cached_property
    def _watched(self) -> list[Step]:
        """The steps whose results can be told: those of layers that are called once."""
        steps = [step for step in self._source.steps.steps if step.layer in self._layers and step.layer.kind != INPUT]
        calls = Counter(id(self._layers[step.layer]) for step in steps)
        return [step for step in steps if calls[id(self._layers[step.layer])] == 1]

    @cached_property
    def _ends(self) -> list[Tensor]:
        """The outputs of the model that Keras runs. For a tensor in a nested model, that is the nested model's."""
        outputs = list(self._named(self.graph.outputs).values())
        if self._is_whole(outputs):
            return self._source.steps.outputs
        outermost = {step.name: step for step in self._source.steps.steps if self._is_outermost(step)}
        for tensor in outputs:
            if not (self._is_outermost(tensor.step) or tensor.step in self._watched):
                raise EngineError(f"{self.name} cannot give {tensor.step.name!r}, a shared layer of a nested model")
        around = (
            next(x for name, x in outermost.items() if f"{tensor.step.name}/".startswith(f"{name}/"))
            for tensor in outputs
        )
        return [tensor if step is tensor.step else Tensor(step) for tensor, step in zip(outputs, around)]

    def _is_whole(self, outputs: list[Tensor]) -> bool:
        steps = self._source.steps
        has_own_inputs = set(self._named(self.graph.inputs).values()) == set(steps.inputs)
        return has_own_inputs and all(x in steps.outputs or x.step in self._watched for x in outputs)

    def _is_outermost(self, step: Step) -> bool:
        return self._source.model.children.get(step.path) is step.layer

    def _symbol(self, model: Any, tensor: Tensor) -> Any:
        """Keras's own symbolic tensor."""
        if not self._is_outermost(tensor.step):
            raise EngineError(f"{self.name} cannot be fed {tensor.step.name!r}, which is in a nested model")
        if tensor in self._source.steps.inputs:
            return model.inputs[self._source.steps.inputs.index(tensor)]
        graph = getattr(model, "_functional", None) or model
        own = {id(node) for nodes in graph._nodes_by_depth.values() for node in nodes}
        nodes = [node for node in self._layers[tensor.step.layer]._inbound_nodes if id(node) in own]
        calls = [step for step in self._source.steps.steps if step.layer is tensor.step.layer]
        return list(leaves(nodes[calls.index(tensor.step)].outputs))[tensor.index]

    @cached_property
    def _program(self) -> Callable[[list[Any]], Any]:
        """From the graph's inputs to the results at `_ends`, and those of the `_watched` steps."""
        import tensorflow as tf

        whole, inputs = self._layers[self._source.saved.model], list(self._named(self.graph.inputs).values())
        model, own_inputs = whole, self._source.steps.inputs
        if self._ends is not self._source.steps.outputs:
            symbols = [[self._symbol(whole, tensor) for tensor in side] for side in (inputs, self._ends)]
            model, own_inputs = sys.modules[self._package].Model(*symbols), inputs
        for step in self._watched:
            self._watch(step, self._layers[step.layer])

        def call(feeds: list[Any]) -> Any:
            self._results.clear()
            given = [tf.convert_to_tensor(feeds[inputs.index(tensor)]) for tensor in own_inputs]
            structure = getattr(model, "_inputs_struct", getattr(model, "_nested_inputs", None))
            packed = (
                given[0]
                if len(given) == 1 and not isinstance(structure, dict)
                else tf.nest.pack_sequence_as(structure, given)
            )
            outputs = list(leaves(model(packed, training=False)))
            return outputs, [self._results.get(step, []) for step in self._watched]

        # On a CPU, only TensorFlow's compiler has convolutions and pooling with channels first.
        if any(layer.config.get("data_format") == "channels_first" for layer in self._layers):
            compiled: Callable[[list[Any]], Any] = tf.function(call, jit_compile=True, autograph=False)
            return lambda feeds: compiled([tf.convert_to_tensor(x) for x in feeds])
        return call

    def _watch(self, step: Step, built: Any) -> None:
        inner = built.call
        # Such a file says `training=True` for augmentation, which its own Keras overrode and a newer one obeys.
        overrides_training = (3, 0) <= release_numbers(self._source.saved.release) < (3, 16)

        def call(*arguments: Any, **keywords: Any) -> Any:
            if overrides_training and "training" in keywords:
                keywords["training"] = False
            results = inner(*arguments, **keywords)
            self._results[step] = list(leaves(results))
            return results

        object.__setattr__(built, "call", call)

    def _as_array(self, tensor: Any) -> Any:
        result = sys.modules["keras"].ops.convert_to_numpy(tensor) if not hasattr(tensor, "numpy") else tensor.numpy()
        return dtypes.as_array(result, dtypes.STRING) if isinstance(result, bytes) else np.asarray(result)
