"""The sound models that mutations start from, and what each mutation is put through."""

import contextlib
import gzip
import io
import random
import tarfile
import warnings
import zipfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

import graphlift
from graphlift.api.summary import summarize
from graphlift.errors import GraphliftError
from graphlift.formats.opening import open_source
from graphlift.ir import dtypes
from tests.safety import mutators
from tests.safety.bytecode_mutator import change_bytecode

FIXTURES = Path(__file__).parents[2] / "fixtures"
X = np.array([[1, 2, 3], [-1, 0, 4]], "float32")
TARGETS = ["out.onnx", "out.pb", "out.safetensors", "out", "out.tflite"]

# The defaults suit real models, which may take more than the 2 GB and 10 s that a mutation gets.
LIMITS = {"nodes": 20_000, "tensor_bytes": 16 << 20, "folded_bytes": 16 << 20, "memory": 256 << 20, "iterations": 1000}


class Specimen(NamedTuple):
    name: str
    kind: str
    model: str  # the path to open, among or above the files
    files: dict[str, bytes]
    feeds: dict
    outputs: list[str] | None = None


def fixture(kind, model, *patterns, **feeds):
    paths = sorted(path for pattern in patterns or [model] for path in FIXTURES.glob(pattern))
    files = {path.relative_to(FIXTURES).as_posix(): path.read_bytes() for path in paths}
    return Specimen(model, kind, model, files, feeds or {"x": X})


def fixtures():
    parts = (f"saved_model/{part}" for part in ("saved_model.pb", "variables/*", "assets/*"))
    return [
        fixture("GraphDef", "control_flow.pb"),
        fixture("GraphDef", "control_flow.pbtxt"),
        fixture("GraphDef", "shapes.pb", image=np.load(FIXTURES / "shapes.npz")["image"][:1]),
        fixture("SavedModel", "saved_model", *parts, x=X, word=np.array(["plus", "star"])),
        fixture("checkpoint", "checkpoint/model.meta", "checkpoint/*"),
        fixture("ONNX", "control_flow.onnx"),
        fixture("ONNX", "external.onnx", "external.onnx*"),
        fixture("TensorFlow Lite", "shapes.tflite", image=np.load(FIXTURES / "shapes.npz")["image"][:1]),
        fixture("TensorFlow Lite", "shapes_int8.tflite", image=np.ones((1, 16, 16, 1), "int8")),
        fixture("Keras", "dense.keras"),
        fixture("Keras", "dense.h5"),
        fixture("TensorFlow.js", "tfjs_graph/model.json", "tfjs_graph/*"),
        fixture("TensorFlow.js", "tfjs_layers/model.json", "tfjs_layers/*"),
        fixture("StableHLO", "jax_model", "jax_model/*.pb", "jax_model/*/*", tokens=np.ones((2, 5), "int32")),
        fixture("StableHLO", "jax_0.4.20.mlirbc", arg0=np.eye(4, dtype="float32")),
        fixture("native", "control_flow.safetensors"),
        *map(archived, ("zip", "tar", "gztar")),
    ]


def archived(kind):
    """A model with its external data, in an archive of the same bytes on every run."""
    packed, inside = io.BytesIO(), fixture("", "external.onnx", "external.onnx*").files
    with zipfile.ZipFile(packed, "w") if kind == "zip" else tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in inside.items():
            if kind == "zip":
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
            else:
                (member := tarfile.TarInfo(name)).size = len(data)
                archive.addfile(member, io.BytesIO(data))
    data = gzip.compress(packed.getvalue(), mtime=0) if kind == "gztar" else packed.getvalue()
    return Specimen(f"model.{kind}", "archive", f"model.{kind}", {f"model.{kind}": data}, {"x": X})


def lite_cases():
    from tests.formats.tflite.cases import HYBRID, INTEGER, PLAIN

    return [
        Specimen(case.name, "TensorFlow Lite", "model.tflite", {"model.tflite": bytes(case.file)}, case.feeds)
        for case in (*PLAIN, *HYBRID, *INTEGER)
    ]


def keras_cases():
    from tests.formats.keras.models import CASES, pieces

    return [
        Specimen(name, "Keras", f"model{suffix}", {f"model{suffix}": data}, feeds)
        for name in CASES
        for suffix, data, feeds in pieces(name)
    ]


def jax_programs():
    from tests.formats.stablehlo.programs import PROGRAMS, exported, feeds_of

    modules = {name: exported(program, True) or exported(program, False) for name, program in PROGRAMS.items()}
    return [
        Specimen(name, "StableHLO", "model.mlirbc", {"model.mlirbc": data}, feeds_of(PROGRAMS[name]))
        for name, data in modules.items()
    ]


def catalogued():
    """Each case of the catalogue in its own format and as a native file. This imports TensorFlow."""
    from tests.test_catalogue import WORKING, load, model_of

    specimens = lite_cases()
    specimens += keras_cases()
    specimens += jax_programs()
    for name in WORKING:
        model = model_of(name)
        with warnings.catch_warnings(action="ignore"):
            _, (native,) = load(model, sizes=True).__reduce__()
        own = ("ONNX", "model.onnx") if model.format == "onnx" else ("GraphDef", "model.pb")
        forms = [] if model.format == "built" else [(*own, model.source)]
        for kind, file, data in [*forms, ("native", "model.safetensors", native)]:
            specimens.append(Specimen(name, kind, file, {file: data}, model.feeds, model.outputs))
    return specimens


def write(specimen, folder, changed=None):
    for name, data in (specimen.files | (changed or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder / specimen.model


def mutate(specimen, seed, folder, share_of_bytes):
    """Write the specimen into `folder` with one of its files damaged. Returns the path to open."""
    rng = random.Random(seed)
    is_bytes = rng.random() < share_of_bytes or not any(map(mutators.has_fields, specimen.files))
    if specimen.model.endswith(".mlirbc") and not is_bytes:
        return write(specimen, folder, {specimen.model: change_bytecode(specimen.files[specimen.model], rng)})
    name = rng.choice([name for name in specimen.files if is_bytes or mutators.has_fields(name)])
    data = specimen.files[name]
    damaged = mutators.change_bytes(data, rng) if is_bytes else mutators.change_field(name, data, rng)
    return write(specimen, folder, {name: damaged})


def exercise(specimen, path, seed):
    """Inspect, load, run and save. Counts the steps that gave results; only graphlift's own errors are caught."""
    done = Counter()

    @contextlib.contextmanager
    def step(name):
        try:
            yield
        except GraphliftError as error:
            done["out of memory"] += isinstance(error.__cause__, MemoryError)
        else:
            done[name] += 1

    with warnings.catch_warnings(action="ignore"):
        with step("inspected"):
            summarize(open_source(path), None, None, {}, with_tensors=True, with_targets=False)
        with step("loaded"):
            graph = graphlift.load(path, outputs=specimen.outputs)
        if done["loaded"]:
            with step("ran"):
                graph.run({name: specimen.feeds.get(name, _zeros(x)) for name, x in graph.inputs.items()})
            with step("saved"):
                graphlift.save(graph, path.with_name(TARGETS[seed % len(TARGETS)]))
    return done


def _zeros(value):
    return dtypes.zeros(tuple(min(d, 3) if isinstance(d, int) else 2 for d in (value.shape or ())[:6]), value.dtype)
