"""Every case of the catalogue, for value, inferred type, gradient and each export."""

import functools
import re
import warnings

import numpy as np
import pytest

import graphlift
from graphlift import mapping, ops
from graphlift.api.cut import Cut
from graphlift.errors import GraphliftError, InputError, UnsupportedError
from graphlift.formats.memory import GraphSource
from graphlift.formats.opening import open_source
from graphlift.ir import dtypes
from graphlift.ir.types import compatible
from graphlift.ops.control import tape
from graphlift.ops.core.definition import OPS, opaque
from graphlift.passes.precision import in_float64
from tests import catalogue, oracles
from tests.formats.tflite.written import Written

pytestmark = pytest.mark.filterwarnings("ignore:.*distribution, but not its values")

CASES = {f"{family}-{i}-{case.name}": case for family, cases in catalogue.families() for i, case in enumerate(cases)}
WORKING = [name for name, case in CASES.items() if case.error is None]


@functools.cache
def model_of(name):
    return CASES[name].make()


@functools.cache
def expected_of(name):
    model, expected = model_of(name), CASES[name].expected
    if expected is None:
        engine = {"tensorflow": oracles.run_tensorflow, "onnx": oracles.run_onnxruntime}[model.format]
        return engine(model.source, model.feeds, model.outputs)
    results = expected[0](*model.feeds.values()) if callable(expected[0]) else expected
    return list(results) if isinstance(results, tuple) else [results]


def load(model, sizes):
    shapes = {name: x.shape for name, x in model.feeds.items() if sizes and isinstance(x, np.ndarray)}
    if model.format == "built":
        return graphlift.Graph(Cut.of(model.source._cut.source, shapes=shapes))
    return graphlift.load(model.source, list(model.feeds), model.outputs, shapes)


@pytest.mark.parametrize("name", WORKING)
def test_value_and_type(name):
    model, expected = model_of(name), expected_of(name)
    for sizes in (False, True):
        graph = load(model, sizes)
        results = list(graph.run(model.feeds).values())
        oracles.assert_same(results, expected, CASES[name].rtol)
        for value, result in zip(graph.outputs.values(), results):
            if not value.type.nest and value.dtype.type is not np.void:
                assert value.dtype == result.dtype
                assert compatible(value.shape, result.shape)


@pytest.mark.parametrize("name", [name for name in CASES if name not in WORKING])
def test_error(name):
    model = model_of(name)
    with pytest.raises(GraphliftError, match=CASES[name].error):
        load(model, sizes=False).run(model.feeds)


@pytest.mark.parametrize("target", ["native", "onnx", "tf"])
@pytest.mark.parametrize("name", WORKING)
def test_export(name, target, tmp_path):
    case, model = CASES[name], model_of(name)
    graph = load(model, case.needs_sizes)
    path = tmp_path / {"native": "out.safetensors", "onnx": "out.onnx", "tf": "out.pb"}[target]
    if target in case.refusing:
        with pytest.raises(UnsupportedError):
            graphlift.save(graph, path)
        assert not list(tmp_path.iterdir())
        return
    with warnings.catch_warnings(action="ignore"):
        names = graphlift.save(graph, path)
    feeds, outputs = {names[key]: x for key, x in model.feeds.items()}, [names[key] for key in model.outputs]
    if target == "native" or any(
        value.dtype.kind == "V" for value in (*graph.inputs.values(), *graph.outputs.values())
    ):
        results = list(
            graphlift.load(path, list(feeds), outputs).run(feeds).values()
        )  # engines can't be fed narrow dtypes
    else:
        results = (oracles.run_onnxruntime if target == "onnx" else oracles.run_tensorflow)(
            path.read_bytes(), feeds, outputs
        )
    oracles.assert_same(results, expected_of(name), case.rtol)


# What LiteRT has no kernel for. Any other refusal fails the test.
LITERT_LACKS = (
    r"float64|uint64|string|complex|float[48]|int[24]\b|no UNSORTED_SEGMENT_PROD for int64|no UNIQUE|no random numbers",
    "takes and returns only tensors|has no lists|must be a constant|the rank of an input must be known",
    r"nothing to express (optional_|bessel_|ctc_|set_operation|eig\b|\w+_ragged|decode_(image|wav))",
)
# Its kernels give other results than IEEE 754's for NaN and infinity, so only the finite ones are compared.
LITERT_IS_LOOSE = {"MAXIMUM", "MINIMUM", "LOG", "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_MIN"}


@pytest.mark.parametrize("name", WORKING)
def test_export_to_tflite(name, tmp_path):
    """With its sizes open if it can be. LiteRT takes no open size of 0, and checks the sizes in both branches."""
    case, model, path = CASES[name], model_of(name), tmp_path / "out.tflite"
    is_empty = any(isinstance(x, np.ndarray) and not x.size for x in model.feeds.values())
    for sizes in [True] if case.needs_sizes or is_empty else [False, True]:
        try:
            with warnings.catch_warnings(action="ignore"):
                graphlift.save(graph := load(model, sizes), path)
        except UnsupportedError as error:
            causes = error.cause.splitlines()[1:] or [error.cause]
        else:
            if sizes or "IF" not in Written(path).ops:
                break
            path.unlink()
    else:
        has_text = any(
            y.dtype == dtypes.STRING for node in graph._cut.graph.walk() for y in (*node.operands, *node.outputs)
        )
        assert has_text or all(re.search("|".join(LITERT_LACKS), cause) for cause in causes), causes
        assert not path.exists()
        return
    file = Written(path)
    has_integer_kernels = "QUANTIZE" in file.ops and "ROUND" not in file.ops
    for got, want in zip(oracles.run_litert(file.bytes, model.feeds, model.outputs), expected_of(name), strict=True):
        if has_integer_kernels and got.dtype.kind in "iu":  # they round in fixed point
            got = np.where(abs(got.astype(int) - want) <= 1, want, got)
        if LITERT_IS_LOOSE.intersection(file.ops) and is_float(want) and got.shape == want.shape:
            got = np.where(np.isfinite(want), got, want)
        oracles.assert_same(got, want, case.rtol)


