import json
import os
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphlift
from graphlift import ops
from graphlift.errors import InputError
from tests.models import onnx_text

RUN = "run fixtures/shapes.pb"


@pytest.fixture
def whole(command, shapes, pictures):
    """The pictures as x.npy and as a folder of three samples. Returns the results of one run on all."""
    np.save("x.npy", pictures)
    os.mkdir("samples")
    for name, part in {"9": pictures[:1], "10": pictures[1:4], "a b": pictures[4:]}.items():
        np.save(f"samples/{name}.npy", part)
    return shapes(pictures)


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-7)


def model(signature, body):
    onnx.save(onnx_text(signature, body), "model.onnx")


@pytest.mark.parametrize(
    ("target", "read"),
    [
        ("out.npy", np.load),
        ("out.npz", lambda path: np.load(path)["probabilities"]),
        ("out.json", lambda path: json.loads(Path(path).read_text())["probabilities"]),
        ("out/", lambda path: np.load(f"{path}probabilities.npy")),
    ],
)
def test_batches_with_a_short_last_one_join_to_the_whole(command, whole, target, read):
    assert command(f"{RUN} --data x.npy --batch-size 10 -o {target}") == (0, "", "")
    close(read(target), whole)


@pytest.mark.parametrize("rows", [5, 2000])
@pytest.mark.parametrize("flags", ["", "--json"])
def test_the_terminal_shows_the_same_with_and_without_batches(command, rows, flags):
    model("(int64[N, 2] x) => (int64[N, 2] y)", "y = Neg(x)")
    np.save("x.npy", np.arange(rows * 2).reshape(rows, 2))
    line = f"run model.onnx --data x.npy {flags}"
    assert command(f"{line} --batch-size {rows // 2 + 1}") == command(line)


@pytest.mark.parametrize("flags", ["", "--batch-size 2"])
def test_a_folder_gives_results_by_sample(command, whole, flags):
    wanted = {"9": whole[:1], "10": whole[1:4], "a b": whole[4:]}
    shown = json.loads(command(f"{RUN} --data samples --json {flags}").out)
    for target in ("out.npz", "results", "results"):
        assert command(f"{RUN} --data samples -o {target} {flags}").code == 0
    assert list(shown) == list(wanted)
    for name, want in wanted.items():
        close(shown[name]["probabilities"], want)
        close(np.load("out.npz")[f"{name}/probabilities"], want)
        close(np.load(f"results/{name}.npz")["probabilities"], want)


def test_samples_that_differ_only_in_suffix_keep_it(command, whole, pictures):
    np.savez("samples/9.npz", image=pictures[:2])
    assert list(json.loads(command(f"{RUN} --data samples --json").out)) == ["9.npy", "9.npz", "10.npy", "a b.npy"]


def test_a_folder_with_other_files_is_not_replaced(command, whole):
    command(f"{RUN} --data samples -o results")
    Path("results/notes.txt").touch()
    for folder, file in {"results": "notes.txt", "samples": "10.npy"}.items():
        assert f"also holds {file!r}" in command(f"{RUN} --data samples -o {folder}").err
        assert Path(folder, file).exists()


@pytest.mark.parametrize("flags", ["-o out.npz", "-o results/", "--json", ""])
def test_a_bad_sample_is_named_and_nothing_is_written(command, whole, flags):
    Path("out.npz").write_text("earlier")
    np.save("samples/z.npy", np.ones(3, "f4"))
    before, outcome = sorted(os.listdir()), command(f"{RUN} --data samples {flags}")
    assert (outcome.code, outcome.out) == (2, "") and outcome.err.startswith("error: samples/z.npy: the input 'image'")
    assert sorted(os.listdir()) == before and Path("out.npz").read_text() == "earlier"


@pytest.mark.parametrize("order", ["C", "F"])
def test_files_of_equal_length_are_split_beside_shared_feeds(command, order):
    model("(float[N, 2, 3] a, float[N, 2, 3] b, float[K] c) => (float[N, 2, 3] y)", "s = Add(a, b) y = Mul(s, c)")
    a = np.arange(42.0).reshape(7, 2, 3)
    for name, array in {"a": a, "b": a * 10, "short": a[:3]}.items():
        np.save(f"{name}.npy", np.asarray(array, order=order))
    line = "run model.onnx --data a=a.npy --data c=[1,2,3] --batch-size 3 -o y.npy"
    assert command(f"{line} --data b=b.npy").code == 0
    assert np.array_equal(np.load("y.npy"), a * 11 * [1, 2, 3])
    assert command(f"{line} --data b=short.npy").code == 2


