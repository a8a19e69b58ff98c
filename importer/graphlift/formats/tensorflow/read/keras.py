"""Keras files hold layers, not a graph, so Keras itself exports them."""

from __future__ import annotations

import contextlib
import io
import os
import re
from pathlib import Path

from graphlift.errors import ModelError, UnsupportedError

# Safe mode did not cover .h5 files, or vocabularies named by path, before this.
_FIRST_SAFE_VERSION = (3, 12)


def export_saved_model(data: memoryview, suffix: str, scratch: Path) -> Path:
    """Export the model into `scratch`. Safe mode refuses layers that hold Python code."""
    if suffix == ".keras" and not re.search(rb"config\.json", data):  # an archive spells its members' names out
        raise ModelError("this is a zip archive that Keras did not write: unpack it or, from PyTorch, export to ONNX")
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    try:
        import tensorflow  # noqa: F401, I001
        import keras
    except ImportError:
        raise UnsupportedError(
            f"it looks like a Keras {suffix} file, which holds layers, not a graph. Install graphlift[tensorflow], "
            "or call model.export(folder) in Keras and load that folder"
        ) from None
    if tuple(map(int, keras.__version__.split(".")[:2])) < _FIRST_SAFE_VERSION:
        raise UnsupportedError(f"Keras {keras.__version__} cannot open a model safely; install Keras 3.12 or later")
    # Keras tells the format by the suffix.
    (named := scratch / f"model{suffix}").write_bytes(data)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            keras.saving.load_model(named, compile=False, safe_mode=True).export(scratch / "exported", verbose=False)
    except Exception as error:
        raise ModelError(f"Keras cannot load and export it in safe mode: {error!s:.500}") from error
    return scratch / "exported"
