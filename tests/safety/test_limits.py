import subprocess
import sys

import numpy as np
import pytest
from onnx import AttributeProto, helper

import graphlift
from graphlift import ops
from graphlift._limits import _usable_memory
from graphlift.errors import LimitError
from graphlift.ir import Scope
from graphlift.ops import helpers
from tests.conftest import FIXTURES
from tests.formats.onnx.models import parse
from tests.formats.tensorflow.graphs import constant, text

SCALAR = ("int64", ())


def doubling(x):
    return ops.while_loop(lambda x: ops.shape(x)[0] > 0, lambda x: ops.concat(x, x), [x])


def hoarding(x):
    start = [x, helpers.empty_list(x.dtype)]
    _, items = ops.while_loop(lambda x, _: x[0] < 1000, lambda x, items: [x + 1, ops.list_push(items, x * 2)], start)
    return ops.list_length(items)


def spinning(x):
    return ops.while_loop(lambda x: x[0] > 0, lambda x: x + 1, [x])


@pytest.mark.parametrize(
    ("limit", "amount", "function"),
    [
        ("tensor_bytes", 1 << 20, doubling),
        ("tensor_bytes", 1 << 20, lambda x: ops.fill(x[:2] * 10**6, 0.0, dtype="float32")),
        ("memory", 1 << 20, hoarding),
        ("iterations", 100, spinning),
        ("nodes", 3, lambda x: x + x + x + x + x),
        ("nesting", 0, spinning),
    ],
)
def test_a_runaway_ends_with_the_name_of_its_limit(limit, amount, function, monkeypatch):
    monkeypatch.setattr(graphlift.limits, limit, amount)
    with pytest.raises(LimitError, match=f"limit of {amount:,}; raise it with GRAPHLIFT_MAX_{limit.upper()} or"):
        graphlift.build(function, x=("int64", [None]))(np.ones(1000, "int64"))


@pytest.mark.parametrize(
    "lengthen",
    [
        lambda text: ops.reduce_join(ops.stack(text, text), [0]),
        lambda text: ops.regex_replace(text, ".+", r"\0\0"),
        lambda text: ops.ngrams(ops.stack(text, text), [0, 2], widths=[2])[0][0],
    ],
)
def test_a_string_that_keeps_doubling(lengthen, monkeypatch):
    monkeypatch.setattr(graphlift.limits, "tensor_bytes", 1000)
    graph = graphlift.build(lambda x, n: helpers.repeat(n, lambda _, x: [lengthen(x)], [x]), x=("string", ()), n=SCALAR)
    assert graph("a", 3).item().count(b"a") == 8
    with pytest.raises(LimitError, match="GRAPHLIFT_MAX_TENSOR_BYTES"):
        graph("a", 12)


def test_nesting_past_pythons_stack(monkeypatch):
    monkeypatch.setattr(graphlift.limits, "nesting", 10_000)
    with pytest.raises(LimitError, match="setrecursionlimit"):
        nested_built_loops(5000)


def test_a_constant_past_the_folding_limit_is_not_spelled_out(monkeypatch):
    graph_def = text(constant("y", "float_val: 1 float_val: 2", 1000))
    assert graphlift.load(graph_def)().sum() == 1999
    monkeypatch.setattr(graphlift.limits, "folded_bytes", 1000)
    with pytest.raises(LimitError, match="GRAPHLIFT_MAX_FOLDED_BYTES"):
        graphlift.load(graph_def)


@pytest.mark.parametrize(
    ("setting", "code", "message"),
    [("3", 0, ""), ("2", 2, "3 loop iterations is past the limit of 2"), ("few", 2, "must be a number, not 'few'")],
)
def test_the_environment_sets_a_limit(setting, code, message, monkeypatch):
    monkeypatch.setenv("GRAPHLIFT_MAX_ITERATIONS", setting)
    line = [sys.executable, "-m", "graphlift", "run", FIXTURES / "control_flow.onnx", "--data", "x=[[1,2,3]]"]
    outcome = subprocess.run(line, capture_output=True, text=True)
    assert outcome.returncode == code and message in outcome.stderr and "Traceback" not in outcome.stderr


