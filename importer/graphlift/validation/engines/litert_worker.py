"""The program that runs LiteRT for `litert.py`: requests come in on stdin, and answers go out on stdout.

It imports nothing of graphlift, so that it starts quickly. Tensors go by their indices.
"""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

_interpreters: dict[Any, Any] = {}


def start(key: Any, model: bytes, kernels: Sequence[str], feeds: Mapping[int, Any] | None) -> None:
    """Make an interpreter with the first of these sets of kernels that accepts the model."""
    try:
        _interpreters[key] = Interpreter(model_content=model, experimental_op_resolver_type=OpResolverType[kernels[0]])
        _prepare(_interpreters[key], feeds)
    except (ValueError, RuntimeError):
        if len(kernels) == 1:
            raise
        start(key, model, kernels[1:], feeds)


def _prepare(interpreter: Any, feeds: Mapping[int, Any] | None) -> None:
    """Without feeds, a model with an open size is left as it is: the size in the file may be too small for its ops."""
    inputs = interpreter.get_input_details()
    if feeds is None and any(-1 in declared["shape_signature"] for declared in inputs):
        return
    for declared in inputs:
        if feeds and tuple(declared["shape"]) != (shape := feeds[declared["index"]].shape):
            interpreter.resize_tensor_input(declared["index"], np.array(shape, np.int32))
    interpreter.allocate_tensors()


def run(key: Any, feeds: Mapping[int, Any]) -> dict[int, Any]:
    """LiteRT's Python interface passes no empty array, in either direction."""
    _prepare(interpreter := _interpreters[key], feeds)
    for index, array in feeds.items():
        if array.size:
            interpreter.set_tensor(index, array)
    interpreter.invoke()
    return {
        y["index"]: np.empty(y["shape"], y["dtype"]) if 0 in y["shape"] else interpreter.get_tensor(y["index"])
        for y in interpreter.get_output_details()
    }


_REQUESTS: dict[str, Any] = {"start": start, "run": run}


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing that LiteRT prints gets among them
    while True:
        name, *arguments = pickle.load(sys.stdin.buffer)
        try:
            outcome = _REQUESTS[name](*arguments), ""
        except Exception as error:
            outcome = None, str(error) or type(error).__name__
        pickle.dump(outcome, answers)
        answers.flush()


if __name__ == "__main__":
    main()
