"""A random chain of layers, by its seed.

Engines round sums differently, so a step is only put on a tensor that is exact: one whose every bit follows from IEEE
arithmetic, because its sums are of small whole numbers. There, all engines must agree on the step's result.
"""

import contextlib
import math
from typing import Any, NamedTuple

import numpy as np

from tests.random_models.sources import Onnx, TensorFlow

WHOLE, EXACT, ROUNDED = range(3)
LARGEST = 1e5  # below which sums of whole numbers are exact, with room to spare
# Each as often as it is to be picked.
LAYERS = [
    *("product", "product", "product", "affine", "affine", "batch_norm", "step", "step", "rectify", "pool", "residual"),
    *("cumsum", "branches", "reshapes", "transposes", "reduction", "flatten", "layer_norm", "log_softmax", "extremes"),
]


class Model(NamedTuple):
    format: str
    serialized: bytes
    x: np.ndarray
    outputs: list[str]
    layers: list[str]
    has_step: bool


class Tensor(NamedTuple):
    name: Any
    shape: tuple[int, ...]
    kind: int
    bound: float  # on its magnitude


def generate(seed):
    rng = np.random.default_rng(seed)
    source = (Onnx, TensorFlow)[seed % 2]
    batch, channels, space = int(rng.integers(1, 3)), int(rng.choice([1, 3, 8])), rng.integers(3, 7, 2).tolist()
    shape = (batch, *space, channels) if source.channels_last else (batch, channels, *space)
    is_whole = rng.random() < 0.8
    x = (rng.integers(-8, 17, shape) if is_whole else rng.uniform(-4, 4, shape)).astype("f4")
    writer = source([None if rng.random() < 0.3 else batch, *shape[1:]])
    with writer.graph.as_default() if source is TensorFlow else contextlib.nullcontext():
        chain = Chain(rng, writer, Tensor(writer.x, shape, WHOLE if is_whole else EXACT, 16))
        outputs = chain.grow()
        names = [f"y{i}" for i in range(len(outputs))]
        return Model(source.format, writer.finish(outputs), x, names, chain.layers, "step" in chain.layers)


