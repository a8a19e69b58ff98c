"""Whatever goes wrong while writing, the files that were there stay as they were."""

import os
import resource
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphlift
from graphlift.errors import InputError
from graphlift.formats.onnx.write import weights
from tests.conftest import FIXTURES
from tests.formats.onnx.models import parse
from tests.safety.specimens import X

TARGETS = ["out.onnx", "out.pb", "out.safetensors", "out"]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def scaling(factor):
    return graphlift.build(lambda x: x * np.full(1 << 15, factor, "f4"), x=("float32", ()))


@pytest.fixture
def external_data(monkeypatch):
    """ONNX files keep their weights in a second file, as those past 2 GB do."""
    monkeypatch.setattr(weights, "LARGEST_FILE", 0)


@pytest.mark.parametrize("name", TARGETS)
def test_a_full_disk(name, tmp_path):
    graphlift.save(scaling(2), tmp_path / name)
    before, unlimited = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(InputError, match=f"{name}: cannot be written: .*too large"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, unlimited[1]))
            graphlift.save(scaling(3), tmp_path / name)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("is_after", [False, True])
@pytest.mark.parametrize(("name", "moves"), [("out.onnx", 3), ("out.pb", 1), ("out", 2)])
def test_an_interrupt_at_any_move_leaves_the_old_model_or_the_whole_new_one(
    name, moves, is_after, external_data, tmp_path, monkeypatch
):
    for fatal in range(moves):
        graphlift.save(scaling(2), tmp_path / name)
        before, countdown = contents(tmp_path), iter(range(fatal, -9, -1))

        def interrupted(start, end, countdown=countdown):
            is_fatal = next(countdown) == 0
            if is_after or not is_fatal:
                os.replace(start, end)
            if is_fatal:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Path, "replace", interrupted)
            graphlift.save(scaling(3), tmp_path / name)
        if is_after and fatal == moves - 1:
            assert contents(tmp_path).keys() == before.keys() and graphlift.load(tmp_path / name)(1.0)[0] == 3
        else:
            assert contents(tmp_path) == before


def test_an_interrupt_while_verifying(command, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "out.onnx").write_text("old")
    monkeypatch.setattr("graphlift.validation.converting._verify", interrupt)
    assert command("convert fixtures/control_flow.pb out.onnx").code == 130
    assert (tmp_path / "out.onnx").read_text() == "old" and sorted(os.listdir(tmp_path)) == ["fixtures", "out.onnx"]


@pytest.mark.parametrize("name", TARGETS)
def test_a_model_is_converted_onto_itself(name, external_data, command, tmp_path):
    graphlift.save(scaling(2), tmp_path / name)
    loaded = graphlift.load(tmp_path / name)
    assert command(f"convert {name} {name}").code == 0
    assert (graphlift.load(tmp_path / name)(1.0) == 2).all() and (loaded(1.0) == 2).all()


def test_a_saved_model_with_variables_and_assets_is_converted_onto_itself(command, tmp_path):
    shutil.copytree(FIXTURES / "saved_model", tmp_path / "model")
    assert "verified" in command("convert model model").out
    feeds = {"x": X, "word": ["disc"]}
    np.testing.assert_equal(
        *(graphlift.load(path).run(feeds) for path in (tmp_path / "model", FIXTURES / "saved_model"))
    )


@pytest.mark.parametrize(("data", "target"), [("w.onnx", "w.onnx"), ("w.onnx.data", "w.onnx"), ("w/assets", "w")])
def test_the_sources_own_data_file_is_not_replaced(data, target, external_data, command, tmp_path):
    model = parse("g (float x) => (float[32768] y) { y = Mul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1 << 15, "f4"), "w"))
    (tmp_path / data).parent.mkdir(exist_ok=True)
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location=data)
    before = contents(tmp_path)
    code, _, message = command(f"convert model.onnx {target} --no-verify")
    assert code == 2 and "holds a part of the model that is being converted" in message
    assert contents(tmp_path) == before


def test_a_saved_models_own_file_does_not_become_a_graph_def(command, tmp_path):
    shutil.copytree(FIXTURES / "saved_model", tmp_path / "model")
    before = contents(tmp_path / "model")
    code, _, message = command("convert model model/saved_model.pb")
    assert code == 2 and "give its folder" in message and contents(tmp_path / "model") == before


@pytest.mark.parametrize("name", TARGETS)
def test_a_link_is_written_through(name, external_data, tmp_path):
    graphlift.save(scaling(2), real := tmp_path / "elsewhere" / name)
    (link := tmp_path / name).symlink_to(real)
    graphlift.save(scaling(3), link)
    assert link.is_symlink() and graphlift.load(real)(1.0)[0] == graphlift.load(link)(1.0)[0] == 3


@pytest.mark.parametrize("name", TARGETS)
def test_a_read_only_target_stays(name, tmp_path):
    graphlift.save(scaling(2), tmp_path / name)
    (tmp_path / name).chmod(0o555)
    with pytest.raises(InputError, match="read-only"):
        graphlift.save(scaling(3), tmp_path / name)
    assert graphlift.load(tmp_path / name)(1.0)[0] == 2


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "out.onnx")
    with pytest.raises(InputError, match="not a regular file"):
        graphlift.save(scaling(2), pipe)
    assert pipe.is_fifo()
