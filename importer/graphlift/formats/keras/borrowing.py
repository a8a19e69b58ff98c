"""Layers that have no row, but that Keras knows: Keras traces them, and the TensorFlow table reads the trace.

These are the classes and functions that the user's own code has registered with Keras, and the few of Keras 3's own
that the table lacks. Nothing here is imported or run for any other model.
"""

from __future__ import annotations

import contextlib
import importlib.util
import io
import os
import re
import shutil
import sys
import tempfile
import warnings
import weakref
from functools import cached_property
from pathlib import Path
from typing import Any

from graphlift.errors import GraphliftError, UnsupportedError
from graphlift.formats.keras.calls import Masked
from graphlift.formats.keras.config import leaves, map_nest
from graphlift.formats.keras.containers import SavedModel
from graphlift.formats.keras.layers import INPUT, PACKAGES, Layer, is_registered
from graphlift.formats.keras.loading import counterparts, load_in_keras, names_in, reason_to_withhold
from graphlift.formats.keras.variables import is_quantized
from graphlift.formats.opening import open_source
from graphlift.formats.source import Source
from graphlift.ir import Value, dtypes


class Borrower:
    def __init__(self, saved: SavedModel) -> None:
        self._saved = saved
        self._models: dict[str, dict[Layer, Any]] = {}  # as each package has built them
        self._traces: dict[Any, Source] = {}

    def lends(self, layer: Layer) -> bool:
        return self._package_for(layer) is not None

    def _package_for(self, layer: Layer) -> str | None:
        """The package that can build `layer`."""
        own = PACKAGES[self._saved.version]
        for package in (own, "keras"):
            if sys.modules.get(package) and any(is_registered(package, name) for name in names_in(layer)):
                return package
        lacking = [x for x in layer.walk() if not (x.network or x.kind == INPUT) and (is_quantized(x) or not x.row())]
        is_built_in = own == "keras" and lacking and all(map(_is_in_installed_keras, lacking))
        return own if is_built_in and self._is_harmless else None

    @cached_property
    def _is_harmless(self) -> bool:
        return reason_to_withhold(self._saved.config, "keras") is None

    def apply(self, layer: Layer, arguments: list[Any], keywords: dict[str, Any]) -> list[Masked] | None:
        if (package := self._package_for(layer)) is None:
            return None
        given = [x for x in leaves([arguments, keywords]) if isinstance(x, Masked)]
        values = list(dict.fromkeys(value for x in given for value in (x.value, x.mask) if value is not None))
        spelled = map_nest(lambda x: _places(x, values) if isinstance(x, Masked) else x, [arguments, keywords])
        key = (layer, repr(spelled), *(value.type for value in values))
        if key not in self._traces:
            self._traces[key] = self._trace(package, layer, arguments, keywords, values)
        trace = self._traces[key]
        interface = trace.select(None, None)
        fed = {trace.canonical(f"input_{position}"): value for position, value in enumerate(values)}
        outputs = [trace.canonical(name) for name in interface.outputs]
        with trace.mapped_files.in_use():
            tensors = trace.emit(fed, outputs)
            if trace.state({name: value.type for name, value in fed.items()}, outputs):
                message = f"the layer {layer.name!r} has state but no row, so every run starts from the saved values"
                warnings.warn(message, stacklevel=2)
        results = {name: tensors[trace.canonical(name)] for name in interface.outputs}
        count = sum(name.startswith("output_") for name in results)
        return [Masked(results[f"output_{index}"], results.get(f"mask_{index}")) for index in range(count)]

    @cached_property
    def _scratch(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="graphlift-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder

    def _trace(
        self, package: str, layer: Layer, arguments: list[Any], keywords: dict[str, Any], values: list[Value]
    ) -> Source:
        folder = self._scratch / str(len(self._traces))
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                if package not in self._models:
                    self._models[package] = counterparts(self._saved.model, load_in_keras(self._saved, package))
                _export(package, self._models[package][layer], arguments, keywords, values, folder)
        except GraphliftError:
            raise
        except Exception as error:
            raise UnsupportedError(f"it has no row, and Keras cannot trace it: {error!s:.500}") from error
        return open_source(folder)


def _is_in_installed_keras(layer: Layer) -> bool:
    """Told from its source, because importing Keras only to refuse a layer would take seconds."""
    try:
        keras, tensorflow = map(importlib.util.find_spec, ("keras", "tensorflow"))
    except ValueError:  # the program has blocked the import
        return False
    if not (keras and keras.origin and tensorflow and re.fullmatch(r"keras(\.\w+)+", layer.module)):
        return False
    module = Path(keras.origin).parent.joinpath(*layer.module.split(".")[1:])
    files = [file for file in (module / "__init__.py", module.with_suffix(".py")) if os.path.isfile(file)]
    return any(re.search(rf"(class|as) {re.escape(layer.kind)}[(,\s]", file.read_text("utf-8")) for file in files)


def _places(tensor: Masked, values: list[Value]) -> str:
    return f"{values.index(tensor.value)} {None if tensor.mask is None else values.index(tensor.mask)}"


def _export(
    package: str, layer: Any, arguments: list[Any], keywords: dict[str, Any], values: list[Value], folder: Path
) -> None:
    """Write one call of Keras's `layer`, at `training=False`, as a SavedModel."""
    import tensorflow as tf

    keras = sys.modules[package]
    if isinstance(layer, keras.layers.Layer):  # Keras 2 saves one tensor as a list of one
        arguments = [x[0] if isinstance(x, list) and len(x) == 1 else x for x in arguments]
    keywords = {key: x for key, x in keywords.items() if key != "training" and (key != "mask" or any(leaves(x)))}
    if getattr(layer, "_call_has_training_arg", package == "tf_keras"):
        keywords["training"] = False

    def call(*tensors: Any) -> dict[str, Any]:
        def tensor(item: Any) -> Any:
            if not isinstance(item, Masked):
                return item
            x = tf.identity(tensors[values.index(item.value)])
            x._keras_mask = None if item.mask is None else tensors[values.index(item.mask)]
            return x

        results = tf.nest.flatten(layer(*map_nest(tensor, arguments), **map_nest(tensor, keywords)))
        masks = {f"mask_{index}": getattr(x, "_keras_mask", None) for index, x in enumerate(results)}
        outputs = {f"output_{index}": x for index, x in enumerate(results)}
        return outputs | {name: mask for name, mask in masks.items() if mask is not None}

    shapes = [x.shape and [size if isinstance(size, int) else None for size in x.shape] for x in values]
    specs = [tf.TensorSpec(shapes[i], dtypes.name(x.dtype), f"input_{i}") for i, x in enumerate(values)]
    archive = keras.export.ExportArchive()
    if isinstance(layer, keras.layers.Layer):
        archive.track(layer)
    archive.add_endpoint("serving_default", tf.function(call, input_signature=specs, autograph=False))
    archive.write_out(str(folder))
