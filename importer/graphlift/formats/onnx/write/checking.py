"""ONNX's own full check of a written file."""

from __future__ import annotations

import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

from graphlift.errors import UnsupportedError

_COMPILED = "onnx.onnx_cpp2py_export"


def _compiled() -> Any:
    """The C++ module behind `onnx.checker`. Its package takes longer to import than a model takes to convert."""
    if _COMPILED not in sys.modules:
        package = find_spec("onnx")
        spec = package and PathFinder.find_spec(_COMPILED, package.submodule_search_locations)
        if spec is None or spec.loader is None:
            raise UnsupportedError("writing ONNX needs the onnx package, which checks the file")
        sys.modules[_COMPILED] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_COMPILED])
    return sys.modules[_COMPILED]


def check_file(path: Path) -> None:
    onnx = _compiled()
    try:
        onnx.checker.check_model_path(str(path), True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise UnsupportedError(f"the converted model fails ONNX's own check: {error}") from None
