"""Resizing at random shapes, dtypes and attributes: run, and exported both ways, against the source's own engine."""

import numpy as np
import pytest

import graphlift
from tests import oracles
from tests.catalogue.case import const, onnx, tf

KERNELS = ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]
COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def lengths(rng, count):
    """Mostly short, so that lengths of one, equal lengths and whole ratios all come up."""
    return rng.integers(1, pick(rng, [5, 12, 45]), count)


def tensorflow_case(rng):
    op = pick(rng, ["ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor", "ResizeArea", "ScaleAndTranslate"])
    shape, size = (rng.integers(1, 3), *lengths(rng, 2), rng.integers(1, 4)), lengths(rng, 2)
    images = rng.uniform(0, 100, shape).astype(pick(rng, ["f2", "f4", "f4", "f8", "u1", "i2", "i4", "i8"]))
    if op == "ScaleAndTranslate":
        is_moved = rng.integers(2)
        scale = rng.uniform(0.3, 3, 2) if is_moved else size.astype("f4") / np.float32(shape[1:3])
        attrs = {"scale": const(scale, "f4"), "translation": const(rng.uniform(-2, 2, 2) * is_moved, "f4")}
        attrs |= {"kernel_type": pick(rng, KERNELS), "antialias": bool(rng.integers(2))}
    else:
        attrs = pick(rng, [{}, {"align_corners": True}, {"half_pixel_centers": True}][: 2 if op == "ResizeArea" else 3])
    return tf(op, images=images, size=const(size, "i4"), **attrs)


def onnx_case(rng):
    x = rng.uniform(0, 100, (rng.integers(1, 3), 2, *lengths(rng, 2))).astype("f4")
    attrs = {
        "mode": pick(rng, ["nearest", "linear", "cubic"]),
        "coordinate_transformation_mode": pick(rng, COORDINATES),
    }
    if attrs["mode"] == "nearest":
        attrs["nearest_mode"] = pick(rng, ROUNDINGS)
    else:
        attrs["antialias"] = int(rng.integers(2))
    if attrs["mode"] == "cubic":
        attrs |= {"cubic_coeff_a": pick(rng, [-0.5, -0.75]), "exclude_outside": int(rng.integers(2))}
    if rng.integers(2):
        return onnx("Resize", x, None, None, const([*x.shape[:2], *lengths(rng, 2)]), opset=19, **attrs)
    scales = [max(pick(rng, [0.5, 1, 2, 3, rng.uniform(0.2, 3)]), 1.001 / length) for length in x.shape[2:]]
    return onnx("Resize", x, None, const([1, 1, *scales], "f4"), opset=19, **attrs)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("make", [tensorflow_case, onnx_case])
def test_resizing_agrees_with_the_engines(make, seed, tmp_path):
    model = make(np.random.default_rng(seed)).make()
    engines = {"tensorflow": oracles.run_tensorflow, "onnx": oracles.run_onnxruntime}
    expected = engines[model.format](model.source, model.feeds, model.outputs)
    shapes = {name: x.shape for name, x in model.feeds.items()} if seed % 2 else None
    graph = graphlift.load(model.source, list(model.feeds), model.outputs, shapes)
    oracles.assert_same(list(graph.run(model.feeds).values()), expected)
    for suffix, engine in zip([".pb", ".onnx"], engines.values()):
        graphlift.save(graph, path := (tmp_path / "out").with_suffix(suffix))
        oracles.assert_same(engine(path.read_bytes(), model.feeds, model.outputs), expected)
