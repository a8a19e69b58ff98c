"""Models in zip and tar archives, as model hubs deliver them."""

import gc
import io
import shutil
import tarfile
import tempfile
import zipfile

import numpy as np
import pytest

import graphlift
from graphlift.errors import LimitError, ModelError
from tests.conftest import FIXTURES


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """Where archives are unpacked. Nothing is left there, or beside it, once the model is gone."""
    (folder := tmp_path_factory.mktemp("around") / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    gc.collect()
    assert [path for path in folder.parent.rglob("*") if "graphlift-" in str(path) or "evil" in path.name] == []


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def tarred(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("inside", [".", "classifier/1"])
def test_a_saved_model(kind, inside, shapes, pictures, tmp_path):
    graphlift.save(shapes, f"{tmp_path}/packed/{inside}/")
    shutil.copy(FIXTURES / "shapes.pb", tmp_path / "packed" / "frozen_inference_graph.pb")
    archive = shutil.make_archive(tmp_path / "model", kind, tmp_path / "packed")
    np.testing.assert_allclose(
        graphlift.load(archive, signature="serving_default")(pictures), shapes(pictures), atol=1e-6
    )


def test_it_converts_and_is_verified_against_tensorflow(command):
    shutil.make_archive("model", "gztar", FIXTURES / "saved_model")
    outcome = command("convert model.tar.gz model.onnx")
    assert outcome.code == 0 and "verified: MATCH" in outcome.out and "TensorFlow" in outcome.out


def test_another_format_as_windows_and_macos_pack_it(tmp_path):
    content = (FIXTURES / "control_flow.onnx").read_bytes()
    files = {"m\\model.onnx": content, "__MACOSX/m/._model.onnx": b"notes", "README.md": b"text"}
    assert list(graphlift.load(zipped(tmp_path / "m.zip", files).read_bytes()).inputs) == ["x"]


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"../evil.onnx": b"x"}, r"the archive's entry '\.\./evil.onnx' lies outside it"),
        ({"a.onnx": b"x", "b/c.onnx": b"x"}, r"several models \(a.onnx, b/c.onnx\)"),
        ({"notes.txt": b"x"}, "holds no model, only notes.txt"),
        ({"m/saved_model.pb": b"\x08\x01\x12\x7f"}, r"model.archive/m/saved_model.pb: the file is truncated"),
    ],
)
def test_what_is_wrong_is_named(pack, files, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        graphlift.load(pack(tmp_path / "model.archive", files))


def test_an_absolute_name_and_a_link_are_refused(scratch, tmp_path):
    with pytest.raises(ModelError, match="lies outside it"):
        graphlift.load(tarred(tmp_path / "m.tar.gz", {str(scratch.parent / "evil"): b"x"}))
    with tarfile.open(tmp_path / "m.tar", "w") as archive:
        (link := tarfile.TarInfo("model.onnx")).type, link.linkname = tarfile.SYMTYPE, "other"
        archive.addfile(link)
    with pytest.raises(ModelError, match="is a link"):
        graphlift.load(tmp_path / "m.tar")


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_one_that_is_too_large_or_cut_short(pack, tmp_path, monkeypatch):
    path = pack(tmp_path / "m", {"m.onnx": np.random.default_rng(0).bytes(1 << 18)})
    with pytest.raises(ModelError, match="cannot be unpacked"):
        graphlift.load(path.read_bytes()[: 1 << 17])
    monkeypatch.setattr(graphlift.limits, "unpacked_bytes", 1 << 17)
    with pytest.raises(LimitError, match="GRAPHLIFT_MAX_UNPACKED_BYTES"):
        graphlift.load(path)


@pytest.mark.parametrize(("name", "cause"), [("archive/data.pkl", "PyTorch"), ("x.npy", "NumPy")])
def test_zip_files_that_are_something_else(name, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        graphlift.load(zipped(tmp_path / "m", {name: b"x"}))
