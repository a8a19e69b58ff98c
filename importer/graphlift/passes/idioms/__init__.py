"""Recognising an op that a model spells out. The runtime has a kernel for it, and a written file has it as one node."""

from __future__ import annotations

from graphlift.ir import Graph
from graphlift.ops.array.labels import label_sizes
from graphlift.passes.idioms.activations import ACTIVATIONS
from graphlift.passes.idioms.gated_activations import GATED_ACTIVATIONS
from graphlift.passes.idioms.lookups import LOOKUPS
from graphlift.passes.idioms.statistics import NORMALIZATIONS, REDUCTIONS
from graphlift.passes.matching import Rules, made_by, named

# They have served the import, and would stand between the steps of an idiom.
_LABELS = Rules()
_LABELS.rule(made_by(label_sizes, named("x")))(lambda x: x)


def recognize(graph: Graph) -> Graph:
    """`graph` with each activation, mean, softmax, normalisation and lookup that is spelled out as one node.

    Each sweep builds on the one before. Activations also go first because their comparisons would pass for steps.
    """
    for rules in (_LABELS, ACTIVATIONS, GATED_ACTIVATIONS, LOOKUPS, REDUCTIONS, NORMALIZATIONS):
        graph = rules.apply(graph)
    return graph
