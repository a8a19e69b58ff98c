"""Keras's .h5 and .keras files, read without Keras or TensorFlow."""

import re

from graphlift._lazy import deferred
from graphlift.formats.record import Fit, Format, Glimpse, ReferenceEngine

HDF5_MARK, ZIP_MARK = b"\x89HDF\r\n\x1a\n", b"PK\x03\x04"
_ARCHIVE = rb"(?s)PK\x03\x04.{26}(metadata\.json|config\.json|model\.weights\.h5)"  # by its first member
_ARCHITECTURE = rb'(?s)\s*\{.{0,200}"class_name":\s*"(Sequential|Functional|Model)"'


def _recognize(glimpse: Glimpse) -> Fit:
    if glimpse.head.startswith(HDF5_MARK) or re.match(_ARCHIVE, glimpse.head):
        return Fit.CERTAIN
    if glimpse.path and (glimpse.path / "config.json").is_file():
        return Fit.CERTAIN if any(glimpse.path.glob("model.weights.*")) else Fit.NO
    if glimpse.head.startswith(ZIP_MARK) and glimpse.path and glimpse.path.suffix == ".keras":
        return Fit.CERTAIN
    return Fit.MARKED if re.match(_ARCHITECTURE, glimpse.head) else Fit.NO


def _engine(title: str, package: str, extra: str, version: int) -> ReferenceEngine:
    start = deferred("graphlift.validation.engines.keras:Keras")
    return ReferenceEngine(title, package, extra, start, lambda source: getattr(source, "version", 0) == version)


FORMAT = Format(
    "keras",
    "Keras",
    _recognize,
    deferred("graphlift.formats.keras.source:read"),
    file_names=("*.keras", "*.h5", "*.hdf5"),
    read_options=("signature", "tags"),
    engines=(_engine("Keras 2", "tf_keras", "keras2", 2), _engine("Keras 3", "keras", "tensorflow", 3)),
    import_table="graphlift.formats.keras.tables:keras",
)
