"""From a model.json to an opened TensorFlow or Keras model."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphlift.errors import ModelError
from graphlift.formats.files import beside, map_file
from graphlift.formats.keras.containers import Files, SavedModel, major_version, reading
from graphlift.formats.keras.layers import Layer, parse_layer
from graphlift.formats.keras.source import KerasSource
from graphlift.formats.keras.variables import assign_by_name, slots, trainable_first
from graphlift.formats.source import Contents, Description, Source
from graphlift.formats.tensorflow.read.containers import open_container
from graphlift.formats.tensorflow.read.source import TensorFlowSource
from graphlift.formats.tfjs import MODEL
from graphlift.formats.tfjs.graphs import meta_graph
from graphlift.formats.tfjs.weights import read_weights, shard_names
from graphlift.ir import Array


class _Files(Source):
    """What both kinds of model have in common."""

    format = "tfjs"
    text: bytes
    shards: list[str]
    facts: dict[str, str]

    def describe(self) -> Description:
        described: Description = super().describe()  # type: ignore[safe-super]
        return replace(described, facts=described.facts | self.facts)

    def data_files(self) -> list[str]:
        return self.shards

    def contents(self) -> Contents:
        with self.in_use():
            shards = {name: map_file(beside(self.path, name)) for name in self.shards if self.path}
        return Contents({MODEL: self.text, **shards})


class GraphModel(_Files, TensorFlowSource):
    pass


class LayersModel(_Files, KerasSource):
    pass


def read(source: Any) -> Source:
    path = source / MODEL if isinstance(source, Path) and source.is_dir() else source
    path = path if isinstance(path, Path) else None
    with reading():
        text = path.read_bytes() if path else bytes(source)
        model = json.loads(text)
        if "modelTopology" not in model or "weightsManifest" not in model:
            raise ModelError("a TensorFlow.js model has a modelTopology and a weightsManifest, but this lacks one")
        weights = read_weights(model["weightsManifest"], path)
        opened: GraphModel | LayersModel
        if "node" in model["modelTopology"]:
            opened = GraphModel(open_container(memoryview(meta_graph(model, weights)), None, None))
        else:
            opened = LayersModel(_layers_model(model["modelTopology"], weights), path)
        opened.path, opened.text, opened.shards = path, text, shard_names(model["weightsManifest"])
        kind = "graph model" if isinstance(opened, GraphModel) else "layers model"
        opened.facts = {"container": kind, "converter": str(model.get("convertedBy") or "none")}
    return opened


def _layers_model(topology: Mapping[str, Any], weights: Mapping[str, Array]) -> SavedModel:
    config, release = topology.get("model_config", topology), str(topology.get("keras_version", "2"))
    model = parse_layer(config, version := major_version(release))
    assign_by_name(model, list(weights.items()))
    return SavedModel(model, config, release, "layers model", lambda: _as_hdf5(model, config, version))


def _as_hdf5(model: Layer, config: Any, version: int) -> Files:
    """The .h5 file that the model was converted from, for Keras to run."""
    import h5py

    with h5py.File(buffer := io.BytesIO(), "w") as file:
        file.attrs.update(model_config=json.dumps(config), keras_version=f"{version}.0")
        weights = file.create_group("model_weights")
        weights.attrs.update(layer_names=list(model.children), keras_version=f"{version}.0")
        for name, layer in model.children.items():
            group, ordered = weights.require_group(name), trainable_first(slots(layer, version))
            group.update({str(position): slot.layer.variables[slot.name] for position, slot in enumerate(ordered)})
            group.attrs["weight_names"] = [str(position).encode() for position in range(len(ordered))]
    return {"model.h5": buffer.getvalue()}
