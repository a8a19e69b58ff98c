"""Images, WAV and CSV files as feeds."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

import graphlift
from graphlift import ops

PICTURE = np.random.default_rng(0).integers(0, 256, (5, 6, 3), "uint8")
GREY = np.asarray(Image.fromarray(PICTURE).convert("L"))
SOUND = np.int16([[0, 1], [16384, 2], [-32768, 3], [8192, 4]])


@pytest.fixture
def fed(command):
    """What a model with these inputs gets from these flags, or its error."""

    def run(flags, **inputs):
        graph = graphlift.build(lambda *xs: {f"{name}_fed": x for name, x in zip(inputs, xs)}, inputs)
        graphlift.save(graph, "echo.safetensors")
        outcome = run.outcome = command(f"run echo.safetensors --json {flags}")
        results = json.loads(outcome.out) if outcome.code == 0 else {"error": outcome.err}
        return next(iter(results.values())) if len(results) == 1 else list(results.values())

    Image.fromarray(PICTURE).save("a.png")
    wavfile.write("mono.wav", 16000, SOUND[:, 0])
    wavfile.write("stereo.wav", 16000, SOUND)
    return run


@pytest.mark.parametrize(
    ("type", "flags", "expected"),
    [
        (("uint8", [None, None, None, 3]), "", PICTURE[None]),
        (("uint8", [3, 5, 6]), "", PICTURE.transpose(2, 0, 1)),
        (("uint8", [None, 5, 6]), "", GREY[None]),
        (("uint8", [1, 2, 7, 3]), "", np.asarray(Image.fromarray(PICTURE).resize((7, 2), Image.BILINEAR))[None]),
        (("float32", [1, 3, 5, 6]), "--pixels 0..1", PICTURE.transpose(2, 0, 1)[None] / 255),
        (("float32", [None, 5, 6, 1]), "--pixels=-1..1", GREY[None, ..., None] / 127.5 - 1),
        (("float32", [5, 6, 3]), "--pixels imagenet", (PICTURE / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
        (("float32", [5, 6, 3]), "--pixels caffe", PICTURE[..., ::-1] - [103.939, 116.779, 123.68]),
    ],
)
def test_an_image_follows_its_input(type, flags, expected, fed):
    np.testing.assert_allclose(
        np.array(fed(f"--data a.png {flags}", x=type), float), expected + 0.0, atol=1e-4, strict=True
    )


def test_a_photograph_is_turned_upright(fed):
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray(PICTURE).save("turned.png", exif=exif)
    assert fed("--data x=turned.png", x=("uint8", [None, None, 3])) == np.rot90(PICTURE, -1).tolist()


def test_a_model_that_decodes_gets_the_file(command):
    Image.fromarray(PICTURE).save("a.png")
    graphlift.save(graphlift.build(lambda x: ops.string_length(x), x=("string", [None])), "m.safetensors")
    assert json.loads(command("run m.safetensors --data a.png --json").out) == {
        "output": [Path("a.png").stat().st_size]
    }


@pytest.mark.parametrize(
    ("name", "type", "expected"),
    [
        ("mono", ("float32", [None]), [0, 0.5, -1, 0.25]),
        ("mono", ("float32", [None, None]), [[0, 0.5, -1, 0.25]]),
        ("mono", ("float32", [None, 4, 1]), [[[0], [0.5], [-1], [0.25]]]),
        ("mono", ("int16", [None, 1]), SOUND[:, :1].tolist()),
        ("stereo", ("int16", [1, 2, None]), [SOUND.T.tolist()]),
        ("stereo", ("int16", [None, 2]), SOUND.tolist()),
    ],
)
def test_a_sound_follows_its_input(name, type, expected, fed):
    assert fed(f"--data {name}.wav", x=type) == expected


@pytest.mark.parametrize(
    "text",
    ["1,2.5\n3,4\n", "\ufeffa,b\r\n1,2.5\r\n3,4\r\n,\r\n", '"a","b"\n\n"1", 2.5\n3,4e0', "a,b,\n1,2.5,\n  \n3,4,"],
)
def test_a_table_is_one_matrix(text, fed):
    Path("t.csv").write_bytes(text.encode())
    assert fed("--data t.csv", x=("float32", [None, 2])) == [[1, 2.5], [3, 4]]


def test_columns_feed_inputs_by_name(fed):
    Path("t.csv").write_text('town,label,age,member\n"Ayr, UK",x,9007199254740993,TRUE\n007,y,2,false\n')
    inputs = {"age": ("int64", [None]), "town": ("string", [None, 1]), "member": ("bool", [None])}
    assert fed("--data t.csv", **inputs) == [[9007199254740993, 2], [["Ayr, UK"], ["007"]], [True, False]]
    assert "no input is named after the columns ['label']" in fed.outcome.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a;b\n1;2\n", "separate the cells by commas"),
        ("1,5;2\n3;4\n", "separate the cells by commas"),
        ("a,b\n1,\n", "line 2, column 2 is empty, not a number"),
        ("1,x\n3,4\n", "line 1, column 2 is 'x', not a number"),
        ("a,b\n1,2,3\n", "line 2 has 3 cells, and the first has 2"),
        (",a\n0,1\n", "may be an index"),
        ("0,1,2\n3,4,5\n", "may be data or the heading"),
        ("a,b\n", "no data"),
    ],
)
def test_an_unclear_table_is_refused(text, cause, fed):
    Path("t.csv").write_text(text)
    assert cause in fed("--data t.csv", x=("float32", [None, None])) and "t.csv" in fed.outcome.err


@pytest.mark.parametrize(
    ("flags", "type", "cause"),
    [
        ("--data a.png", ("float32", [1, 5, 6, 3]), "give --pixels"),
        ("--data a.png --pixels 0..1", ("float32", [None] * 4), "does not tell where an image's"),
        ("--data a.png --pixels 0..1", ("float32", [1, 3, 8, 3]), "does not tell where an image's"),
        ("--data a.png --pixels 0..1", ("uint8", [1, 5, 6, 3]), "cannot apply"),
        ("--data a.png --pixels imagenet", ("float32", [1, 5, 6, 1]), "three channels"),
        ("--data a.png --pixels 0-1", ("float32", [1, 5, 6, 3]), "--pixels takes"),
        ("--data mono.wav --pixels 0..1", ("float32", [None]), "--data names none"),
        ("--data mono.wav", ("float32", [1, 16000]), "the file has 4 samples"),
        ("--data stereo.wav", ("float32", [None]), "2 channels"),
        ("--data broken.wav", ("float32", [None]), "broken.wav: cannot be read as WAV"),
        ("--data broken.png", ("uint8", [5, 6, 3]), "broken.png: cannot decode"),
    ],
)
def test_nothing_is_guessed(flags, type, cause, fed):
    Path("broken.wav").write_bytes(Path("mono.wav").read_bytes()[:-2])
    Path("broken.png").write_bytes(Path("a.png").read_bytes()[:80])
    assert cause in fed(flags, x=type)


def test_what_a_folder_holds_besides_its_samples_is_named(fed):
    Path("photos/older").mkdir(parents=True)
    Path("photos/labels.csv").write_text("cat\ndog\n")
    for name in ("1.png", "2.PNG"):
        Image.fromarray(PICTURE).save(f"photos/{name}")
    assert fed("--data photos", x=("uint8", [5, 6, 3])) == [{"x_fed": PICTURE.tolist()}] * 2
    assert "not read: labels.csv, older/" in fed.outcome.err


def test_convert_and_validate_take_images(command):
    Image.fromarray(PICTURE).save("a.png")
    for line in ("convert fixtures/shapes.pb m.onnx", "validate fixtures/shapes.pb m.onnx"):
        assert command(f"{line} --data a.png --pixels 0..1").code == 0


def test_run_without_data_says_that_it_made_inputs_up(command):
    outcome = command("run fixtures/shapes.pb")
    assert outcome.out.startswith("probabilities: float32[1, 4]") and "made-up values of 'image'" in outcome.err