def test_text_and_maps_are_joined(command):
    def labelled(x):
        return {"text": ops.to_string(x[:, 0].astype("int64")), "maps": ops.zip_map(x, keys=("a",))}

    graphlift.save(graphlift.build(labelled, x=("float32", [None, 1])), "model.safetensors")
    line = "run model.safetensors --data x=[[1],[2],[1000]] --batch-size 2"
    assert json.loads(command(f"{line} --json").out) == {
        "text": ["1", "2", "1000"],
        "maps": [{"a": 1}, {"a": 2}, {"a": 1000}],
    }
    command(f"{line} --outputs text -o text.npy")
    assert np.load("text.npy").tolist() == [b"1", b"2", b"1000"]


def test_a_fixed_batch_size(command):
    np.save("x.npy", np.arange(6, dtype="f4"))
    np.save("ragged.npy", np.arange(7, dtype="f4"))

    def run(flags):
        outcome = command(f"run model.onnx --json --data {flags}")
        return outcome.err or json.loads(outcome.out)["y"]

    model("(float[3] x) => (float[3] y)", "y = Neg(x)")
    assert "--batch-size 3 runs them in batches" in run("x.npy")
    assert "must be 3" in run("x.npy --batch-size 2")
    assert run("ragged.npy --batch-size 3") == [0, -1, -2, -3, -4, -5, -6]
    model("(float[3] x) => (float[3] y)", "m = ReduceMean(x) y = Sub(x, m)")
    assert run("x.npy --batch-size 3") == [-1, 0, 1, -1, 0, 1]
    assert "7 items leave the last batch of 3 short" in run("ragged.npy --batch-size 3")
    model("(float[3] x) => (float[1] y)", "y = ReduceMean(x)")
    assert "does not follow the items" in run("x.npy --batch-size 3")


def test_rows_that_change_shape_between_batches_are_refused():
    graph = graphlift.build(lambda x: ops.nonzero(x[0])[None], x=("int64", [1, 2]))
    with pytest.raises(InputError, match=r"items 1 to 1 .* change shape"):
        list(graphlift.stream(graph, {"x": [[1, 0], [1, 1]]}, batch_size=1))


def test_large_feeds_are_split_unasked_only_where_that_is_safe():
    x = np.random.default_rng(0).integers(1000, size=(1500, 1000))
    for axis, is_split in ((1, True), (0, False)):
        graph = graphlift.build(
            lambda x, axis=axis: x - ops.reduce_max(x, [axis], keepdims=True), x=("int64", [None, 1000])
        )
        joined, batches = np.zeros_like(x), 0
        for rows, results in graphlift.stream(graph, {"x": x}):
            joined[rows], batches = results["output"], batches + 1
        assert (batches > 1) == is_split and np.allclose(joined, graph(x))


def test_no_more_than_a_few_batches_are_held(command):
    model("(float[N, 1000] x) => (float[N, 1000] y)", "y = Neg(x)")

    def peak(rows):
        np.save("x.npy", np.ones((rows, 1000)))
        tracemalloc.start()
        try:
            assert command("run model.onnx --data x.npy --batch-size 50 -o y.npz").code == 0
            assert command("validate model.onnx --data x.npy --expected x.npy --batch-size 50").code == 1
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(100)  # which imports what is needed
    assert peak(5000) < os.path.getsize("y.npz") / 3


def test_validate_finds_the_batch_that_differs(command, whole):
    np.save("y.npy", whole)
    line = "validate fixtures/shapes.pb --data x.npy --expected y.npy --batch-size 10"
    assert (outcome := command(line)).code == 0 and "outputs on 64 items in 7 batches" in outcome.out
    whole[[23, 63], 0] += 0.25, 0.5
    np.save("y.npy", whole)
    report = json.loads(command(f"{line} --json").out)
    assert (report["verdict"], report["sample"]) == ("differ", "items 20 to 29 of x.npy")
    assert report["first_divergence"]["cumulative"]["worst"][0]["position"] == [3, 0]
    assert "items 54 to 63 of x.npy; 2 of 7 batches differ" in report["outputs"][0]["note"]
    np.save("y.npy", whole[:60])
    assert "has 60 items, but the feeds have 64" in command(line).err


def test_a_terminal_shows_a_progress_bar(command, whole, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "100%" in command(f"{RUN} --data x.npy --batch-size 10 -o y.npy").err


def test_the_missing_extra_is_named(command, whole, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "graphlift.data.cluster.jobs", raising=False)
    outcome = command(f"{RUN} --data x.npy --scheduler local")
    assert outcome.code == 2 and "graphlift[dask]" in outcome.err
