"""A loaded graph gives its own answer, or an error that names the file that has changed under it."""

import os
import pickle
import shutil
import sys
import time

import numpy as np
import onnx
import pytest

import graphlift
from graphlift.errors import ModelError
from graphlift.formats.record import writers
from tests.models import onnx_text

SUFFIXES = [writer.suffix for writer in writers()]
LARGE, SMALL = 600, 4  # a file with a matrix of this width is mapped, or read


def saved(path, width, weight):
    weights = np.random.default_rng(0).random((width, width), "float32") + weight
    graphlift.save(graphlift.build(lambda x: x @ weights, x=("float32", [1, width])), path)
    return path


def overwrite(target, other):
    """As `cp` does: the file stays the same one."""
    pairs = [(file, target / file.relative_to(other)) for file in other.rglob("*") if file.is_file()]
    for source, destination in pairs or [(other, target)]:
        shutil.copyfile(source, destination)


USES = {
    "run": lambda graph, _: graph(np.ones((1, LARGE), "float32")),
    "weights": lambda graph, _: graph.weights,
    "save": lambda graph, folder: graphlift.save(graph, folder / "out.onnx"),
    "pickle": lambda graph, _: pickle.dumps(graph),
    "grad": lambda graph, _: graphlift.grad(graph),
    "validate": lambda graph, _: graphlift.validate(graph),
}


@pytest.mark.parametrize("new_width", [LARGE, SMALL])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_large_file_that_is_overwritten(suffix, new_width, tmp_path):
    graph = graphlift.load(path := saved(tmp_path / f"model{suffix}", LARGE, 1))
    derived = [graphlift.grad(graph), graphlift.build(graph, graph.inputs)]
    overwrite(path, saved(tmp_path / f"other{suffix}", new_width, 2))
    for use, used in [*((use, graph) for use in USES.values()), *((USES["run"], other) for other in derived)]:
        with pytest.raises(ModelError, match=r"model.*: the file has changed since the model was loaded"):
            use(used, tmp_path)
    assert not (tmp_path / "out.onnx").exists()
    assert graphlift.load(path)(np.ones((1, new_width), "float32")).min() >= 2 * new_width


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_small_file_that_is_overwritten_and_a_large_one_that_is_replaced(suffix, tmp_path):
    small = graphlift.load(path := saved(tmp_path / f"small{suffix}", SMALL, 1))
    overwrite(path, saved(tmp_path / f"other{suffix}", SMALL, 2))
    large = graphlift.load(saved(tmp_path / f"large{suffix}", LARGE, 1))
    saved(tmp_path / f"large{suffix}", LARGE, 2)
    for graph, width in ((small, SMALL), (large, LARGE)):
        assert graph(np.ones((1, width), "float32")).max() < 2 * width


def test_the_weights_that_were_handed_out_stay(tmp_path):
    weights = graphlift.load(path := saved(tmp_path / "model.onnx", LARGE, 1)).weights
    overwrite(path, saved(tmp_path / "other.onnx", LARGE, 2))
    assert [array.max() <= 2 for array in weights.values()] == [True]


def with_a_file_for_each_weight(folder, count, size):
    model = onnx_text("(float[1] x) => (y)", f"y = Sum(x, {', '.join(f'w{i}' for i in range(count))}) z = Neg(spare)")
    for name in ["spare", *(f"w{i}" for i in range(count))]:
        np.ones(size, "float32").tofile(folder / name)
        tensor = model.graph.initializer.add(name=name, data_type=onnx.TensorProto.FLOAT, dims=[size], data_location=1)
        tensor.external_data.add(key="location", value=name)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_a_file_that_is_first_needed_after_it_has_changed(tmp_path):
    graph = graphlift.load(with_a_file_for_each_weight(tmp_path, 1, 2))
    time.sleep(0.05)  # a file's time is that of the system's last tick
    np.zeros(2, "float32").tofile(tmp_path / "spare")
    with pytest.raises(ModelError, match="spare: the file has changed"):
        graph.run({}, "z")


@pytest.mark.parametrize(("count", "size"), [(1100, 2), (150, 1 << 18)])
def test_more_files_than_may_be_open(count, size, tmp_path):
    resource = pytest.importorskip("resource")
    path, before = with_a_file_for_each_weight(tmp_path, count, size), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 128, before[1]))
    try:
        assert graphlift.load(path)([1.0]).tolist() == [count + 1] * size
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc")
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_draft_is_neither_mapped_nor_open_when_it_is_renamed(suffix, tmp_path, monkeypatch):
    held, replace = [], os.replace

    def noting(start, end):
        with open("/proc/self/maps") as maps:
            links = [os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")]
            held.append([place for place in (*maps, *links) if str(start) in place])
        replace(start, end)

    source = saved(tmp_path / "source.onnx", LARGE, 1)
    monkeypatch.setattr(os, "replace", noting)
    assert graphlift.convert(source, tmp_path / f"model{suffix}").ok
    assert held and not any(held)
