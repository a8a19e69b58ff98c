"""The native format: one safetensors file, with the graph as JSON in its metadata. See docs/native-format.md."""

from graphlift._lazy import deferred
from graphlift.formats.record import Fit, Format, Glimpse, Writer

KEY = "graphlift"
VERSION = 1
LARGEST_HEADER = 100_000_000  # bytes, which is all that the safetensors library reads or writes


def _recognize(glimpse: Glimpse) -> Fit:
    """A safetensors file starts with the length of its JSON header, in eight bytes."""
    return Fit.CERTAIN if glimpse.head[5:9] == b"\0\0\0{" else Fit.NO


FORMAT = Format(
    "native",
    "native",
    _recognize,
    deferred("graphlift.formats.native.reader:read"),
    file_names=("*.safetensors",),
    writers=(Writer("a native file", ".safetensors", deferred("graphlift.formats.native.writer:write")),),
)
