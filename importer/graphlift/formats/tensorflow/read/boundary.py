"""The likely outputs of a graph that has no signature, among whatever training left in it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping

from graphlift.formats.tensorflow.read.nodes import (
    EXITS,
    FORWARDERS,
    IDENTITIES,
    PLACEHOLDERS,
    SWITCHES,
    VARIABLES,
    GraphNode,
    Nodes,
    producer,
)
from graphlift.formats.tensorflow.read.scheduling import writes

# Input pipelines do not run, so the graph is cut at what they deliver.
PIPELINES = frozenset({
    "IteratorGetNext", "IteratorGetNextSync", "QueueDequeue", "QueueDequeueMany", "QueueDequeueManyV2",
    "QueueDequeueUpTo", "QueueDequeueUpToV2", "QueueDequeueV2",
})  # fmt: skip

_CHORES = re.compile(
    r"Save(V2|Slices)?$|Restore|MergeV2Checkpoints|Sharded|.*Summary|.*Apply[A-Z]|Assign|Initialize|LookupTableImport"
    r"|Queue(Enqueue|Close|Size)|.*Dataset|.*Iterator|IsVariableInitialized|VarIsInitializedOp|NoOp$|Assert$|PrintV2$"
)
_CHORE_SCOPES = re.compile(r"(^|/)(gradients(_\d+)?|gradient_tape|save(_\d+)?|report_uninitialized_\w+)/")
_LOSS_SCOPES = re.compile(r"(?i)(^|/)(\w*cross_?entropy\w*|\w+_loss|mean_squared_error)(_\d+)?(/|$)")
_OPTIMISES = re.compile(r".*Apply[A-Z]")
_DIFFERENCES = ("Sub", "SquaredDifference")
_GUARDS = ("Add", "AddV2", "Sub", "Minimum", "Maximum", "ClipByValue")  # what keeps a logarithm finite
_CHECKS = ("Assert", "PrintV2")
_SIZES = ("Shape", "ShapeN", "Size", "Rank")


def likely_outputs(nodes: Nodes) -> list[GraphNode]:
    """The nodes whose results no other node uses, in the file's order."""
    # One pipeline delivers both features and labels, so each of its tensors counts as a feed of its own.
    sources = {tensor: producer(nodes, tensor) for node in nodes.values() for tensor in node.inputs}
    nodes = {**nodes, **{name: GraphNode(name, x.op, []) for name, x in sources.items() if x and x.op in PIPELINES}}
    readers: dict[GraphNode, list[GraphNode]] = {node: [] for node in nodes.values()}
    for node in nodes.values():
        for source in filter(None, (producer(nodes, tensor) for tensor in node.inputs)):
            readers[source].append(node)

    def downstream(starts: Iterable[GraphNode], passes: Callable[[GraphNode], bool] = lambda _: True) -> set[GraphNode]:
        found = set(pending := list(starts))
        while pending:
            fresh = [reader for reader in readers[pending.pop()] if reader not in found and passes(reader)]
            found.update(fresh)
            pending += fresh
        return found

    def is_chore(node: GraphNode) -> bool:
        return bool(node.op not in PIPELINES and _CHORES.match(node.op))

    chores = {node for node in readers if is_chore(node) and not (writes(node.op) and readers[node])}
    is_training = any(node.op in VARIABLES for node in readers) or any(_OPTIMISES.match(node.op) for node in chores)
    if is_training:
        chores |= {node for node in readers if _CHORE_SCOPES.search(node.name)}
    feeds = [node for node in readers if node.op in PLACEHOLDERS | PIPELINES and node not in chores]
    feeds = feeds or [node for node in readers if node.op == "PlaceholderWithDefault" and node not in chores]
    fed = downstream(feeds, lambda node: node not in chores and not (is_training and node.op in _SIZES))

    if is_training and any(_OPTIMISES.match(node.op) or _CHORE_SCOPES.search(node.name) for node in chores):
        # A feed that is never combined with a weight is a label. Whatever depends on it is a loss, not a prediction.
        weights = downstream(
            (n for n in readers if n.op in VARIABLES), lambda n: n.op in {*FORWARDERS, "ReadVariableOp"}
        )
        layers = {reader for weight in weights for reader in readers[weight] if not writes(reader.op)} & fed
        layers -= (named_losses := {node for node in fed if _LOSS_SCOPES.search(node.name)})
        features = _upstream(nodes, layers)
        predictions = downstream(layers, fed.__contains__) - downstream(node for node in feeds if node not in features)
        # Some models train against their inputs or constants. There a loss is a sum over the batch after the last
        # layer.
        tail = predictions - _upstream(nodes, layers)
        scored = _upstream(nodes, losses := {node for node in tail if _is_loss(nodes, node)}) & tail
        targets = fed - downstream(layers)
        errors = {reader for target in targets for reader in readers[target] if reader.op in _DIFFERENCES} & scored
        kept = predictions - downstream(losses | errors | (named_losses & tail))
        fed = _without_preparations(nodes, readers, kept, tail) or predictions or fed

    awaited = _awaited(nodes, readers.keys() - chores)

    def ends(candidates: set[GraphNode]) -> list[GraphNode]:
        kept = {node for node in candidates if node.name not in awaited or readers[node]}
        last = [
            node
            for node in readers
            if node in kept and kept.isdisjoint(readers[node]) and not _is_scaffolding(nodes, node)
        ]
        unread = [node for node in last if chores.issuperset(readers[node])]
        served = {node for node in unread if any(writes(x.op) or x.op in _CHECKS for x in readers[node])}
        results = [node for node in unread if node.op not in EXITS and node not in served]
        return results or unread or last

    everything = readers.keys() - chores
    found = ends(fed if is_training and feeds else everything)
    return [node for node in found if node.op not in ("Const", *VARIABLES)] or found


