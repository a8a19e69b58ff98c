"""Writing a model as built-in ops, with one signature."""

from __future__ import annotations

from pathlib import Path

from graphlift._version import __version__
from graphlift.errors import InputError, NotStaticError, UnsupportedError
from graphlift.formats.exporting import runnable, tidied, without_assertions
from graphlift.formats.record import Export
from graphlift.formats.tflite import flatbuffer, schema
from graphlift.formats.tflite.tables import to_tflite
from graphlift.formats.tflite.write.boundary import with_integer_inputs, with_integer_outputs
from graphlift.formats.tflite.write.emitting import Model
from graphlift.formats.tflite.write.fusing import fused
from graphlift.formats.tflite.write.half_floats import in_float32, is_half_network, with_half_weights
from graphlift.formats.tflite.write.integers import with_integer_kernels
from graphlift.formats.tflite.write.kernels import LiteKernels
from graphlift.formats.tflite.write.loops import with_runnable_loops
from graphlift.formats.tflite.write.weights import with_codes_laid_out
from graphlift.ir import Graph, dtypes
from graphlift.passes import as_pairs
from graphlift.passes.complex_pairs import split_complex
from graphlift.passes.constant_reshapes import with_constant_reshapes
from graphlift.passes.paired_products import with_products_paired
from graphlift.passes.stacked_lists import lists_as_tensors

_LARGEST_FILE = 2**31 - 1


def write(export: Export, path: Path, float16: bool = False, integer_io: str | None = None) -> dict[str, str]:
    """With `float16`, weights are stored in half precision. The arithmetic stays in float32.

    With `integer_io`, the inputs and outputs that the model quantises are codes of that dtype, or int16 ones.
    """
    if integer_io not in (None, "int8", "uint8"):
        raise InputError(f"integer inputs and outputs must be int8 or uint8, not {integer_io!r}")
    _check_boundary(export.graph)
    was_half = is_half_network(export.graph)
    graph = _lowered(in_float32(export.graph) if was_half else export.graph, integer_io)
    if float16 or was_half:
        graph = with_half_weights(graph, may_round=float16)
    model = Model()
    model.add(graph, "main")
    signature = {
        side: [{"name": name, "tensor_index": index} for name, index in zip(names, model.subgraphs[0][side])]
        for side, names in (("inputs", graph.inputs), ("outputs", graph.outputs))
    }
    if (size := sum(len(buffer.get("data", ())) for buffer in model.buffers)) > _LARGEST_FILE:
        raise UnsupportedError(f"its weights take {size:,} bytes, past the 2 GB that a flatbuffer can hold")
    tables = {
        "version": schema.VERSION,
        "description": f"graphlift {__version__}",
        "operator_codes": model.operator_codes(),
        "subgraphs": model.subgraphs,
        "buffers": model.buffers,
        "signature_defs": [{"signature_key": "serving_default", **signature}],
    }
    with path.open("wb") as file:
        file.writelines(flatbuffer.encode(tables))
    return {name: name for name in (*graph.inputs, *graph.outputs)}


def _check_boundary(graph: Graph) -> None:
    for name, value in (graph.inputs | graph.outputs).items():
        if value.type.nest:
            raise UnsupportedError(f"{name!r} is {value.type}, and TensorFlow Lite takes and returns only tensors")
    for name, value in graph.inputs.items():
        if value.shape is None:
            raise NotStaticError(
                f"TensorFlow Lite needs the rank of the input {name!r}: give it with --shape or shapes="
            )


def _lowered(graph: Graph, integer_io: str | None) -> Graph:
    graph = split_complex(without_assertions(graph, to_tflite.target))
    has_products = any(node.op.traits.products for node in graph.walk())
    graph = with_products_paired(as_pairs(graph, keep_ties=not (has_products or integer_io)))
    graph = tidied(graph, channels_last=True)
    graph = runnable(to_tflite.lower(lists_as_tensors(with_constant_reshapes(graph))), LiteKernels())
    graph = with_runnable_loops(fused(with_codes_laid_out(graph)))
    if not integer_io:
        return with_integer_kernels(graph)
    dtype = dtypes.as_dtype(integer_io)
    return with_integer_outputs(with_integer_kernels(with_integer_inputs(graph, dtype)), dtype)
