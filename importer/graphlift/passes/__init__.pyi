"""The passes. Each is imported when it is first used."""

from graphlift.passes.folding import fold as fold
from graphlift.passes.fusing import fuse as fuse
from graphlift.passes.hoisting import hoist as hoist
from graphlift.passes.idioms import recognize as recognize
from graphlift.passes.layout import assign_layout as assign_layout
from graphlift.passes.matching import (
    ANYTHING as ANYTHING,
    OMITTED as OMITTED,
    Pattern as Pattern,
    Rules as Rules,
    known as known,
    made_by as made_by,
    named as named,
    number as number,
)
from graphlift.passes.opening_batch import batched_inputs as batched_inputs, open_batch as open_batch
from graphlift.passes.quantization import as_pairs as as_pairs, move_codes as move_codes
from graphlift.passes.recurrence.raising import raise_recurrent as raise_recurrent
from graphlift.passes.rewriting import (
    Visit as Visit,
    emit as emit,
    inline as inline,
    replay as replay,
    rewrite as rewrite,
)
from graphlift.passes.rounding import fragile_values as fragile_values, stepping_inputs as stepping_inputs