def is_float(x):
    return isinstance(x, np.ndarray | np.generic) and dtypes.kind(x.dtype) == "f"


def is_smooth(x):
    return is_float(x) and x.dtype in (np.float32, np.float64) and np.isfinite(x).all()


def weighted_sum(graph, weights):
    def loss(*inputs):
        results = graph(*inputs)
        named = dict(zip(graph.outputs, results if isinstance(results, tuple) else [results]))
        return sum(ops.reduce_sum(named[name].astype("float64") * w.astype("float64")) for name, w in weights.items())

    return graphlift.build(loss, graph.inputs)


@pytest.mark.parametrize("name", WORKING)
def test_gradient(name):
    case, model, rng = CASES[name], model_of(name), np.random.default_rng(0)
    graph, results = load(model, case.needs_sizes), dict(zip(model.outputs, expected_of(name)))
    # Where the floats are narrow or not finite, only the gradients' types are checked.
    is_precise = all(any(map(is_smooth, side.values())) for side in (model.feeds, results))
    usable = is_smooth if is_precise else is_float
    wrt, outputs = ([key for key, x in side.items() if usable(x)] for side in (model.feeds, results))
    if not (wrt and outputs):
        with pytest.raises(InputError, match="floating-point"):
            graphlift.grad(graph if case.needs_sizes else load(model, sizes=True), model.outputs[0], wrt)
        return
    weights = {key: np.asarray(rng.uniform(0.5, 1.5, results[key].shape), results[key].dtype) for key in outputs}
    loss = weighted_sum(graph, weights)
    if case.gradient == "refused":
        with pytest.raises(UnsupportedError):
            graphlift.grad(loss, wrt=wrt)
        return
    try:
        found = dict(zip(wrt, graphlift.grad(loss, wrt=wrt).run(model.feeds).values()))
    except UnsupportedError as error:
        blamed = re.match(r"(\w+) has no gradient$", error.cause)
        assert blamed and isinstance(OPS[blamed[1]].traits, opaque), error
        return
    assert all((found[key].dtype, found[key].shape) == (model.feeds[key].dtype, model.feeds[key].shape) for key in wrt)
    if not is_precise:
        return
    if model.format == "tensorflow" and case.gradient != "unlike":
        for key, want in (oracles.tensorflow_gradients(model.source, model.feeds, weights, wrt) or {}).items():
            oracles.assert_same(found[key], want, max(case.rtol or 0, 1e-3))
    if case.gradient != "kink":
        check_two_orders(graphlift.Graph(Cut.of(GraphSource(in_float64(loss._cut.graph)))), model.feeds, wrt, rng)


def check_two_orders(loss, feeds, wrt, rng):
    feeds = {key: x.astype(loss.inputs[key].dtype) if isinstance(x, np.ndarray) else x for key, x in feeds.items()}
    first = check_finite_differences(loss, feeds, wrt, rng)
    nodes = list(first._cut.graph.walk())
    # A loop's gradient has none of its own, and a large one is made of ops that smaller cases check.
    if len(nodes) <= 100 and not any(node.op is tape.pop for node in nodes):
        weights = {name: rng.normal(size=feeds[key].shape) for name, key in zip(first.outputs, wrt)}
        check_finite_differences(weighted_sum(first, weights), feeds, wrt, rng)


def check_finite_differences(loss, feeds, wrt, rng, step=1e-6):
    """Returns the gradient graph."""
    gradients = graphlift.grad(loss, wrt=wrt)
    for key, gradient in zip(wrt, gradients.run(feeds).values()):
        direction = rng.normal(size=gradient.shape)
        ahead, behind = (loss.run({**feeds, key: feeds[key] + h * direction})["output"] for h in (step, -step))
        np.testing.assert_allclose(np.sum(gradient * direction), (ahead - behind) / (2 * step), rtol=1e-4, atol=1e-5)
    return gradients


def test_every_row_has_a_case(monkeypatch):
    used, find = set(), mapping.table.Table.find

    def recording(table, *arguments, **named):
        used.add(row := find(table, *arguments, **named))
        return row

    monkeypatch.setattr(mapping.table.Table, "find", recording)
    for name in CASES:
        if (model := model_of(name)).format != "built":
            try:
                open_source(model.source).describe()
                load(model, sizes=True)
            except GraphliftError:
                assert CASES[name].error
    built_in = [
        row
        for table in (mapping.tensorflow, mapping.onnx)
        for row in table
        if row.function.__module__.startswith("graphlift")
    ]
    assert [f"{row.name} since {row.since}" for row in built_in if row not in used] == []
