"""Each row of the table from TensorFlow Lite, against LiteRT's reference kernels."""

import copy
import struct

import numpy as np
import pytest

import graphlift
from graphlift.errors import GraphliftError
from graphlift.formats.tflite.import_table import on_codes
from graphlift.mapping import tflite
from graphlift.mapping.table import Row
from tests import oracles
from tests.formats.tflite import cases
from tests.formats.tflite.cases import STRIDES, data, floats, grid
from tests.formats.tflite.models import const, lite, reference

pytestmark = pytest.mark.filterwarnings("ignore:.*distribution, but not its values")

MOVING = {row.name for row in tflite if row.function is on_codes}


def in_int8(plain):
    """A case with int8 codes in place of its floats."""
    case, buffers = (case := copy.deepcopy(plain)), case.file.table["buffers"]
    for tensor in case.table["tensors"]:
        if tensor["type"] == "FLOAT32":
            tensor |= {"type": "INT8", "quantization": {"scale": [1 / 60], "zero_point": [7]}}
            for holder, key in ((case.feeds, tensor["name"]), (buffers[tensor.get("buffer", 0)], "data")):
                if key in holder:
                    holder[key] = np.asarray(holder[key] * 18).astype("int8")
    return case


def of_floats(case):
    is_float = case.table["tensors"][case.table["outputs"][0]]["type"] == "FLOAT32"
    return is_float and case.name not in ("CAST", "REVERSE_SEQUENCE")  # the second has no kernel for int8


MOVED = [in_int8(case) for case in cases.PLAIN if case.name in MOVING and of_floats(case)]
ALL = [*cases.PLAIN, *cases.HYBRID, *cases.INTEGER, *MOVED]


def each(some):
    return pytest.mark.parametrize(
        "case", some, ids=[f"{case.name}-{case.table['tensors'][0]['type']}" for case in some]
    )


@each(ALL)
def test_two_runs_give_what_litert_gives(case):
    """The second starts from the state that the first leaves. Integers must be equal."""
    # The reference kernel of this one op leaves a channel out of its window.
    kernels = "BUILTIN_WITHOUT_DEFAULT_DELEGATES" if case.name == "LOCAL_RESPONSE_NORMALIZATION" else "BUILTIN_REF"
    graph, litert = graphlift.load(bytes(case.file)), reference(bytes(case.file), kernels)
    oracles.assert_same(list(graph.run(case.feeds).values()), litert(list(case.feeds.values())))
    if state := graph.state:
        first = (graph := graph.with_state()).run(case.feeds | state)
        second = graph.run(case.feeds | {name: first[f"next/{name}"] for name in state})
        oracles.assert_same(list(second.values())[: -len(state)], litert(list(case.feeds.values())))


# These give no steps to count, or have cases whose scales are not what their kernels take them for.
UNLIKE_FLOATS = {"LOG", "RSQRT", "EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"}
UNLIKE_FLOATS |= {"LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"}


