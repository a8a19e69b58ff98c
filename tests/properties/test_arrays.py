"""Slicing, gathering, scattering and their kin against TensorFlow, on random shapes, dtypes and attributes."""

import numpy as np
import pytest

import graphlift
from graphlift.errors import GraphliftError
from graphlift.ir.types import compatible
from tests import oracles
from tests.catalogue.case import const, tf

NUMBERS = ["f4", "f8", "i4", "i8", "f2", "u1"]
ANY = [*NUMBERS, "?", "c8", "O"]


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def between(self, low, high, shape=None):
        drawn = self.rng.integers(low, high + 1, shape)
        return int(drawn) if shape is None else drawn

    def choice(self, items):
        return items[self.between(0, len(items) - 1)]

    def shape(self, low=0, high=3):
        return tuple(self.choice([0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 5]) for _ in range(self.between(low, high)))

    def tensor(self, shape, dtype):
        numbers = self.between(0 if dtype in ("u1", "?") else -4, 1 if dtype == "?" else 4, shape)
        return np.char.encode(numbers.astype(str)).astype(object) if dtype == "O" else np.asarray(numbers, dtype)

    def index(self, numbers, dtype=None):
        """Fed or constant, which take different paths through inference."""
        array = np.asarray(numbers, dtype or self.choice(["i4", "i8"]))
        return self.choice([array, const(array)])

    def coordinates(self, outer, lengths):
        columns = [self.between(0, max(length - 1, 0), outer) for length in lengths]
        return np.stack(columns, -1) if columns else np.zeros((*outer, 0))


def strided_slice(draw):
    x, count, dtype = draw.tensor(draw.shape(1, 4), draw.choice(ANY)), draw.between(1, 3), draw.choice(["i4", "i8"])
    masks = {
        f"{name}_mask": draw.between(0, 7) & draw.between(0, 7) for name in ("begin", "end", "new_axis", "shrink_axis")
    }
    begin, end = (draw.index(draw.between(-reach, reach, count), dtype) for reach in (draw.choice([2, 6]), 6))
    strides = const([draw.choice([1, 1, 1, 2, -1, -3]) for _ in range(count)], dtype)
    return tf(
        "StridedSlice",
        input=x,
        begin=begin,
        end=end,
        strides=strides,
        ellipsis_mask=draw.choice([0, 0, 1, 2]) % 2**count,
        **masks,
    )


def block(draw):
    x, dtype = draw.tensor(draw.shape(1), draw.choice(ANY)), draw.choice(["i4", "i8"])
    begin = [draw.between(0, length) for length in x.shape]
    size = [draw.between(-1, length - start) for length, start in zip(x.shape, begin)]
    return tf("Slice", input=x, begin=draw.index(begin, dtype), size=draw.index(size, dtype))


def pad(draw):
    x = draw.tensor(draw.shape(1), draw.choice(NUMBERS))
    mode = draw.choice(["REFLECT", "SYMMETRIC", None])
    widths = draw.index([draw.between(0, min(length, 2), 2) for length in x.shape])
    if mode is None:
        return tf("PadV2", input=x, paddings=widths, constant_values=draw.tensor((), x.dtype))
    return tf("MirrorPad", input=x, paddings=widths, mode=mode)


def gather(draw):
    x = draw.tensor(draw.shape(1, 4), draw.choice(ANY))
    axis = draw.between(0, x.ndim - 1)
    batch = draw.between(0, axis)
    indices = draw.between(0, max(x.shape[axis] - 1, 0), x.shape[:batch] + draw.shape(0, 2))
    return tf(
        "GatherV2", params=x, indices=draw.index(indices), axis=const(axis - draw.choice([0, x.ndim])), batch_dims=batch
    )


def gather_nd(draw):
    x = draw.tensor(draw.shape(1), draw.choice(ANY))
    return tf(
        "GatherNd", params=x, indices=draw.index(draw.coordinates(draw.shape(0, 2), x.shape[: draw.between(0, x.ndim)]))
    )


def scatter(draw):
    name = draw.choice(["Update", "Add", "Sub", "Max", "Min"])
    x, outer = draw.tensor(draw.shape(1), draw.choice(NUMBERS)), draw.shape(1, 2)
    depth = draw.between(1, x.ndim)
    indices, updates = draw.coordinates(outer, x.shape[:depth]), draw.tensor(outer + x.shape[depth:], x.dtype)
    return tf(f"TensorScatter{name}", tensor=x, indices=draw.index(indices), updates=updates)


def segments(draw):
    x = draw.tensor(draw.shape(1), draw.choice(NUMBERS[:4]))
    if draw.choice([True, False]):
        ids = draw.index(np.sort(draw.between(0, 4, len(x))))
        return tf(f"Segment{draw.choice(['Sum', 'Prod', 'Mean', 'Max', 'Min'])}", data=x, segment_ids=ids)
    ids = draw.index(draw.between(-1, 3, x.shape[: draw.between(1, x.ndim)]))
    name = f"UnsortedSegment{draw.choice(['Sum', 'Prod', 'Max', 'Min'])}"
    return tf(name, data=x, segment_ids=ids, num_segments=draw.index(draw.between(3, 5)))


def diagonals(draw):
    x = draw.tensor(draw.shape(2), draw.choice(NUMBERS))
    k = const(np.sort(draw.between(-2, 2, 2)), "i4")
    align = draw.choice(["LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"])
    return tf("MatrixDiagPartV3", input=x, k=k, padding_value=const(9, x.dtype), align=align)


def counted(draw):
    dtype = draw.choice(["f4", "f8", "i4", "i8"])
    unit = 0.1 if dtype[0] == "f" else 1
    step, start = draw.choice([1, 2, 3, 7, -1, -3]), draw.between(-9, 9)
    stop = start + step * draw.between(0, 9) + draw.choice([0, 0, 1])
    return tf(
        "Range",
        **{name: np.asarray(x * unit, dtype) for name, x in zip(("start", "limit", "delta"), (start, stop, step))},
    )


def histogram(draw):
    dtype = draw.choice(["f4", "f8", "i4"])
    unit = 0.1 if dtype[0] == "f" else 1
    values, limits = draw.between(-12, 12, 30) * unit, np.array([draw.between(-9, 0), draw.between(1, 9)]) * unit
    bins = draw.index(draw.between(1, 12), "i4")
    return tf("HistogramFixedWidth", values=values.astype(dtype), value_range=limits.astype(dtype), nbins=bins)


KINDS = [strided_slice, block, pad, gather, gather_nd, scatter, segments, diagonals, counted, histogram]


def valid_cases(kind, seeds):
    """The seeds that TensorFlow accepts, each with its model and results."""
    import tensorflow

    for seed in seeds:
        try:
            model = kind(Draw(seed)).make()
            expected = oracles.run_tensorflow(model.source, model.feeds, model.outputs)
        except (ValueError, tensorflow.errors.OpError):
            continue
        yield seed, model, expected


@pytest.mark.parametrize("kind", KINDS)
def test_matches_tensorflow(kind):
    cases = list(valid_cases(kind, range(30)))
    assert len(cases) >= 10
    for seed, model, expected in cases:
        for shapes in ({}, {name: x.shape for name, x in model.feeds.items()}):
            try:
                graph = graphlift.load(model.source, list(model.feeds), model.outputs, shapes)
                oracles.assert_same(list(graph.run(model.feeds).values()), expected)
                assert all(compatible(value.shape, np.shape(x)) for value, x in zip(graph.outputs.values(), expected))
            except (AssertionError, GraphliftError) as error:
                error.add_note(f"seed {seed}")
                raise
