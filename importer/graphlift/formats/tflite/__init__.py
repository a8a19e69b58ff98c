"""TensorFlow Lite files."""

from graphlift._lazy import deferred
from graphlift.formats.record import Fit, Format, Glimpse, ReferenceEngine, Writer

_WRITER = "graphlift.formats.tflite.write.writer"


def _recognize(glimpse: Glimpse) -> Fit:
    return Fit.CERTAIN if glimpse.head[4:8] == b"TFL3" else Fit.NO


FORMAT = Format(
    "tflite",
    "TensorFlow Lite",
    _recognize,
    deferred("graphlift.formats.tflite.read.source:read"),
    file_names=("*.tflite",),
    read_options=("signature",),
    engines=(
        ReferenceEngine("LiteRT", "ai_edge_litert", "litert", deferred("graphlift.validation.engines.litert:LiteRt")),
    ),
    import_table="graphlift.formats.tflite.tables:tflite",
    writers=(
        Writer("a TensorFlow Lite file", ".tflite", deferred(f"{_WRITER}:write"), options=("float16", "integer_io")),
    ),
    export_table="graphlift.formats.tflite.tables:to_tflite",
)
