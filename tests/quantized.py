"""Random quantised tensors, for the catalogue."""

import numpy as np

from tests.catalogue.case import const, floats, ints


def codes(*shape, dtype="uint8"):
    return ints(*shape, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max + 1, dtype=dtype)


def scales(*shape):
    return floats(*shape, low=0.01, high=0.03)


def quantized(*shape, dtype="uint8", each=()):
    """Codes, with their scale and zero point."""
    return codes(*shape, dtype=dtype), const(scales(*each)), const(np.full(each, 120 * (dtype == "uint8"), dtype))
