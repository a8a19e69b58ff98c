"""The forms in which Keras saves a model: an HDF5 file, a zip archive, or the folder that the archive would hold."""

from __future__ import annotations

import io
import itertools
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from graphlift._limits import limits
from graphlift.errors import GraphliftError, ModelError, UnsupportedError
from graphlift.formats.files import LFS_ADVICE, LFS_POINTER, beside, map_file
from graphlift.formats.keras import HDF5_MARK, ZIP_MARK
from graphlift.formats.keras.hdf5 import read_hdf5
from graphlift.formats.keras.layers import INPUT, Layer, parse_layer
from graphlift.formats.keras.variables import assign_by_path, assign_in_order
from graphlift.ir import Array
from graphlift.ir.tracing import DATA_FAULTS

CONFIG, METADATA, WEIGHTS, SHARD_INDEX = "config.json", "metadata.json", "model.weights.h5", "model.weights.json"
_ONLY_WEIGHTS = (
    "this HDF5 file holds no model, only weights. In Keras, build the model, call model.load_weights(…) with this "
    "file, and then model.save('model.keras')"
)
_ONLY_LAYERS = (
    "this file holds a Keras model's layers, but no weights. In Keras, build the model from it, load the weights, "
    "and call model.save('model.keras')"
)

Files = dict[str, bytes | memoryview]


@dataclass(frozen=True)
class SavedModel:
    """A model's layers with their weights. These are copies, so the file may change afterwards."""

    model: Layer
    config: Any  # as the file spells it
    release: str  # of the Keras that saved it
    container: str
    files: Callable[[], Files]  # reads the model again. Keras takes the first by its name, or else the folder

    @property
    def version(self) -> int:
        return major_version(self.release)


def release_numbers(release: str) -> tuple[int, int]:
    """The major and the minor version."""
    minor = re.match(r"[23]\.([0-9]{1,4})", release)
    return major_version(release), int(minor[1]) if minor else 0


def major_version(release: str) -> int:
    if release.startswith("1."):
        raise UnsupportedError(f"Keras {release} saved it. Load it in Keras 2.2 or earlier, and save it again")
    return 3 if re.match(r"[03-9]\.", release) else 2  # Keras 3 began as Keras Core 0.1


def open_model(source: Path | bytes) -> SavedModel:
    with reading():
        if isinstance(source, Path) and source.is_dir():
            return _from_folder(source)
        if isinstance(source, Path) and source.name in (CONFIG, WEIGHTS) and source.with_name(METADATA).is_file():
            return _from_folder(source.parent)

        def whole() -> bytes | memoryview:
            return map_file(source) if isinstance(source, Path) else source

        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            head = file.read(len(HDF5_MARK))
            if head == HDF5_MARK:
                return _from_hdf5(file, lambda: {"model.h5": whole()})
            if head.startswith(ZIP_MARK):
                return _from_archive(file, lambda: {"model.keras": whole()})
        raise ModelError(_ONLY_LAYERS)


@contextmanager
def reading() -> Iterator[None]:
    """A config is JSON of any shape, so what Python raises on the way through one means that it is damaged."""
    try:
        yield
    except GraphliftError:
        raise
    except RecursionError:
        raise ModelError("the model's config is nested too deeply") from None
    except OSError as error:
        raise ModelError(f"cannot be read: {error.strerror or error}") from None
    except KeyError as error:
        raise ModelError(f"the model's config is damaged: it lacks {error!s:.100}") from None
    except DATA_FAULTS as error:
        raise ModelError(f"the model's config is damaged: {error!s:.200}") from None


