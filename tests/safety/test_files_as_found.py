"""What users really have on disk: either it gives the clean file's result, or a message says what it is."""

import shutil

import numpy as np
import pytest

import graphlift
from tests.conftest import FIXTURES
from tests.safety.specimens import X


@pytest.mark.parametrize("name", ["model.onnx", "model.pb", "model.safetensors", "model/saved_model.pb"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>", "web page"),
        (b"\x80\x04\x95\x00", "pickle"),
        (b"\x1f\x8b\x08\x00", "archive"),
        (b"7z\xbc\xaf\x27\x1c", "7z archive"),
        (b"Rar!\x1a\x07\x00", "RAR archive"),
        (b"\x28\xb5\x2f\xfd", "Zstandard"),
        *(('node { name: "x" }'.encode(encoding), "UTF-16") for encoding in ("utf-16", "utf-16-le", "utf-16-be")),
    ],
)
def test_what_was_downloaded_in_the_models_place_is_named(name, content, cause, command, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    code, _, message = command(f"inspect {name.partition('/')[0]}")
    assert code == 2 and name.partition("/")[0] in message and cause in message


@pytest.mark.parametrize(
    ("model", "part"),
    [
        ("external.onnx", "external.onnx.data"),
        ("saved_model", "saved_model/variables/variables.index"),
        ("saved_model", "saved_model/variables/variables.data-00000-of-00001"),
        ("saved_model", "saved_model/assets/words.txt"),
    ],
)
def test_a_git_lfs_pointer_is_not_taken_for_weights(model, part, tmp_path):
    shutil.copytree(FIXTURES, tmp_path / "copy", ignore=shutil.ignore_patterns("every_op", "shapes*"))
    (tmp_path / "copy" / part).write_text(
        f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 32\n"
    )
    with pytest.raises(graphlift.GraphliftError, match="git lfs pull"):
        graphlift.load(tmp_path / "copy" / model)


@pytest.mark.parametrize("source", ["control_flow.pb", "control_flow.pbtxt", "control_flow.onnx"])
@pytest.mark.parametrize("target", ["Ünï code.ONNX", "Ünï code.PB", "Ünï code.SafeTensors", "Ünï code"])
def test_spaces_accents_and_upper_case(source, target, command, tmp_path):
    (folder := tmp_path / "mes modèles [1]").mkdir()
    shutil.copy(FIXTURES / source, folder / source.upper())
    code, out, _ = command(f"convert '{folder.name}/{source.upper()}' '{folder.name}/{target}'")
    assert code == 0 and "verified: " in out
    np.testing.assert_array_equal(graphlift.load(folder / target).run({"x": X})["y"], 8 * X)


@pytest.mark.parametrize("name", ["saved_model/saved_model.pb", "checkpoint/model.meta", "external.onnx"])
def test_a_models_other_files_are_found_under_such_a_path(name, command, tmp_path):
    shutil.copytree(FIXTURES, tmp_path / "mes modèles [1]", ignore=shutil.ignore_patterns("every_op", "shapes*"))
    code, out, _ = command(f"validate 'mes modèles [1]/{name}'")
    assert code == 0 and ("ONNX Runtime" if name.endswith("onnx") else "TensorFlow") in out


def test_json_feeds_as_windows_saves_them(command, tmp_path):
    (tmp_path / "FEEDS.JSON").write_bytes(b'\xef\xbb\xbf{\r\n  "x": [[1, 2, 3]]\r\n}\r\n')
    assert command("run fixtures/control_flow.pb --data FEEDS.JSON -o out.npz").code == 0
    assert np.load(tmp_path / "out.npz")["y"].tolist() == [[8, 16, 24]]
