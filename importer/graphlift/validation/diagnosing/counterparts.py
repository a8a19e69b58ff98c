"""Which inner tensors of a converted model can be compared with which of its source's."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence

from graphlift import ops
from graphlift.ir import Graph, Node, Origin, Value, dtypes
from graphlift.validation.comparing.model_pair import inherited_rtols
from graphlift.validation.comparing.pairing import TensorPairing

Readers = Mapping[Value, Sequence[Node | None]]


def inner_pairs(names: TensorPairing, source: Graph, converted: Graph, inner: Mapping[str, Value]) -> dict[str, str]:
    """For each of `inner` that has a counterpart, the source's name for it."""
    # Weights are rearranged freely under their old names, so only what depends on the inputs is paired.
    fed = inherited_rtols(source).keys() | inherited_rtols(converted).keys()
    named = names.inner(source, converted).items()
    found = {name: old for name, old in named if source.names[old] in fed and converted.names[name] in fed}
    return {name: old for name, old in _past_quantisation(found, source, converted).items() if name in inner}


def _past_quantisation(found: Mapping[str, str], source: Graph, converted: Graph) -> dict[str, str]:
    """A quantiser drops a Relu, since codes clip anyway. One tensor is left, under the name of either of the two.

    What stands for the Relu's result is then the codes, or the numbers that come back from them.
    """
    readers, source_readers = converted.readers(), source.readers()
    new_names, old_names = ({x: name for name, x in reversed(graph.names.items())} for graph in (converted, source))
    taken, pairs = {source.names[old] for old in found.values()}, {}
    for name, old in found.items():
        value, original = converted.names[name], source.names[old]
        following = source_readers.get(original, ())
        if dtypes.kind(original.dtype) != "f" or any(node and node.op.traits.quantizes for node in following):
            pairs[name] = old
            continue
        restored = [new_names[x] for x in _round_trips(value, readers) if x in new_names]
        restored = restored if found.keys().isdisjoint(restored) else []
        if restored or dtypes.kind(value.dtype) in dtypes.INTEGER:
            match following:
                case [Node(op=ops.relu | ops.relu6 | ops.clip, outputs=[clipped])] if clipped not in taken:
                    old = old_names.get(clipped, old)
        pairs.update(dict.fromkeys(restored or [name], old))
    return pairs


def _round_trips(value: Value, readers: Readers) -> Iterator[Value]:
    """The results of quantising `value` and dequantising it again, if nothing else reads its elements."""
    nodes = [node for node in readers.get(value, ()) if node is None or node.op is not ops.shape]
    for node in nodes if all(node and node.op is ops.quantize for node in nodes) else ():
        assert node
        yield from (x.outputs[0] for x in readers.get(node.outputs[0], ()) if x and x.op is ops.dequantize)


def origin_of(value: Value, compared: Container[Value]) -> Origin | None:
    """The node that a tensor is known by. A round trip through codes belongs to the node that it follows."""
    node = value.node
    while node and node.op in (ops.dequantize, ops.quantize):
        before = node.operands[0]
        if before in compared or not before.node:
            break
        node = before.node
    return node.origin if node else None
