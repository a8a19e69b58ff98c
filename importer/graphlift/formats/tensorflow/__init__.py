"""TensorFlow's files, read and written without TensorFlow."""

import re
from pathlib import Path

from graphlift._lazy import deferred
from graphlift.errors import InputError
from graphlift.formats.record import Fit, Format, Glimpse, ReferenceEngine, Writer

# Its schema version, then a meta graph.
_SAVED_MODEL = rb"(?s)\x08\x01\x12[\x80-\xff]*[\x00-\x7f][\x0a\x12][\x80-\xff]*.[\x0a\x12\x22\x2a]"
_SAVED_MODEL_PARTS = "saved_model.pb saved_model.pbtxt variables assets fingerprint.pb keras_metadata.pb"


def _recognize(glimpse: Glimpse) -> Fit:
    if re.match(_SAVED_MODEL, glimpse.head):
        return Fit.CERTAIN
    if glimpse.path and not glimpse.path.exists():  # a checkpoint goes by the prefix of its files
        return Fit.CERTAIN if any(Path(f"{glimpse.path}.{part}").exists() for part in ("meta", "index")) else Fit.NO
    return Fit.POSSIBLE


def _check_file(path: Path) -> None:
    if path.name == "saved_model.pb":
        raise InputError("TensorFlow takes a file of this name for a SavedModel: to write one, give its folder")


def _check_folder(path: Path) -> None:
    if path.is_dir() and (foreign := {entry.name for entry in path.iterdir()} - set(_SAVED_MODEL_PARTS.split())):
        raise InputError(f"a SavedModel would replace this folder, which also holds {min(foreign)!r}")


_WRITER = "graphlift.formats.tensorflow.write.writer"

FORMAT = Format(
    "tensorflow",
    "TensorFlow",
    _recognize,
    deferred("graphlift.formats.tensorflow.read.reader:read"),
    file_names=("saved_model.pb", "saved_model.pbtxt", "*.pb", "*.pbtxt", "*.meta"),
    read_options=("signature", "tags"),
    writers=(
        Writer("a frozen GraphDef", ".pb", deferred(f"{_WRITER}:write_graph_def"), check_path=_check_file),
        Writer("a SavedModel", "", deferred(f"{_WRITER}:write_saved_model"), check_path=_check_folder),
    ),
    engines=(
        ReferenceEngine(
            "TensorFlow", "tensorflow", "tensorflow", deferred("graphlift.validation.engines.tensorflow:TensorFlow")
        ),
    ),
    import_table="graphlift.formats.tensorflow.tables:tensorflow",
    export_table="graphlift.formats.tensorflow.tables:to_tensorflow",
)