def nested_onnx_loops(depth):
    """Each adds 1 inside, and has a scan output whose type is not declared."""
    inner = "y0 = Add(x0, n)"
    for level in range(depth):
        body = f"b (int64 i{level}, bool go{level}, x{level}) => (on{level}, y{level}, s{level})"
        steps = f"on{level} = Identity(go{level})\n{inner}\ns{level} = Identity(y{level})"
        inner = f"y{level + 1}, all{level} = Loop(n, , x{level + 1}) <body = {body} {{ {steps} }}>"
    return graphlift.load(parse(f"g (int64 x{depth}, int64 n) => (int64 y{depth}) {{ {inner} }}"))


def nested_built_loops(depth):
    def nest(x, n, depth):
        if not depth:
            return x + n
        return ops.while_loop(lambda i, _: i < n, lambda i, x: [i + 1, nest(x, n, depth - 1)], [0, x])[1]

    return graphlift.build(lambda x, n: nest(x, n, depth), x=SCALAR, n=SCALAR)


@pytest.mark.parametrize("nested_loops", [nested_built_loops, nested_onnx_loops])
def test_nested_loops_take_polynomial_work(nested_loops, monkeypatch, tmp_path):
    assert nested_loops(4)(5, 2) == 5 + 2 * 2**4
    monkeypatch.setattr(graphlift.limits, "nodes", 10_000)  # which counts every node of every trace
    graph = nested_loops(14)
    assert graph(5, 1) == 6
    for name in ("model.onnx", "model.pb", "model.safetensors"):
        graphlift.save(graph, tmp_path / name)
        assert graphlift.load(tmp_path / name)(5, 1) == 6


def test_an_inner_loop_that_starts_from_what_it_settled_to_stays_as_precise():
    def outer(i, x):
        _, grown, kept = ops.while_loop(lambda j, *_: j < i, lambda j, a, b: [j + 1, ops.concat(a, a), b], [0, x, x])
        return [i + 1, kept + ops.reduce_sum(grown)]

    with Scope() as scope:
        x = scope.parameter(graphlift.ir.Type(np.dtype("f4"), (2,)))
        assert ops.while_loop(lambda i, _: i < 3, outer, [0, x])[1].shape == (2,)


def test_a_graph_that_functions_pass_on_is_counted_wherever_it_is_used():
    """Each function hands on a graph that uses the one it was given twice, which doubles the nodes."""

    def using_twice(output):
        node = helper.make_node("If", ["c"], [output])
        for name in ("then_branch", "else_branch"):
            node.attribute.add(name=name, type=AttributeProto.GRAPH, ref_attr_name="g")
        return node

    def graph_of(node):
        return helper.make_graph([node], "g", [], [helper.make_empty_tensor_value_info(node.output[0])])

    def function(level, node):
        return helper.make_function("local", f"f{level}", ["c"], ["y"], [node], [helper.make_opsetid("", 18)], ["g"])

    model = parse("g (bool c) => (y) { y = local.f25 <g = leaf () => (z) { z = Not(c) }> (c) }")
    model.functions.append(function(0, using_twice("y")))
    for level in range(1, 26):
        call = helper.make_node(f"f{level - 1}", ["c"], ["y"], domain="local", g=graph_of(using_twice("z")))
        model.functions.append(function(level, call))
    with pytest.raises(LimitError, match="GRAPHLIFT_MAX_NODES"):
        graphlift.load(model)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/\n", {"memory.max": "4096\n"}),
        ("0::/jobs/mine\n", {"jobs/mine/memory.max": "max\n", "jobs/memory.max": "4096\n"}),
        ("3:cpu,cpuacct:/docker/1\n2:memory:/docker/1\n", {"memory/memory.limit_in_bytes": "4096\n"}),
    ],
)
def test_the_defaults_respect_a_containers_memory(membership, files, tmp_path):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert _usable_memory(tmp_path, tmp_path / "membership") == 4096