def _is_loss(nodes: Nodes, node: GraphNode) -> bool:
    axes = producer(nodes, node.inputs[1]) if node.op in ("Mean", "Sum") and len(node.inputs) > 1 else None
    if axes:
        return axes.op == "Range" or (axes.op == "Const" and 0 in axes.attrs["value"].ravel().tolist())
    return node.op.endswith(("CrossEntropyWithLogits", "L2Loss", "CTCLoss"))


def _without_preparations(
    nodes: Nodes, readers: Mapping[GraphNode, list[GraphNode]], kept: set[GraphNode], tail: set[GraphNode]
) -> set[GraphNode]:
    """Leave out a Log or an ArgMax that has no name of its own and only serves a loss or an accuracy."""
    unnamed = (node for node in kept & tail if re.search(r"(^|/)(Log|ArgMax)(_\d+)?$", node.name))
    dropped = set(pending := [node for node in unnamed if readers[node] and kept.isdisjoint(readers[node])])
    while pending:
        for source in filter(None, (producer(nodes, tensor) for tensor in pending.pop().inputs)):
            is_idle = (
                source in tail and source not in dropped and dropped.issuperset(kept.intersection(readers[source]))
            )
            has_constant = any(x and x.op == "Const" for x in (producer(nodes, tensor) for tensor in source.inputs))
            if is_idle and source.op in _GUARDS and has_constant:
                dropped.add(source)
                pending.append(source)
    return kept - dropped


def _awaited(nodes: Nodes, waiting: Iterable[GraphNode]) -> set[str]:
    """The names of the nodes that `waiting` has control edges from, directly or through NoOps."""
    found: set[str] = set()
    pending = list(waiting)
    while pending:
        found |= (fresh := set(pending.pop().after) - found)
        pending += (nodes[name] for name in fresh if name in nodes and nodes[name].op == "NoOp")
    return found


def _upstream(nodes: Nodes, starts: Iterable[GraphNode]) -> set[GraphNode]:
    found = set(pending := list(starts))
    while pending:
        sources = (producer(nodes, tensor) for tensor in pending.pop().inputs)
        pending += (fresh := {source for source in sources if source and source not in found})
        found |= fresh
    return found


def _is_scaffolding(nodes: Nodes, node: GraphNode) -> bool:
    """Unused feeds, and the pivots that TensorFlow 1 builds for every branch and loop."""
    source = producer(nodes, node.inputs[0]) if node.op in IDENTITIES and node.inputs else None
    return node.op in PLACEHOLDERS | PIPELINES | SWITCHES or bool(source and source.op in SWITCHES)
