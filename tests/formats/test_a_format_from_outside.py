"""A new format is a record, a reader and a table. This toy one is a list of steps on one vector, as text."""

import json
import math

import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.formats import record
from graphlift.formats.memory import GraphSource
from graphlift.formats.record import Fit, Format, ReferenceEngine, Writer
from graphlift.ir import Graph, Origin, Scope, Type, coming_from
from graphlift.mapping.export import ExportTable
from graphlift.mapping.table import ImportTable, SourceNode
from graphlift.validation.engines.engine import Engine

MARK = b"toy\n"
KERNELS = {"wave": math.sin, "grow": math.exp}
from_toy, to_toy = ImportTable("from_toy"), ExportTable("to_toy", "Toy")
from_toy.same(wave=ops.sin, grow=ops.exp)
to_toy.same(wave=ops.sin, grow=ops.exp)


def steps_in(path):
    return json.loads(path.read_bytes().removeprefix(MARK))


def read(path):
    with Scope() as scope:
        x = scope.parameter(Type(np.dtype("float32"), (3,)))
        tensors = {"x": x}
        for name, op in steps_in(path):
            with coming_from(Origin(name, op)):
                x = tensors[name] = from_toy.find(op).apply(SourceNode(name, op, 1), [x], {}, {})
    source = GraphSource(Graph({"x": tensors["x"]}, {name: x}, scope.effects, tensors))
    source.format, source.path = "toy", path
    return source


def write(export, path):
    graph = to_toy.lower(export.graph)
    names = {value: name for name, value in (graph.names | graph.outputs).items()}
    path.write_bytes(MARK + json.dumps([[names[node.outputs[0]], node.attrs["op"]] for node in graph.nodes]).encode())
    return {name: name for name in (*graph.inputs, *graph.outputs)}


class ToyEngine(Engine):
    name = "the toy engine"

    def trace(self, feeds, tensors):
        x, found = feeds["x"], {}
        for name, op in steps_in(self.path):
            x = found[name] = np.float32(list(map(KERNELS[op], x)))
        return found

    def run(self, feeds):
        return {name: x for name, x in self.trace(feeds, ()).items() if name in self.graph.outputs}


@pytest.fixture(autouse=True)
def toy(monkeypatch, tmp_path):
    monkeypatch.setattr(record, "_registered", {})
    record.register(
        Format(
            "toy",
            "Toy",
            lambda glimpse: Fit.CERTAIN if glimpse.head.startswith(MARK) else Fit.NO,
            read,
            writers=(Writer("a toy file", ".toy", write),),
            engines=(ReferenceEngine("The toy engine", "math", "toy", ToyEngine),),
        )
    )
    (tmp_path / "m.toy").write_bytes(MARK + b'[["a", "wave"], ["b", "grow"], ["y", "wave"]]')


def test_it_converts_both_ways_and_its_own_engine_judges(command, tmp_path):
    for line in ("convert m.toy m.onnx", "convert m.onnx back.toy", "validate m.toy m.onnx"):
        outcome = command(line)
        assert outcome.code == 0 and "MATCH" in outcome.out and "the toy engine" in outcome.out
    assert steps_in(tmp_path / "back.toy") == steps_in(tmp_path / "m.toy")


def test_validate_finds_the_node_where_its_engine_disagrees(tmp_path, monkeypatch):
    monkeypatch.setitem(KERNELS, "grow", math.expm1)
    report = graphlift.validate(tmp_path / "m.toy")
    assert not report.ok and "node 'b' (grow)" in str(report)


def test_what_it_cannot_hold_is_refused_by_node(command):
    outcome = command("convert fixtures/shapes.pb out.toy")
    assert outcome.code == 2 and "cannot be written as Toy" in outcome.err and "conv1/Conv2D" in outcome.err
