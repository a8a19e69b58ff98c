import io
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from graphlift.data.feeds.samples import by_name, read_arrays, read_samples
from graphlift.errors import InputError
from tests.models import onnx_text


def test_files_and_pairs_are_merged(tmp_path):
    np.savez(tmp_path / "a=b.npz", a=[1])
    np.save(tmp_path / "b.npy", [2])
    (tmp_path / "C.JSON").write_bytes('\ufeff{\r\n"c": [3], "é": "ü"}\r\n'.encode())
    arrays = read_arrays([f"{tmp_path}/a=b.npz", f"b={tmp_path}/b.npy", tmp_path / "C.JSON", "d=[4]", "e=True"])
    assert {name: np.asarray(x).tolist() for name, x in arrays.items()} == {
        "a": [1], "b": [2], "c": [3], "é": "ü", "d": [4], "e": True,
    }  # fmt: skip


def test_a_folder_is_read_in_numerical_order_with_shared_feeds(tmp_path):
    for number in (10, 2):
        np.save(tmp_path / f"{number}.npy", number)
    (tmp_path / "._2.npy").write_text("what macOS leaves behind")
    samples = [by_name(sample.feeds, ["rate", "x"], "inputs") for sample in read_samples([tmp_path, "rate=1"])]
    assert samples == [{"rate": 1, "x": 2}, {"rate": 1, "x": 10}]


def test_onnx_test_data_sets_bring_their_results(tmp_path):
    (folder := tmp_path / "test_data_set_0").mkdir()
    for name, number in {"input_0": 1, "input_1": 2, "output_0": 3}.items():
        (folder / f"{name}.pb").write_bytes(numpy_helper.from_array(np.array(number)).SerializeToString())
    for path in (tmp_path, folder):
        (sample,) = read_samples(path)
        assert (by_name(sample.feeds, ["a", "b"], "inputs"), sample.expected) == ({"a": 1, "b": 2}, {0: 3})


def saved(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.npy", saved(np.array([{}])), "Python objects"),
        ("x.npy", saved(np.ones(100))[:200], "cannot be read"),
        ("x.npz", b"", "not a NumPy file"),
        ("x.npz", b"PK\x03\x04 cut short", "cannot be read"),
        ("x.json", b'{"x": [1,]}', "line 1"),
        ("x.json", b'{"x": 1, "x": 2}', "one key twice"),
        ("x.json", b"[" * 100_000, "cannot be read"),
        ("x.csv", b"1,2", ".npz, .npy, .json"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_arrays(tmp_path / name)


def test_an_unnamed_array_is_not_guessed_at():
    with pytest.raises(InputError, match="NAME=FILE"):
        by_name({0: 1}, ["a", "b"], "inputs")


@pytest.fixture
def echo(command):
    """Runs a model that returns the one input, of some dtype, that it is given as JSON."""

    def run(dtype, text):
        onnx.save(onnx_text(f"({dtype}[N] x) => ({dtype}[N] y)", "y = Identity(x)"), "echo.onnx")
        Path("feeds.json").write_text(text)
        return command("run echo.onnx --data feeds.json --json")

    return run


@pytest.mark.parametrize(
    ("dtype", "text", "result"),
    [
        ("int64", "[1.0, 2e3]", "[1, 2000]"),
        ("int64", "[9007199254740993]", "[9007199254740993]"),
        ("float", '["nan", "-inf", NaN, 1]', '["nan", "-inf", "nan", 1.0]'),
        ("complex64", '["(1+2j)", 3]', '["(1+2j)", "(3+0j)"]'),
    ],
)
def test_json_numbers_are_read_as_other_programs_and_graphlift_write_them(echo, dtype, text, result):
    assert echo(dtype, text).out == f'{{"y": {result}}}\n'


@pytest.mark.parametrize(
    ("dtype", "text", "cause"),
    [
        ("int64", "[1, 2.5]", "holds 2.5"),
        ("int64", "[9007199254740993, 1.0]", "does not fit"),
        ("float", "[1, null]", "null at [1]"),
        ("float", '[1, "N/A"]', "text ('N/A') at [1]"),
        ("float", '["1.5"]', "text ('1.5') at [0]"),
        ("float", "// weights\n[1]", "line 1, column 1, near '// weights"),
        ("float", " \n", "the file is empty"),
    ],
)
def test_json_that_is_no_feed_is_refused_with_the_place(echo, dtype, text, cause):
    outcome = echo(dtype, text)
    assert outcome.code == 2 and outcome.err.startswith("error: feeds.json: ") and cause in outcome.err
