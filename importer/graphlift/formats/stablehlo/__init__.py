"""StableHLO, the form in which JAX exports a program: inside a SavedModel's XlaCallModule, or as a file of its own."""

from graphlift._lazy import deferred
from graphlift.formats.record import Fit, Format, Glimpse

MAGIC = b"ML\xefR"


def _recognize(glimpse: Glimpse) -> Fit:
    return Fit.CERTAIN if glimpse.head.startswith(MAGIC) else Fit.NO


FORMAT = Format(
    "stablehlo",
    "StableHLO",
    _recognize,
    deferred("graphlift.formats.stablehlo.source:read"),
    import_table="graphlift.formats.stablehlo.tables:stablehlo",
)
