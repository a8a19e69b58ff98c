"""Turning a graph into ONNX nodes that ONNX Runtime loads, in as old a release of it as possible."""

from __future__ import annotations

import warnings

from graphlift.errors import InputError, UnsupportedError
from graphlift.formats.exporting import runnable, tidied, without_assertions
from graphlift.formats.onnx import runtime_kernels
from graphlift.formats.onnx.runtime_kernels import DEFAULT, OLDEST, OLDEST_RELEASE, OLDEST_RUNTIME, written_for
from graphlift.formats.onnx.signatures import newest_opset
from graphlift.formats.onnx.write.kernels import OnnxKernels
from graphlift.ir import Graph
from graphlift.mapping import to_onnx
from graphlift.mapping.export import FOREIGN
from graphlift.passes import as_pairs
from graphlift.passes.complex_pairs import split_complex
from graphlift.passes.gapless_lists import without_holes
from graphlift.passes.gemms import as_gemms


def lowered(graph: Graph, opset: int | None) -> tuple[Graph, int]:
    """The graph of ONNX nodes, and the opset that it was made for."""
    newest = newest_opset("") or 0
    if opset is not None and not OLDEST <= opset <= newest:
        raise InputError(f"the opset must be from {OLDEST} to {newest}, not {opset}")
    graph = split_complex(without_assertions(graph, "ONNX"))
    graph = as_pairs(graph, unsigned=True)  # ONNX Runtime's convolutions of signed codes overflow on some processors
    graph = as_gemms(without_holes(tidied(graph, channels_last=False)))
    obstacle = ""
    with written_for(OLDEST_RUNTIME):
        try:
            if opset is None or opset < runtime_kernels.newest():  # it has only a part of its own newest opset
                return _at_lowest_opset(graph, opset)
        except UnsupportedError as error:
            obstacle = error.cause.splitlines()[-1].strip()
    result = _at_lowest_opset(graph, opset)
    if obstacle:
        warnings.warn(f"the file needs a later ONNX Runtime than {OLDEST_RELEASE}, for {obstacle}", stacklevel=2)
    return result


def _at_lowest_opset(graph: Graph, opset: int | None) -> tuple[Graph, int]:
    nodes = to_onnx.lower(graph, opset)
    if opset is None:
        opset = max([DEFAULT, *(node.attrs["since"] for node in nodes.walk() if node.op is FOREIGN)])
        if opset > DEFAULT:  # the rows chose by ONNX Runtime's kernels at the default opset, and a later one has others
            nodes = to_onnx.lower(graph, opset)
    return runnable(nodes, OnnxKernels(opset)), opset
