"""The flags that change a model's inputs and outputs: --shape by a dimension's name, --open-batch and --rename."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import graphlift
from graphlift import ops
from graphlift.api.editing import with_open_batch
from tests.models import onnx_text


@pytest.fixture
def text_model(command):
    model = onnx_text("(float[batch, length] ids, float[batch, length] mask) => (y)", "y = Mul(ids, mask)")
    model.metadata_props.add(key="classes", value="cat dog")
    onnx.save(model, "text.onnx")


@pytest.fixture
def fixed_model(command):
    body = "flat = Constant<value_ints = [1, 4]>() h = Reshape(x, flat) y = Softmax(h)"
    onnx.save(onnx_text("(float[1, 2, 2] x) => (float[1, 4] y)", body), "fixed.onnx")


@pytest.mark.parametrize(
    ("flags", "shape"),
    [
        ("--shape batch=1", [1, "length"]),
        ("--shape batch=1 --shape 'length = 8'", [1, 8]),
        ("--shape batch=2,length=8", [2, 8]),
        ("--shape ids=batch,8 --shape mask=?,8 --shape batch=3", [3, 8]),
    ],
)
def test_a_dimension_is_pinned_by_its_name_in_all_inputs(flags, shape, command, text_model):
    inputs = json.loads(command(f"inspect text.onnx --json {flags}").out)["inputs"]
    assert [tensor["shape"] for tensor in inputs.values()] == [shape, shape]


def test_load_pins_a_dimension_too(text_model):
    assert graphlift.load("text.onnx", shapes={"length": 5}).outputs["y"].shape == ("batch", 5)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("inspect text.onnx --shape size=1", "no input has a dimension called 'size' (ids is float32[batch, length]"),
        ("inspect text.onnx --shape batch=1 --shape batch=2", "two shapes are given for 'batch'"),
        ("inspect text.onnx --outputs y[1,2]", "a shape was given for the output 'y'"),
        ("convert fixed.onnx out.onnx --shape x=batch,2,2", "'batch' cannot be left open; `convert --open-batch`"),
        ("convert text.onnx out.onnx --open-batch", "no input has a fixed batch size to open"),
        ("convert text.onnx out.onnx --rename ids=mask", "'ids' and 'mask' would both be called 'mask'"),
        ("convert text.onnx out.onnx --rename idz=a", "did you mean 'ids'"),
        ("convert text.onnx out.onnx --rename ids", "--rename takes OLD=NEW"),
        ("convert text.onnx out.onnx --state", "the model has no state"),
    ],
)
def test_nothing_that_is_given_is_dropped_in_silence(line, cause, command, text_model, fixed_model, tmp_path):
    outcome = command(line)
    assert outcome.code == 2 and cause in outcome.err
    assert not (tmp_path / "out.onnx").exists()


def test_a_question_mark_on_a_fixed_size_is_mentioned(command, fixed_model):
    outcome = command("inspect fixed.onnx --shape x=?,2,2")
    assert outcome.code == 0 and "? leaves a fixed size as it is" in outcome.err


def test_renaming_may_swap_names_and_keeps_the_metadata(command, text_model):
    outcome = command("convert text.onnx out.onnx --rename ids=mask,mask=ids --rename y:0=scores")
    assert outcome.code == 0 and "verified: MATCH" in outcome.out
    model = onnx.load("out.onnx")
    assert [x.name for x in (*model.graph.input, *model.graph.output)] == ["mask", "ids", "scores"]
    assert {entry.key: entry.value for entry in model.metadata_props}["classes"] == "cat dog"


def test_an_opened_batch_runs_in_onnx_runtime(command, fixed_model):
    assert command("convert fixed.onnx out.onnx --open-batch").code == 0
    x, fixed = np.random.default_rng(0).normal(size=(3, 2, 2)).astype("float32"), graphlift.load("fixed.onnx")
    (y,) = onnxruntime.InferenceSession("out.onnx").run(None, {"x": x})
    np.testing.assert_allclose(y, np.concatenate([fixed(item[None]) for item in x]), rtol=1e-6)


def weights(*shape):
    return np.random.default_rng(1).normal(size=shape).astype("float32")


def heads_merged_into_the_batch(x):
    heads = ops.reshape(ops.transpose(ops.reshape(x, [1, 4, 2, 3]), perm=(0, 2, 1, 3)), [2, 4, 3])
    return ops.reshape(heads @ ops.transpose(heads, perm=(0, 2, 1)), [1, 2, 4, 4])


def time_first(x):
    rows = ops.reshape(ops.transpose(x, perm=(1, 0, 2)), [4, 6]) @ weights(6, 6)
    return ops.transpose(ops.reshape(rows, [4, 1, 6]), perm=(1, 0, 2))


def recurrent(x):
    first = weights(1, 1, 2)
    return ops.lstm(ops.transpose(x, perm=(1, 0, 2)), weights(1, 8, 6), weights(1, 8, 2), None, None, first, first)[1][
        0
    ]


# Each takes a tensor of [1, 4, 6].
SPELLING_THE_BATCH_OUT = {
    "flatten": lambda x: ops.reshape(x, [1, -1]),
    "inferred": lambda x: ops.reshape(x, [-1, 24]),
    "heads": heads_merged_into_the_batch,
    "time first": time_first,
    "class token": lambda x: ops.concat(weights(1, 1, 6), x, axis=1),
    "broadcast": lambda x: ops.broadcast(x[:, None], [1, 2, 4, 6]),
    "slice": lambda x: x[0:1, 1:3],
    "block": lambda x: ops.slice_at(x, [0, 1, 0], [1, 2, 6]),
    "promise": lambda x: ops.ensure_shape(x, dims=(1, 4, 6)),
    "resize": lambda x: ops.resize(x, [1, 8, 6], axes=(0, 1, 2), mode="nearest"),
    "recurrent": recurrent,
    "branch": lambda x: ops.cond(
        ops.reduce_max(x) < 99, lambda: ops.reshape(x, [1, 24]), lambda: x[:, 0] @ weights(6, 24)
    ),
}


@pytest.mark.parametrize("name", SPELLING_THE_BATCH_OUT)
def test_each_item_of_an_opened_batch_gets_its_own_result(name):
    fixed, x = graphlift.build(SPELLING_THE_BATCH_OUT[name], x=("float32", [1, 4, 6])), weights(3, 4, 6)
    expected = np.concatenate([fixed(item[None]) for item in x])
    np.testing.assert_allclose(with_open_batch(fixed)(x), expected, rtol=1e-5, atol=1e-5)


def test_a_batch_that_is_summed_away_cannot_be_opened():
    fixed = graphlift.build(lambda x: ops.reduce_sum(x, [0]) * 2, x=("float32", [2, 3]))
    with pytest.raises(graphlift.GraphliftError, match=r"reduce_sum.*the batch cannot be opened"):
        with_open_batch(fixed)
