"""ONNX files."""

import re

from graphlift._lazy import deferred
from graphlift.formats.record import Fit, Format, Glimpse, ReferenceEngine, Writer

_TEXT = (
    rb"""(\s*(\#|//).*\n)*\s*(<|\{|(ir_version|producer_name|opset_import|graph)\b|\w+\s*(<[^>]*>\s*)?\(.*\)\s*=>)"""
)


def _recognize(glimpse: Glimpse) -> Fit:
    if type(glimpse.message).__name__ == "ModelProto":
        return Fit.CERTAIN
    # A binary ModelProto starts with its IR version or, lacking that, its graph.
    if glimpse.head[:1] in (b"\x08", b"\x3a"):
        return Fit.LIKELY
    # Other binary protos can start with bytes that spell a line break and "<" or "{". A tag gives them away.
    return Fit.LIKELY if b"\x12" not in glimpse.head and re.match(_TEXT, glimpse.head) else Fit.NO


FORMAT = Format(
    "onnx",
    "ONNX",
    _recognize,
    deferred("graphlift.formats.onnx.read.reader:read"),
    file_names=("*.onnx",),
    writers=(
        Writer(
            "ONNX",
            ".onnx",
            deferred("graphlift.formats.onnx.write.writer:write"),
            options=("opset", "runtime", "external_data"),
        ),
    ),
    engines=(
        ReferenceEngine(
            "ONNX Runtime",
            "onnxruntime",
            "onnxruntime",
            deferred("graphlift.validation.engines.onnxruntime:OnnxRuntime"),
        ),
    ),
    import_table="graphlift.formats.onnx.tables:onnx",
    export_table="graphlift.formats.onnx.tables:to_onnx",
)
