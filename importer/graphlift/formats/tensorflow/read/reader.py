"""From what the user names to an opened TensorFlow model."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from graphlift.errors import ModelError, in_file
from graphlift.formats.files import map_file
from graphlift.formats.opening import refuse_if_no_model
from graphlift.formats.tensorflow.read.containers import open_container
from graphlift.formats.tensorflow.read.source import TensorFlowSource

_CHECKPOINT_PART = re.compile(r"\.(index|data-\d+-of-\d+)$", re.IGNORECASE)


def read(source: Any, signature: str | None = None, tags: str | Sequence[str] | None = None) -> TensorFlowSource:
    """Open a path, bytes, or a GraphDef or MetaGraphDef message."""
    file = model_file(Path(source)) if isinstance(source, str | os.PathLike) else None
    data = map_file(file) if file else memoryview(getattr(source, "SerializeToString", lambda: bytes(source))())
    with in_file(file):
        refuse_if_no_model(bytes(data[:100]))  # a download may have put something else in a model's folder
    return TensorFlowSource(open_container(data, file, tags), signature)


def model_file(path: Path) -> Path:
    """The file that holds the graph, given that file, a folder, or any name for a checkpoint."""
    if os.path.isdir(path):
        saved = [file for name in ("saved_model.pb", "saved_model.pbtxt") if (file := path / name).exists()]
        found = saved[:1] or sorted(path.glob("*.meta"))
        if len(found) != 1:
            names = ", ".join(file.name for file in found)
            raise ModelError(
                f"name one of the folder's checkpoints: {names}" if found else "the folder has no saved_model.pb"
            )
        return found[0]
    prefix = _CHECKPOINT_PART.sub("", str(path))
    if prefix == str(path) and (os.path.exists(path) or not os.path.exists(f"{prefix}.index")):
        return path
    if not os.path.exists(meta := Path(f"{prefix}.meta")) and os.path.exists(f"{prefix}.index"):
        raise ModelError(f"a checkpoint holds weights but no graph, and there is no {meta.name} beside it")
    return meta if os.path.exists(meta) else path
