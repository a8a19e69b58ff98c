"""Handing a model to Keras itself. Keras gets a private copy, and only if nothing in it would run or read anything."""

from __future__ import annotations

import importlib
import json
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graphlift.errors import UnsupportedError
from graphlift.formats.keras.config import objects
from graphlift.formats.keras.containers import CONFIG, SHARD_INDEX, WEIGHTS, SavedModel, open_model
from graphlift.formats.keras.layers import INPUT, Layer, is_registered
from graphlift.formats.keras.tables import OPERATION, TF_FUNCTION, keras

# Before this, safe mode followed HDF5 links out of the model's folder.
_FIRST_SAFE_KERAS = (3, 13, 2)
# These hold code, or the path of another model.
_NEVER_BUILT = {"__lambda__", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer"}
_HARMLESS_MODULES = re.compile(
    r"(tf_)?keras(_core)?(\.src)?"
    r"(\.(layers|models|engine|ops|activations|initializers|regularizers|constraints|applications|quantizers"
    r"|dtype_policies|mixed_precision|optimizers|losses|metrics|legacy\.layers)(\.\w+)*)?"
)


def names_in(layer: Layer) -> Iterator[Any]:
    """What a layer's config may name a class or a function by."""
    for inner in layer.walk():
        yield inner.kind
        for entry in objects(inner.config):
            yield from (entry.get(key) for key in ("registered_name", "class_name", "function"))
            yield from (value for key, value in entry.items() if key.endswith("activation"))


def reason_to_withhold(config: Any, package: str) -> str | None:
    """Why Keras must not build this model, if there is a reason."""
    for entry in objects({key: value for key, value in config.items() if key != "compile_config"}):
        kind, module, inner = entry.get("class_name"), entry.get("module"), entry.get("config")
        inner = inner if isinstance(inner, dict) else {}
        if not isinstance(kind, str) or is_registered(package, entry.get("registered_name") or kind):
            continue
        function = inner.get("function")
        if kind in _NEVER_BUILT or (kind == "Lambda" and not _is_named_function(function, package)):
            return "a layer holds Python code or names a file"
        if isinstance(inner.get("vocabulary"), str):
            return "a layer names a vocabulary file"
        if kind in ("TFOpLambda", "SlicingOpLambda") and not keras.find(str(function), domain=TF_FUNCTION):
            return f"a layer calls tf.{function}"
        if kind == "TensorFlowOpLayer" and not _is_pure(inner.get("node_def")):
            return "a layer holds a TensorFlow op that may have effects"
        if kind in ("ClassMethod", "InstanceMethod", "InstanceProperty"):
            return "a layer calls a method by its name"
        is_builtin_function = (kind, module) == ("function", "builtins") and str(entry.get("config")).isidentifier()
        if is_builtin_function and is_registered(package, entry.get("config")):
            continue
        if module is not None and not _HARMLESS_MODULES.fullmatch(str(module)):
            return f"it names {kind!r:.60} of the module {module!r:.60}"
        if kind == "function" and not re.search("activations|ops|losses|metrics", str(module)):
            return f"it names the function {entry.get('config')!r:.60}"
    return None


def _is_named_function(function: Any, package: str) -> bool:
    if isinstance(function, dict):  # which is then judged like any other object
        return function.get("class_name") == "function"
    return is_registered(package, function)


def _is_pure(node_def: Any) -> bool:
    from graphlift.formats.tensorflow.op_defs import op_def
    from graphlift.formats.tensorflow.tables import tensorflow

    op = str(node_def.get("op")) if isinstance(node_def, dict) else ""
    definition = op_def(op)
    return bool(definition and not definition.is_stateful and tensorflow.find(op))


def load_in_keras(saved: SavedModel, package: str) -> Any:
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    with tempfile.TemporaryDirectory(prefix="graphlift-") as scratch, warnings.catch_warnings(action="ignore"):
        path = _write(saved, Path(scratch))
        # The copy is what is checked, so it does not matter what has become of the original.
        if reason := reason_to_withhold(open_model(path).config, package):
            raise UnsupportedError(f"it is not given to Keras, because {reason}")
        library = importlib.import_module(package)
        if package == "keras" and tuple(map(int, re.findall(r"\d+", library.__version__)[:3])) < _FIRST_SAFE_KERAS:
            wanted = ".".join(map(str, _FIRST_SAFE_KERAS))
            raise UnsupportedError(f"Keras {library.__version__} cannot open a model safely; install {wanted} or later")
        classes = _missing_classes(saved.model, package)
        if path.is_dir() and not (path / WEIGHTS).exists():
            model = library.saving.deserialize_keras_object(json.loads((path / CONFIG).read_bytes()), classes)
            model.load_weights(path / SHARD_INDEX)
            return model
        return library.models.load_model(_zipped(path), custom_objects=classes, compile=False, safe_mode=True)


def _write(saved: SavedModel, scratch: Path) -> Path:
    folder = scratch / "model"
    for name, data in (files := saved.files()).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder if CONFIG in files else folder / next(iter(files))


def _zipped(path: Path) -> str:
    """Keras 2 opens no folder."""
    if not path.is_dir():
        return str(path)
    return str(Path(shutil.make_archive(str(path), "zip", path)).rename(path.with_suffix(".keras")))


def _missing_classes(model: Layer, package: str) -> dict[str, Any]:
    """In an .h5 file, Keras finds neither its own operations nor the layers of its applications."""
    modules = ["applications.convnext", "applications.inception_resnet_v2"]
    kinds = {layer.kind for layer in model.walk() if not layer.module}
    if any(layer.domain == OPERATION for layer in model.walk()):
        modules += [f"ops.{name}" for name in ("core", "math", "nn", "image", "linalg", "numpy")]
    library = sys.modules[package]
    found = (vars(importlib.import_module(f"{package}.src.{module}")) for module in modules)
    return {kind: names[kind] for names in found for kind in kinds & names.keys() if not hasattr(library.layers, kind)}


def counterparts(layer: Layer, built: Any) -> dict[Layer, Any]:
    """Keras's own object for `layer`, and for each layer in it."""
    found = {layer: built}
    if layer.network:
        inner = {x.name: x for x in [*built.layers, *getattr(built, "operations", ())]}
        # A custom layer that does not save its name gets a new one.
        renamed = (x for x in built.layers if x.name not in layer.children and type(x).__name__ != INPUT)
        inner |= zip([key for key, x in layer.children.items() if key not in inner and x.kind != INPUT], renamed)
    elif layer.kind == "StackedRNNCells":
        inner = {str(index): cell for index, cell in enumerate(built.cells)}
    else:
        inner = {key: getattr(built, key) for key in layer.children if hasattr(built, key)}
    for key in layer.children.keys() & inner.keys():
        found |= counterparts(layer.children[key], inner[key])
    return found