@each([case for case in cases.INTEGER if case.table["tensors"][0]["type"] == "INT8" and case.name not in UNLIKE_FLOATS])
def test_an_integer_op_is_written_as_the_float_op_that_it_stands_for(case, tmp_path):
    graph = graphlift.load(bytes(case.file))
    graphlift.save(graph, path := tmp_path / "out.onnx")
    written = oracles.run_onnxruntime(path.read_bytes(), case.feeds, list(graph.outputs))
    for got, want in zip(written, graph.run(case.feeds).values(), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        np.testing.assert_allclose(got.astype(float), want, atol=1)


def pool_options(padding, stride, size, activation=0):
    return struct.pack("<6i", {"SAME": 1, "VALID": 2}[padding], stride, stride, size, size, activation) + bytes(16)


PIXELS = np.float32([[1, 9, 2, 3], [4, 5, 8, 7], [-1, -2, 6, 0], [-4, -3, 1, 6]]).reshape(1, 4, 4, 1)
PLACES = np.float32([1.1, 2.1, 0.1, 0.1]).reshape(1, 2, 2, 1)
MAXIMA = np.float32([9, 8, -1, 6]).reshape(1, 2, 2, 1)
UNPOOLED = np.float32([[0, 9, 0, 0], [0, 0, 8, 0], [-1, 0, 6, 0], [0, 0, 0, 0]]).reshape(1, 4, 4, 1)
TWO = {"results": ["float32"] * 2}
MEDIAPIPE = [
    (lite("MaxPoolingWithArgmax2D", PIXELS, custom=pool_options("VALID", 2, 2), **TWO), [MAXIMA, PLACES]),
    (
        lite("MaxPoolingWithArgmax2D", PIXELS[:, 1:, :3], custom=pool_options("SAME", 3, 5, activation=3), **TWO),
        [np.full((1, 1, 1, 1), x, "float32") for x in (6, 8.1)],
    ),
    (lite("MaxUnpooling2D", MAXIMA, PLACES, custom=pool_options("SAME", 2, 2)), [UNPOOLED]),
]
UPSAMPLING = lite(
    "Convolution2DTransposeBias",
    *(floats(1, 4, 6, 2), const(floats(3, 2, 2, 2)), const(floats(3))),
    custom=struct.pack("<3i", 1, 2, 2),
)


@pytest.mark.parametrize(("case", "expected"), MEDIAPIPE)
def test_mediapipes_pooling(case, expected):
    oracles.assert_same(list(graphlift.load(bytes(case.file)).run(case.feeds).values()), expected)


def test_mediapipes_transposed_convolution_gives_what_litert_gives():
    UPSAMPLING.table["tensors"][-1]["shape"] = [1, 8, 12, 3]
    model, feeds = bytes(UPSAMPLING.file), UPSAMPLING.feeds
    oracles.assert_same(list(graphlift.load(model).run(feeds).values()), reference(model, "AUTO")(list(feeds.values())))


def test_every_row_has_a_case(monkeypatch):
    used, apply = set(), Row.apply
    monkeypatch.setattr(Row, "apply", lambda row, *arguments: used.add(row) or apply(row, *arguments))
    for case in (*ALL, *(case for case, _ in MEDIAPIPE), UPSAMPLING):
        graphlift.load(bytes(case.file))
    assert [row.full_name for row in tflite if row not in used and row.function is not on_codes] == []


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (lite("SKIP_GRAM", floats(2)), r"unsupported ops:\s+SKIP_GRAM \(1 node, such as 't1'\)"),
        (lite("Mine", floats(2)), r"unsupported ops:\s+Mine"),
        (lite("SIN", data("int8"), results=[grid("int8")]), "SIN .*: not on quantised tensors"),
        (lite("ADD", floats(2), floats(2), fused_activation_function="TANH"), "fused activation TANH is not supported"),
        (lite("FAKE_QUANT", floats(2), min=-1.0, max=1.0, num_bits=8, narrow_range=True), "narrow_range=True is not"),
        (cases.detection(new_option=1), "the attribute new_option=1 is not supported"),
        (lite("FULLY_CONNECTED", floats(1, 4), floats(4, 4), weights_format="SHUFFLED4x16INT8"), "weights_format="),
        (lite("ABS", floats(2), results=["int32"]), r"'t1' is declared int32\[\], but would be float32\[2\]"),
        (lite("RELU", data("int8"), results=["int8"]), "its tensor 't1' has no scale"),
        (lite("CONV_2D", floats(1, 3, 3, 2), floats(1, 1, 1, 3), **STRIDES), r"node 't2' \(CONV_2D\)"),
        (cases.lstm(make=cases.integer_part, layout={"outputs": 2, "peepholes": True}), "misreads its peepholes"),
    ],
)
def test_refusals(case, message):
    with pytest.raises(GraphliftError, match=message):
        graphlift.load(bytes(case.file))
