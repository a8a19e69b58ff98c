"""A zip or tar archive with a model of another format in it, as model hubs deliver them."""

import re

from graphlift._lazy import deferred
from graphlift.formats.record import Fit, Format, Glimpse

# Zip, gzip, bzip2, xz, and a tar file that is not compressed.
_MARKS = rb"(?s)PK\x03\x04|PK\x05\x06|\x1f\x8b\x08|BZh[1-9]1AY|\xfd7zXZ\x00|.{257}ustar[\x00 ]"


def _recognize(glimpse: Glimpse) -> Fit:
    """Not certain, since another format's files may be zip files."""
    return Fit.MARKED if re.match(_MARKS, glimpse.head) else Fit.NO


FORMAT = Format(
    "archive",
    "a zip or tar archive of one",
    _recognize,
    deferred("graphlift.formats.archives.reader:read"),
    read_options=("signature", "tags"),
)
