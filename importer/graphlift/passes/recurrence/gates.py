"""Reading a gate: an activation of a sum of products, however a source has split, joined and ordered these."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from graphlift import ops
from graphlift.ir import Value
from graphlift.ops.nn.cells import Activation
from graphlift.passes.matching import OMITTED, Pattern, known, made_by, named, number
from graphlift.passes.recurrence.loops import CountedLoop, needed

_MOST_TERMS = 64

_X = named("x")
_ALPHA, _BETA = (known(name).where(lambda value: value.shape == ()) for name in ("alpha", "beta"))
_LINE = _X * _ALPHA + _BETA
_RAMP = made_by(ops.relu6, _X + 3) | made_by(ops.clip, _X + 3, 0, 6)
# The first that fits is taken. Softplus is left out: within a layer, ONNX Runtime's overflows.
_ACTIVATIONS: list[tuple[Pattern, Activation]] = [
    (made_by(ops.sigmoid, _X), ("Sigmoid",)),
    (made_by(ops.tanh, _X), ("Tanh",)),
    (made_by(ops.softsign, _X), ("Softsign",)),
    (made_by(ops.elu, _X, alpha=named("alpha")), ("Elu",)),
    (made_by(ops.leaky_relu, _X, alpha=named("alpha")), ("LeakyRelu",)),
    (made_by(ops.hard_sigmoid, _X, alpha=named("alpha"), beta=named("beta")), ("HardSigmoid",)),
    (made_by(ops.clip, _LINE, 0, 1), ("HardSigmoid",)),
    (made_by(ops.relu, made_by(ops.minimum, _LINE, 1)), ("HardSigmoid",)),
    (made_by(ops.minimum, made_by(ops.relu, _LINE), 1), ("HardSigmoid",)),
    (_RAMP / 6 | _RAMP * (1 / 6), ("HardSigmoid", 1 / 6, 0.5)),
    (made_by(ops.relu, _X), ("Relu",)),
    (_X, ("Affine", 1.0, 0.0)),
]


def filled_with(content: int) -> Pattern:
    constant = known("constant").where(lambda value: (value.require() == content).all())
    return constant | made_by(ops.fill, named("shape"), content) | made_by(ops.broadcast, number(content))


# Keras multiplies by ones where dropout is off.
_UNCHANGED = made_by((ops.ensure_shape, ops.stop_gradient, ops.reshape), _X) | _X * filled_with(1)
_BLOCK = made_by(ops.slice_at, _X, known("starts"), known("sizes"))
_SLICE = made_by(ops.strided_slice, _X, known("starts"), known("ends"), known("axes"), OMITTED | number(1))


def width(value: Value) -> int:
    """The number of columns of a [batch, columns] value."""
    return needed(_width(value))


def _width(value: Value) -> int | None:
    return value.shape[1] if value.shape and value.rank == 2 and isinstance(value.shape[1], int) else None


def plain(value: Value) -> Value:
    """`value` from before any nodes that leave it as it is."""
    while (found := _UNCHANGED.match(value)) and _width(value) and found["x"].shape == value.shape:
        value = found["x"]
    return value


class Columns(NamedTuple):
    value: Value
    start: int
    stop: int

    @classmethod
    def of(cls, value: Value) -> Columns:
        return cls(value, 0, width(value))

    def at_source(self) -> Columns:
        """The same columns, in the value that they were split or sliced from."""
        value, offset = plain(self.value), 0
        while found := _cut_from(value):
            value, offset = plain(found[0]), offset + found[1]
        return Columns(value, self.start + offset, self.stop + offset)

    def within(self, value: Value) -> Columns:
        """The same columns of an operand, which must not be broadcast to them."""
        needed(width(value) == width(self.value))
        return self._replace(value=value)

    def whole(self) -> Value:
        needed(self == Columns.of(self.value))
        return self.value


def _cut_from(value: Value) -> tuple[Value, int] | None:
    """The value of which `value` is a run of columns, and the first of these."""
    if (node := value.node) and node.op is ops.split and node.attrs["axis"] in (1, -1):
        return node.operands[0], sum(map(width, node.outputs[: node.outputs.index(value)]))
    if (found := _SLICE.match(value)) and found["axes"].require().tolist() in ([1], [-1]):
        return found["x"], range(width(found["x"]))[found["starts"].require().item() :].start
    if (found := _BLOCK.match(value)) and found["sizes"].require()[0] == -1 and found["starts"].require()[0] == 0:
        return found["x"], int(found["starts"].require()[1])
    return None


def joined_columns(value: Value) -> list[Value]:
    """The values that lie side by side in `value`, from left to right."""
    parts, pending = list[Value](), [value]
    while pending:
        needed(len(parts) + len(pending) < _MOST_TERMS)
        part = plain(pending.pop())
        if part.node and part.node.op is ops.concat and part.node.attrs["axis"] in (1, -1):
            pending += reversed(part.node.operands)
        else:
            parts.append(part)
    return parts


@dataclass
class Sum:
    """Products with weights, plus a bias, plus other terms. The weights and the bias are values outside the loop."""

    weights: dict[Value, Value] = field(default_factory=dict)
    bias: Value | None = None
    others: list[Columns] = field(default_factory=list)

    def add_product(self, source: Value, weights: Value) -> None:
        self.weights[source] = self.weights[source] + weights if source in self.weights else weights


def activations(value: Value) -> Iterator[tuple[Activation, Columns]]:
    """Each way to read `value` as an activation, with what that is applied to."""
    columns = Columns.of(value).at_source()
    for pattern, (name, *parameters) in _ACTIVATIONS:
        if (found := pattern.match(columns.value)) and _width(found["x"]) == width(columns.value):
            given = [found[key] for key in ("alpha", "beta") if key in found]
            parameters += [item.require().item() if isinstance(item, Value) else item for item in given]
            yield (name, *parameters), columns.within(found["x"]).at_source()


def gate(loop: CountedLoop, value: Value) -> tuple[Activation, Sum]:
    activation, columns = next(activations(value))
    return activation, summed(loop, columns)


def summed(loop: CountedLoop, columns: Columns) -> Sum:
    total, pending = Sum(), [columns]
    for part in pending:
        needed(len(pending) < _MOST_TERMS)
        part = part.at_source()
        node, terms = part.value.node, []
        if node and (node.op is ops.add or (node.op is ops.bias_add and node.attrs["axis"] in (1, -1))):
            terms = node.operands
        elif node and node.op in (ops.matmul, ops.gemm):
            needed(node.attrs.get("alpha", 1) == node.attrs.get("beta", 1) == 1 and not node.attrs.get("transpose_a"))
            weights, terms = needed(loop.outside(node.operands[1])), node.operands[2:]
            needed(weights.type.is_static and weights.rank == 2)
            weights = ops.transpose(weights, perm=(1, 0)) if node.attrs.get("transpose_b") else weights
            _add_product(total, plain(node.operands[0]), weights[:, part.start : part.stop])
        else:
            total.others.append(part)
        for term in terms:
            if (fixed := loop.outside(term)) is None:
                pending.append(part.within(term))
            else:
                bias = as_vector(fixed, width(part.value))[part.start : part.stop]
                total.bias = bias if total.bias is None else total.bias + bias
    return total


def _add_product(total: Sum, x: Value, weights: Value) -> None:
    row = 0
    for source in joined_columns(x):
        total.add_product(source, weights[row : row + width(source)])
        row += width(source)


def as_vector(value: Value, length: int) -> Value:
    """A value that is the same for each item of the batch, as a vector."""
    needed(value.shape in ((), (1,), (1, 1), (length,), (1, length)))
    return ops.broadcast(ops.reshape(value, [-1]), [length]) if value.shape != (length,) else value
