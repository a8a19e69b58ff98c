"""On a real cluster of two worker processes. A plugin's op logs each batch, and fails or dies where it is told to."""

import json
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import threadpoolctl

import graphlift
from graphlift.data.cluster.portable_graph import PortableGraph
from tests.conftest import FIXTURES
from tests.models import change_weight, onnx_text

distributed = pytest.importorskip("distributed")

PLUGIN = """
import os
from pathlib import Path

from graphlift.errors import RunError
from graphlift.mapping import onnx
from graphlift.ops.core.definition import like_first, opaque

FOLDER = Path({folder!r})


@opaque(pointwise=True)
def logged(x):
    first = int(x[0, 0])
    if (FOLDER / f"fail-{{first}}").exists():
        raise RunError("told to fail")
    if (order := FOLDER / f"die-{{first}}").exists():
        order.unlink()
        os.kill(os.getpid(), 9)
    with open(FOLDER / "log", "a") as log:
        print(first, file=log)
    return x


logged.rule(like_first)
onnx.same(Logged=logged)
"""
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
X = np.arange(40, dtype="f4")[:, None]


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, silence_logs=logging.CRITICAL, **LOOPBACK
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orders")
    (folder / "plugin.py").write_text(PLUGIN.format(folder=str(folder)))
    return folder


@pytest.fixture
def run(client, orders, tmp_path, monkeypatch):
    """Runs the command in a process of its own. Returns its messages, and the batches that workers computed."""
    monkeypatch.chdir(tmp_path)
    save_model(2)
    np.save("x.npy", X)

    def run(*told, size=4):
        for order in told:
            (orders / order).touch()
        (orders / "log").write_text("")
        line = f"run model.onnx --data x.npy -o y.npy --batch-size {size} --scheduler {client.scheduler.address}"
        arguments = [sys.executable, "-m", "graphlift", *line.split(), "--plugin", orders / "plugin.py"]
        finished = subprocess.run(arguments, capture_output=True, text=True, timeout=200)
        for order in orders.glob("fail-*"):
            order.unlink()
        return finished.stderr, sorted(map(int, (orders / "log").read_text().split()))

    return run


def save_model(factor):
    body = "seen = Logged(x) y = Mul(seen, w)"
    onnx.save(onnx_text("(float[N, 1] x) => (float[N, 1] y)", body, weights=f"float w = {{{factor}}}"), "model.onnx")


def test_a_rerun_resumes_with_the_batches_that_are_whole_and_still_apply(run):
    messages, _ = run("fail-32")
    assert messages.startswith("error: items 32 to 35 of x.npy: ") and not os.path.exists("y.npy")
    (damaged,) = Path().glob(".graphlift-batches-*/1-*")
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"\1")
    changed = X.copy()
    changed[10] = -1
    np.save("x.npy", changed)
    messages, computed = run()
    assert not messages and computed in ([4, 8, 32], [4, 8, 32, 36])
    assert np.array_equal(np.load("y.npy"), changed * 2)


def test_batches_of_another_model_are_not_reused(run):
    run("fail-32")
    save_model(3)
    assert run() == ("", list(range(0, 40, 4)))
    assert np.array_equal(np.load("y.npy"), X * 3)


def test_a_killed_worker_loses_nothing(run, client, orders):
    before = set(client.run(os.getpid).values())
    assert run("die-20")[0] == ""
    assert np.array_equal(np.load("y.npy"), X * 2) and sorted(os.listdir()) == ["model.onnx", "x.npy", "y.npy"]
    client.wait_for_workers(2)
    assert len(before - set(client.run(os.getpid).values())) == 1