def _from_hdf5(file: IO[bytes], files: Callable[[], Files]) -> SavedModel:
    arrays, attributes = read_hdf5(file)
    if "model_config" not in attributes[""]:
        raise ModelError(_ONLY_WEIGHTS)
    release = attributes[""].get("keras_version", "1.0")
    config = json.loads(attributes[""]["model_config"])
    model = parse_layer(config, version := major_version(release))
    layers = list(model.children.values()) if model.network else [model]
    for layer, saved_name in zip(layers, _group_names(layers, attributes.get("/model_weights", {}))):
        group = f"/model_weights/{saved_name}"
        names = _listed(attributes.get(group, {}), "weight_names")
        if missing := [name for name in names if f"{group}/{name}" not in arrays]:
            raise ModelError(f"the layer {layer.name!r} lists the weight {missing[0]!r}, which is not in the file")
        assign_in_order(layer, [(name, arrays[f"{group}/{name}"]) for name in names], version)
    return SavedModel(model, config, release, "HDF5", files)


def _group_names(layers: list[Layer], attributes: dict[str, Any]) -> list[str]:
    """A layer's weights are under its name. Keras itself goes by their order, so the config may have other names."""
    names, saved = [layer.name for layer in layers], _listed(attributes, "layer_names")
    names_left = (layer.name for layer in layers if layer.name not in saved and layer.kind != INPUT)
    renamed = dict(zip(names_left, (name for name in saved if name not in names)))
    return [renamed.get(name, name) for name in names]


def _listed(attributes: dict[str, Any], key: str) -> list[str]:
    """A list that is too long for one attribute is saved in numbered parts."""
    parts = itertools.takewhile(attributes.__contains__, (f"{key}{index}" for index in itertools.count()))
    return [name for part in (key, *parts) for name in attributes.get(part, ())]


def _from_archive(file: IO[bytes], files: Callable[[], Files]) -> SavedModel:
    try:
        with zipfile.ZipFile(file) as archive:
            limits.check("memory", sum(member.file_size for member in archive.infolist()))

            def read(name: str) -> bytes:
                limits.check("tensor_bytes", size := archive.getinfo(name).file_size)
                with archive.open(name) as content:
                    return content.read(size)

            return _from_members(_model_files(archive.namelist()), read, "zip archive", files)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise ModelError(f"the zip archive is truncated or damaged: {error!s:.200}") from None


def _from_folder(folder: Path) -> SavedModel:
    paths = [*folder.iterdir(), *(folder / "assets").rglob("*")]
    names = _model_files([path.relative_to(folder).as_posix() for path in paths if os.path.isfile(path)])

    def read(name: str) -> bytes:
        if (data := beside(folder / CONFIG, name).read_bytes()).startswith(LFS_POINTER):
            raise ModelError(f"{name}: {LFS_ADVICE}")
        return data

    return _from_members(names, read, "folder", lambda: {x: map_file(beside(folder / CONFIG, x)) for x in names})


def _model_files(names: list[str]) -> list[str]:
    """Those that Keras writes, the config first."""
    pattern = r"(config|metadata)\.json|model(_\d+)?\.weights\.(h5|json)|assets/([\w\\]+/)*\w+\.\w+"
    return sorted((name for name in names if re.fullmatch(pattern, name)), key=lambda name: (name != CONFIG, name))


def _from_members(
    names: list[str], read: Callable[[str], bytes], container: str, files: Callable[[], Files]
) -> SavedModel:
    shards = [WEIGHTS]
    if WEIGHTS not in names and SHARD_INDEX in names:
        places = json.loads(read(SHARD_INDEX))["weight_map"].values()
        shards = sorted({name for place in places for name in (place if isinstance(place, list) else [place])})
    if missing := [name for name in (CONFIG, METADATA, *shards) if name not in names]:
        raise ModelError(f"this {container} has no {missing[0]!r}, so it is not a whole Keras model")
    release, config = str(json.loads(read(METADATA))["keras_version"]), json.loads(read(CONFIG))
    model = parse_layer(config, version := major_version(release))
    arrays: dict[str, Array] = {}
    for shard in shards:
        arrays |= read_hdf5(io.BytesIO(read(shard))).arrays
    assets = {name.removeprefix("assets"): read(name) for name in names if name.startswith("assets/")}
    assign_by_path(model, arrays, assets, version)
    return SavedModel(model, config, release, container, files)
