"""Keras's files in the forms that people have them, the names of their tensors, and what is refused."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import h5py
import keras
import numpy as np
import pytest

import graphlift
from graphlift.errors import InputError, LimitError, ModelError
from tests import oracles
from tests.formats.keras.models import VERSIONS, predict, randomize, save
from tests.safety.specimens import FIXTURES, X

KERNEL = np.arange(6, dtype="float32").reshape(3, 2) / 4 - 0.5
Y = X @ KERNEL + np.float32([1, -1])


@pytest.fixture
def folder(tmp_path):
    with zipfile.ZipFile(FIXTURES / "dense.keras") as archive:
        archive.extractall(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def h5(tmp_path):
    return shutil.copy(FIXTURES / "dense.h5", tmp_path / "model.h5")


def zipped(folder, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path := folder.with_suffix(".keras"), "w", compression) as archive:
        for file in sorted(folder.iterdir()):
            archive.write(file, file.name)
    return path


def test_no_framework_is_imported():
    files = [str(FIXTURES / name) for name in ("dense.keras", "dense.h5", "tfjs_layers", "tfjs_graph")]
    code = f"import sys, graphlift; [graphlift.load(x)([[1., 2, 3]]) for x in {files}]; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"keras", "tf_keras", "tensorflow"} & set(modules)


def test_a_folder_a_compressed_archive_and_a_zipped_folder(folder, tmp_path):
    around = shutil.make_archive(tmp_path / "download", "zip", tmp_path, "model")
    for path in (folder, zipped(folder, zipfile.ZIP_DEFLATED), around):
        oracles.assert_same(graphlift.load(path)(X), Y)


def test_sharded_weights(tmp_path):
    model = randomize(keras.Sequential([keras.Input([3]), keras.layers.Dense(40), keras.layers.Dense(3)]))
    model.save(tmp_path / "model", zipped=False)
    (tmp_path / "model/model.weights.h5").unlink()
    model.save_weights(tmp_path / "model/model.weights.json", max_shard_size=500 / 2**30)
    assert len(list(tmp_path.glob("model/*.h5"))) > 1
    oracles.assert_same(graphlift.load(tmp_path / "model")(X), predict(model, {"x": X})[0])
    assert graphlift.validate(tmp_path / "model").ok
    next(tmp_path.glob("model/*1.weights.h5")).unlink()
    with pytest.raises(ModelError, match=r"has no 'model_00001\.weights\.h5'"):
        graphlift.load(tmp_path / "model")


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_the_paths_of_keras_2_13(separator, folder):
    with h5py.File(folder / "model.weights.h5", "r+") as file:
        parts = ["_layer_checkpoint_dependencies", "sequential", "_layer_checkpoint_dependencies", "dense"]
        file.require_group(separator.join(parts))
        file.move("layers/sequential/layers/dense/vars", separator.join(parts) + "/vars")
    oracles.assert_same(graphlift.load(folder)(X), Y)


def test_bfloat16_weights(tmp_path):
    model = randomize(keras.Sequential([keras.Input([3]), keras.layers.Dense(2, dtype="bfloat16")]))
    oracles.assert_same(graphlift.load(save(model, tmp_path / "model.keras"))(X), predict(model, {"x": X})[0])


@pytest.mark.parametrize("name", ["dense.keras", "dense.h5"])
def test_names(name):
    graph = graphlift.load(FIXTURES / name, signature="serving_default")
    assert (list(graph.inputs), list(graph.outputs)) == (["x"], ["y"])
    oracles.assert_same(graph.run({"x": X})["output_0"], Y)
    oracles.assert_same(list(graph.run({"x": X}, ["output_0", "inner", "inner/dense", "y:0"]).values()), [Y] * 4)
    oracles.assert_same(graph.run({"inner/dense": Y + 1})["y"], Y + 1)
    assert list(graph.weights) == ["inner/dense/kernel", "inner/dense/bias"]
    oracles.assert_same(graph.with_weights({"inner/dense/bias": np.float32([0, 0])})(X), X @ KERNEL)
    with pytest.raises(InputError, match="did you mean 'inner'"):
        graph.run({"x": X}, "iner")


@pytest.mark.parametrize(("version", "names"), [(2, ["twice", "twice_1"]), (3, ["twice", "twice@1"])])
def test_a_shared_layer_and_the_keys_of_dicts(version, names, tmp_path):
    keras = VERSIONS[version]
    x, twice = keras.Input([3], name="x"), keras.layers.Rescaling(2, name="twice")
    once = twice(x)
    graph = graphlift.load(save(keras.Model({"image": x}, {"b": twice(once), "a": once}), tmp_path / "model.keras"))
    results = graph.run({"image": X})
    assert list(results) == names
    oracles.assert_same([results["a"], results["b"], graph.run({"x": X}, "twice@1")["twice@1"]], [2 * X, 4 * X, 4 * X])


def test_a_graph_keeps_its_answer_when_the_file_is_overwritten(h5):
    graph = graphlift.load(h5)
    h5.write_bytes(b"gone")
    oracles.assert_same(graph.run({"x": X}, "inner")["inner"], Y)


@pytest.mark.parametrize("version", VERSIONS)
def test_half_a_model_is_told_apart(version, tmp_path):
    model = VERSIONS[version].Sequential([VERSIONS[version].Input([3]), VERSIONS[version].layers.Dense(2)])
    model.save_weights(tmp_path / "model.weights.h5")
    with pytest.raises(ModelError, match=r"only weights.*load_weights"):
        graphlift.load(tmp_path / "model.weights.h5")
    with pytest.raises(ModelError, match="layers, but no weights"):
        graphlift.load(model.to_json().encode())


def _external_link(file, path, other):
    file[path] = h5py.ExternalLink(str(other), "secret")


def _soft_link(file, path, other):
    file[path] = h5py.SoftLink("/elsewhere")


def _external_storage(file, path, other):
    file.create_dataset(path, (2,), "float32", external=[(str(other), 0, 8)])


def _virtual(file, path, other):
    (layout := h5py.VirtualLayout((2,), "float32"))[:] = h5py.VirtualSource(str(other), "secret", (2,))
    file.create_virtual_dataset(path, layout)


def _cycle(file, path, other):
    file[path] = file["/"]


@pytest.mark.parametrize("plant", [_external_link, _soft_link, _external_storage, _virtual, _cycle])
def test_what_leads_elsewhere_is_refused(plant, h5, folder, tmp_path):
    with h5py.File(other := tmp_path / "other.h5", "w") as file:
        file["secret"] = np.float32([7, 7])
    # Even where graphlift reads nothing, because Keras might.
    for path, place in ((h5, "optimizer_weights/x"), (folder / "model.weights.h5", "layers/x/vars/0")):
        with h5py.File(path, "r+") as file:
            plant(file, place, other)
    for path in (h5, folder, zipped(folder)):
        with pytest.raises(ModelError, match="never followed"):
            graphlift.load(path)


def test_sizes_are_limited(h5, folder, monkeypatch):
    with h5py.File(h5, "r+") as file:
        file.create_dataset("model_weights/hollow", (1 << 20,), "float32")
    with pytest.raises(ModelError, match="declares 4,194,304 bytes, but the file stores 0"):
        graphlift.load(h5)
    monkeypatch.setattr(graphlift.limits, "tensor_bytes", 1000)
    with pytest.raises(LimitError, match="bytes in one tensor"):
        graphlift.load(zipped(folder, zipfile.ZIP_DEFLATED))


@pytest.mark.parametrize(("depth", "error"), [(40, LimitError), (2000, ModelError)])
def test_nesting_is_limited(depth, error, folder):
    before, after = '{"class_name": "Sequential", "config": {"name": "s", "layers": [', "]}}"
    (folder / "config.json").write_text(before * depth + '{"class_name": "ReLU", "config": {}}' + after * depth)
    with pytest.raises(error, match="nested"):
        graphlift.load(folder)


def test_a_missing_or_misshapen_weight(folder):
    with h5py.File(folder / "model.weights.h5", "r+") as file:
        weights = file["layers/sequential/layers/dense/vars"]
        del weights["1"]
        file.flush()
        with pytest.raises(ModelError, match="'dense' has 2 weights, but the file holds 1"):
            graphlift.load(folder)
        weights["1"] = np.float32([1])
    with pytest.raises(ModelError, match=r"'inner/dense'.*'bias' must have the shape \[2\], but has \[1\]"):
        graphlift.load(folder)


def test_weights_in_another_order_are_noticed(h5):
    with h5py.File(h5, "r+") as file:
        file["model_weights/inner"].attrs["weight_names"] = file["model_weights/inner"].attrs["weight_names"][::-1]
    with pytest.raises(ModelError, match="'dense/bias:0' where the kernel of 'dense' should be"):
        graphlift.load(h5)


def test_an_input_that_is_no_input_layer(folder):
    config = json.loads((folder / "config.json").read_bytes())
    config["config"]["input_layers"] = ["flatten", 0, 0]
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match="must be distinct input layers"):
        graphlift.load(folder)


def test_a_cycle_of_layers(folder):
    config = json.loads((folder / "config.json").read_bytes())
    config["config"]["layers"][1]["inbound_nodes"][0]["args"][0]["config"]["keras_history"][0] = "y"
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match="cycle"):
        graphlift.load(folder)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the library then runs in this process")
@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_fault_in_the_hdf5_library_is_an_error(fault, monkeypatch):
    def fail(*_):
        while fault == "hang":
            pass
        os.abort()

    monkeypatch.setattr("graphlift.formats.keras.isolation._SECONDS", 0.05)
    monkeypatch.setattr(h5py.h5o, "open", fail)
    with pytest.raises(ModelError, match=r"dense\.h5: the HDF5 data is truncated or damaged"):
        graphlift.load(FIXTURES / "dense.h5")
