import pytest

from graphlift.errors import ModelError
from graphlift.formats.files import beside, map_file


@pytest.mark.parametrize(("name", "cause"), [("missing", "no such file"), ("empty", "is empty"), ("folder", "folder")])
def test_what_cannot_be_mapped_is_named(tmp_path, name, cause):
    (tmp_path / "empty").touch()
    (tmp_path / "folder").mkdir()
    with pytest.raises(ModelError, match=f"{name}: .*{cause}"):
        map_file(tmp_path / name)


def test_paths_stay_in_the_models_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (tmp_path / "other").write_bytes(b"x")
    (folder / "link").symlink_to(tmp_path / "other")
    assert beside(folder / "m.onnx", "sub/weights") == folder.resolve() / "sub" / "weights"
    for relative in ["../other", "link", str(tmp_path / "other")]:
        with pytest.raises(ModelError, match="outside the model's folder"):
            beside(folder / "m.onnx", relative)


def test_a_cache_that_links_model_and_weights_is_followed(tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    (snapshot := tmp_path / "snapshot").mkdir()
    for name, blob in [("m.onnx", "1a"), ("m.data", "2b")]:
        (blobs / blob).write_text(name)
        (snapshot / name).symlink_to(blobs / blob)
    assert map_file(beside(snapshot / "m.onnx", "m.data")) == b"m.data"