def test_the_graph_goes_to_each_worker_once(client, shapes, pictures, tmp_path, monkeypatch):
    def count_openings():
        opened, PortableGraph.openings = PortableGraph.open, 0

        def counting(*arguments):
            PortableGraph.openings += 1
            return opened(*arguments)

        PortableGraph.open = counting

    def sizes_of_tasks(dask_scheduler):
        import pickle

        return [len(pickle.dumps(task.run_spec)) for task in dask_scheduler.tasks.values()]

    monkeypatch.chdir(tmp_path)
    client.wait_for_workers(2)
    client.run(count_openings)
    joined, sizes = np.zeros((64, 4)), []
    for rows, results in graphlift.stream(shapes, {"image": pictures}, batch_size=2, scheduler=client):
        joined[rows] = results["probabilities"]
        sizes += client.run_on_scheduler(sizes_of_tasks)
    np.testing.assert_allclose(joined, shapes(pictures), rtol=1e-4)
    assert list(client.run(lambda: PortableGraph.openings).values()) == [1, 1]
    assert max(sizes) < pictures[:2].nbytes + sum(weights.nbytes for weights in shapes.weights.values())
    assert not any(client.run(lambda dask_worker: [n for n in dask_worker.plugins if "graphlift" in n]).values())


def test_a_lost_connection_is_an_error_that_says_to_rerun(client, shapes, pictures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with distributed.Client(client.scheduler.address, set_as_default=False) as other:
        batches = graphlift.stream(shapes, {"image": pictures}, batch_size=2, scheduler=other)
        next(batches)
    with pytest.raises(graphlift.GraphliftError, match="a rerun resumes"):
        list(batches)
    assert list(tmp_path.glob(".graphlift-batches-*/0-*"))


def test_a_cluster_without_workers_is_given_up(command, monkeypatch):
    monkeypatch.setattr("graphlift.data.cluster.jobs._DESERTED", 0.2)
    monkeypatch.setattr("graphlift.data.cluster.jobs._POLL", 0.1)
    with distributed.LocalCluster(n_workers=0, **LOOPBACK) as empty:
        outcome = command(f"run fixtures/shapes.pb --data fixtures/shapes.npz --scheduler {empty.scheduler_address}")
    assert outcome.code == 2 and "error: the cluster has had no workers" in outcome.err


def test_validate_reports_the_same_on_a_cluster(command, client, shapes, pictures):
    for name in ("good", "bad"):
        graphlift.save(shapes, f"{name}.onnx")
    change_weight("bad.onnx", "Conv", 1)
    np.save("x.npy", np.concatenate([pictures[:8] * 0, pictures[:12]]))
    for models, verdict in {"good.onnx": "match", "good.onnx bad.onnx": "differ"}.items():
        line = f"validate {models} --data x.npy --batch-size 8 --json"
        report = json.loads(command(f"{line} --scheduler {client.scheduler.address}").out)
        with threadpoolctl.threadpool_limits(1):  # as on a worker: OpenBLAS rounds differently with more threads
            assert (report["verdict"], report["rows"]) == (verdict, 20) and report == json.loads(command(line).out)


def test_a_parcel_holds_the_files_beside_a_model(shapes, pictures, tmp_path):
    (home := tmp_path / "home").mkdir()
    graphlift.save(shapes, path := home / "model.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.bin", size_threshold=200)
    parcel = PortableGraph.of(graphlift.load(path), as_source=True)
    shutil.rmtree(home)
    assert list(parcel.files) == ["model.onnx", "weights.bin"]
    np.testing.assert_allclose(parcel.open(tmp_path / "away")(pictures), shapes(pictures), rtol=1e-3)


def test_a_local_cluster_runs_a_folder(command, shapes, pictures):
    os.mkdir("samples")
    shutil.copy(FIXTURES / "shapes.npz", "samples/all.npz")
    np.savez("samples/one.npz", image=pictures[:1])
    assert command("run fixtures/shapes.pb --data samples --scheduler local -o out.npz").code == 0
    np.testing.assert_allclose(np.load("out.npz")["all/probabilities"], shapes(pictures), rtol=1e-4)
    assert np.load("out.npz")["one/probabilities"].shape == (1, 4)