class Chain:
    """Each layer takes the last tensor and returns the next, or None if it does not apply."""

    def __init__(self, rng, writer, x):
        self.rng, self.writer, self.tensors, self.layers = rng, writer, [x], []

    def grow(self):
        count, planned = self.rng.integers(3, 10), []
        while len(self.layers) < count or planned:
            if not planned and self.tensors[-1].kind == WHOLE and self.rng.random() < 0.4:
                planned = ["product", *["affine"] * self.pick([1, 1, 2]), "step"]
            layer = planned.pop(0) if planned else self.pick(LAYERS)
            if (y := getattr(self, layer)(self.tensors[-1])) is not None:
                self.tensors.append(y if y.bound < LARGEST else y._replace(kind=ROUNDED))
                self.layers.append(layer)
        # A tensor that is read twice must keep its value when the next node is fused.
        return [x.name for x in self.tensors[1:-1] if self.rng.random() < 0.15] + [self.tensors[-1].name]

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def channel_axis(self, x):
        return len(x.shape) - 1 if self.writer.channels_last else 1

    def resized(self, x, axis, length):
        return (*x.shape[:axis], length, *x.shape[axis + 1 :])

    def product(self, x):
        axis, is_whole = self.channel_axis(x), self.rng.random() < (0.85 if x.kind == WHOLE else 0.3)
        reads, writes = x.shape[axis], self.pick([2, 5, 8])
        groups = reads if len(x.shape) == 4 and self.rng.random() < 0.25 else 1
        writes, size = reads if groups > 1 else writes, self.pick([1, 3, 3])
        dims = (writes, reads // groups, size, size) if len(x.shape) == 4 else (reads, writes)
        terms = math.prod(dims) // writes
        w = (self.rng.integers(-1, 3, dims) if is_whole else self.rng.normal(0, terms**-0.5, dims)).astype("f4")
        if len(x.shape) == 4:
            bias = [self.rng.integers(-3, 4, writes).astype("f4")] * self.pick([0, 1])
            padded = size == 1 or self.rng.random() < 0.7
            data, dilation = (x.name, self.pick([1, 1, 2])) if padded else (self.writer.pad(x.name), 1)
            y = self.writer.conv(data, w, bias, groups, dilation, padded)
        else:
            y = self.writer.apply("MatMul", x.name, w)
        kind = WHOLE if is_whole and x.kind == WHOLE else ROUNDED
        return Tensor(y, self.resized(x, axis, writes), kind, 2 * terms * x.bound + 3)

    def affine(self, x):
        op, axis = self.pick(["Add", "Sub", "Mul", "Mul", "Div", "Div"]), self.channel_axis(x)
        dims = self.pick([(), (x.shape[axis], *[1] * (len(x.shape) - 1 - axis))])
        numbers = np.asarray(self.rng.choice([1, 3, 7, 9, 10, 25, 0.1, 0.2, 0.3, 1 / 3, -0.7, -5], dims), "f4")
        operands = (numbers, x.name) if op != "Div" and self.rng.random() < 0.3 else (x.name, numbers)
        return Tensor(self.writer.apply(op, *operands), x.shape, max(x.kind, EXACT), 25 * x.bound + 25)

    def batch_norm(self, x):
        if len(x.shape) == 4:
            statistics = self.rng.uniform(0.5, 1.5, (4, x.shape[self.channel_axis(x)])).astype("f4")
            return x._replace(name=self.writer.batch_norm(x.name, *statistics), kind=ROUNDED)
        return None

    def step(self, x):
        if x.kind != EXACT:
            return None
        match self.pick(["Floor", "Ceil", "Round", "truncate", "compare"]):
            case "truncate":
                return x._replace(name=self.writer.truncate(x.name), kind=WHOLE)
            case "compare":
                bound = np.float32(self.rng.integers(-2, 4))
                return x._replace(name=self.writer.where_greater(x.name, bound, np.float32(-9)))
            case op:
                return x._replace(name=self.writer.apply(op, x.name), kind=WHOLE)

    def rectify(self, x):
        return x._replace(name=self.writer.apply("Relu", x.name))

    def pool(self, x):
        return x._replace(name=self.writer.max_pool(self.writer.pad(x.name))) if len(x.shape) == 4 else None

    def residual(self, x):
        if earlier := [other for other in self.tensors[:-1] if other.shape == x.shape]:
            other = self.pick(earlier)
            y = self.writer.apply("Add", x.name, other.name)
            # An engine may fuse a product and this sum into one rounding.
            return Tensor(y, x.shape, WHOLE if x.kind == other.kind == WHOLE else ROUNDED, x.bound + other.bound)
        return None

    def cumsum(self, x):
        axis = int(self.rng.integers(1, len(x.shape)))
        kind = WHOLE if x.kind == WHOLE else ROUNDED
        return Tensor(self.writer.cumsum(x.name, axis), x.shape, kind, x.bound * x.shape[axis])

    def branches(self, x):
        axis = int(self.rng.integers(1, len(x.shape)))
        part = self.writer.apply("Relu", self.writer.slice(x.name, axis, 0, 1))
        return x._replace(name=self.writer.concat([x.name, part], axis), shape=self.resized(x, axis, x.shape[axis] + 1))

    def reshapes(self, x):
        flat = self.writer.reshape(x.name, [-1, 1, math.prod(x.shape[1:])])
        return x._replace(name=self.writer.reshape(flat, [-1, *x.shape[1:]]))

    def transposes(self, x):
        for _ in range(self.pick([1, 2])):
            perm = [0, *(1 + self.rng.permutation(len(x.shape) - 1)).tolist()]
            x = x._replace(name=self.writer.transpose(x.name, perm), shape=tuple(x.shape[axis] for axis in perm))
        return x

    def reduction(self, x):
        """As in a squeeze-and-excite block, the axis is put back by a reshape."""
        axis, kind = int(self.rng.integers(1, len(x.shape))), self.pick(["Max", "Mean"])
        reduced = self.writer.reshape(self.writer.reduce(kind, x.name, [axis], 0), [-1, *self.resized(x, axis, 1)[1:]])
        kind = WHOLE if (kind, x.kind) == ("Max", WHOLE) else ROUNDED
        return Tensor(self.writer.apply("Add", x.name, reduced), x.shape, kind, 2 * x.bound)

    def flatten(self, x):
        columns = math.prod(x.shape[1:])
        return x._replace(name=self.writer.reshape(x.name, [-1, columns]), shape=(x.shape[0], columns))

    def _is_well_conditioned(self, x):
        """Subtracting a mean or a maximum magnifies what rounding there is in large numbers."""
        return x.kind == WHOLE or x.bound < 1000

    def layer_norm(self, x):
        if self._is_well_conditioned(x) and x.shape[-1] > 2:
            apply, axes = self.writer.apply, [len(x.shape) - 1]
            centred = apply("Sub", x.name, self.writer.reduce("Mean", x.name, axes, 1))
            variance = self.writer.reduce("Mean", apply("Mul", centred, centred), axes, 1)
            y = apply("Div", centred, apply("Sqrt", apply("Add", variance, np.float32(0.5))))
            return Tensor(y, x.shape, ROUNDED, x.shape[-1])
        return None

    def log_softmax(self, x):
        axis = int(self.rng.integers(1, len(x.shape)))
        if self._is_well_conditioned(x) and x.shape[axis] > 1:
            apply = self.writer.apply
            shifted = apply("Sub", x.name, self.writer.reduce("Max", x.name, [axis], 1))
            total = self.writer.reduce("Sum", apply("Exp", shifted), [axis], 1)
            return Tensor(apply("Sub", shifted, apply("Log", total)), x.shape, ROUNDED, 2 * x.bound + 8)
        return None

    def extremes(self, x):
        """Each value is in range, but the product of the two small factors is not."""
        if len(x.shape) == 2 and x.bound < LARGEST and "extremes" not in self.layers:
            apply, w = self.writer.apply, self.rng.uniform(1e-25, 2e-25, (x.shape[1], 3)).astype("f4")
            y = apply("MatMul", apply("Relu", apply("Mul", x.name, np.float32(1e30))), w)
            y = apply("Mul", apply("Relu", apply("Mul", y, np.float32(1e-25))), np.float32(1e20))
            return Tensor(y, (x.shape[0], 3), ROUNDED, 2 * x.shape[1] * x.bound)
        return None
