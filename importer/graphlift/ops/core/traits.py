"""What an op declares about itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from graphlift.ir import dtypes


@dataclass(frozen=True, kw_only=True)
class Traits:
    """Facts about an op, for the driver and the passes. A string lists parameters by name."""

    # What the driver checks and does, so that the op's own functions need not.
    same: str = ""  # inputs that share one dtype, which Python numbers among them take on
    kinds: str = dtypes.ANY  # what that dtype may be
    indices: str = ""  # inputs that must be integers
    converts: str = ""  # inputs that it converts to its `dtype` attribute, which Python numbers therefore take on
    moves: bool = False  # it only rearranges the `same` inputs, whatever their dtype
    pointwise: bool = False  # each result depends on the inputs' elements at its own, broadcast position
    broadcasts: bool = False  # like a pointwise op's, its gradients are summed back to the inputs' shapes
    raw: bool = False  # it takes narrow dtypes as they are, not widened
    containers: bool = False  # it takes lists or optionals
    packed: bool = False  # it keeps weights small, so a file holds it even where its inputs are constants
    effect: bool = False
    random: bool = False

    # Its arithmetic.
    commutes: bool = False  # its two inputs may change places, unless they are strings
    products: bool = False  # it sums products of its first two inputs, in no promised order
    steps: str = ""  # float inputs whose least change can make a float result jump; other results always can
    steady: bool = False  # the exception: its result is no float, yet no small change of an input moves it
    quantizes: bool = False  # it rounds to a grid of levels, so engines may differ by one level

    # How it treats axes. A primitive that is not pointwise says this by `along`, `apart`, `batch_axes`, a `separates`
    # hook or else `whole`.
    along: str = ""  # names the axes of its first input that it works along. It treats all others alike
    apart: str = ""  # inputs whose slices stay apart and in order, along any axis that keeps its length
    batch_axes: Mapping[str, int] = field(default_factory=dict)  # inputs for which that holds along one axis only
    whole: bool = False  # nothing is promised of any axis
    per_axis: str = ""  # these have an entry for each axis of its first input, and it favours no axis
    by_channel: bool = False  # it is the same in either layout, which its `channels_last` names
    slides: bool = False  # likewise, and it slides a window, so that a target may need one of the layouts
    sizes: str = ""  # inputs that only say what shape the result has
    repeats: bool = False  # it reaches those sizes by repeating its other inputs
