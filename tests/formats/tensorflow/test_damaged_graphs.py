"""A graph that is damaged, refused or past a limit gives a message that names the file and the cause."""

import numpy as np
import pytest

import graphlift
from graphlift.errors import GraphliftError, LimitError, ModelError, UnsupportedError
from graphlift.formats.opening import open_source
from tests.formats.tensorflow.graphs import FLOAT, binary, constant, function, inner, library, node, placeholder, text

X, P = placeholder("x"), placeholder("p", "DT_BOOL")
ENTER = node("enter", "Enter", "x", frame_name='s: "loop"')

DAMAGED = {
    "cycle through this node and": [X, node("a", "Add", "x", "y"), node("y", "Neg", "a")],
    "'y' .*cycle": [X, node("y", "Neg", "x", "^y")],
    "'y' .*two nodes have this name": [X, node("y", "Neg", "x"), node("y", "Abs", "x")],
    "'y' .*no node gives 'ghost:0'": [X, node("y", "Add", "x", "ghost")],
    "'y' .*no node gives 'ghost'": [X, node("y", "Neg", "x", "^ghost")],
    "'a' has no output 3": [X, node("a", "Neg", "x"), node("y", "Neg", "a:3")],
    "'a' has no output one": [X, node("a", "Neg", "x"), node("y", "Neg", "a:one")],
    "'y' .*takes 2 inputs, not 1": [X, node("y", "Add", "x")],
    "a name without a colon": [X, node("y", "Neg", "x"), node("z:0", "Neg", "x")],
    "'y' .*alpha must be float, not string": [X, node("y", "LeakyRelu", "x", alpha='s: "0.2"')],
    "'y' .*T must be type, not int": [X, node("y", "Neg", "x", T="i: 1")],
    "'y' .*data_format must be one of": [X, node("y", "BiasAdd", "x", "x", data_format='s: "NWHC"')],
    "'y' .*N must be at least 1": [X, node("y", "AddN", "x", N="i: -1")],
    "'x' .*dtype is missing": [node("x", "Placeholder"), node("y", "Neg", "x")],
    "'x' .*77 is not one of TensorFlow's dtypes": [placeholder("x", "77"), node("y", "Neg", "x")],
    "'y' .*is float32, but is declared int32": [X, node("y", "Neg", "x", T="type: DT_INT32")],
    "'y' .*attribute colour=3 is not supported": [X, node("y", "Neg", "x", colour="i: 3")],
    "'y' .*needs 8 bytes, but has 3": [constant("y", 'tensor_content: "abc"', 2)],
    "'y' .*lists 3 elements": [constant("y", "float_val: [1, 2, 3]", 2)],
    "'y' .*lists its elements in int_val": [constant("y", "int_val: [1, 2]", 2)],
    "'y' .*half an element": [constant("y", "scomplex_val: 1", dtype="DT_COMPLEX64")],
    "'y' .*cannot have the shape": [constant("y", "float_val: 1", -1)],
    "'y' .*no tensor can have the shape": [constant("y", "float_val: 1", 1 << 40, 1 << 40)],
    "'f' is called, but is not in the graph's library": [
        X,
        node("y", "PartitionedCall", "x", f='func { name: "f" }'),
    ],
    "'f' calls itself": [
        X,
        node("y", "f", "x"),
        library(function("f", "n:b:0", inner("n", "g", "a")), function("g", "n:b:0", inner("n", "f", "a"))),
    ],
    "'y' .*its function takes 1 inputs, not 2": [X, node("y", "f", "x", "x"), library(function("f", "a"))],
    "'y' .*no node of its function gives 'ghost:0'": [X, node("y", "f", "x"), library(function("f", "ghost"))],
    "no output 'n:z:0'": [X, node("y", "f", "x"), library(function("f", "n:z:0", inner("n", "Neg", "a")))],
    "two functions are called 'f'": [X, node("y", "f", "x"), library(function("f", "a"), function("f", "b"))],
    "'y' .*not the branches of one Switch": [X, node("y", "Merge", "x", "x", N="i: 2")],
    "'y' .*different branches": [X, P, node("s", "Switch", "x", "p"), node("y", "Add", "s", "s:1")],
    "'y' .*leaves a loop that was not entered": [X, node("y", "Exit", "x")],
    "0 LoopCond nodes": [X, ENTER, node("y", "Exit", "enter")],
    "'y:0' is inside a loop": [X, ENTER, node("y", "Neg", "enter")],
}


@pytest.mark.parametrize("cause", DAMAGED)
@pytest.mark.parametrize("form", [text, binary])
def test_a_damaged_graph_names_its_cause(cause, form, tmp_path):
    (path := tmp_path / "model.pb").write_bytes(form(*DAMAGED[cause]))
    with pytest.raises(GraphliftError, match=f"model.pb: .*{cause}"):
        graphlift.load(path, outputs="y")


def test_damage_that_the_outputs_do_not_need_is_harmless():
    graph = graphlift.load(binary(X, node("y", "Neg", "x"), node("z", "Mystery", "ghost", "z")), outputs="y")
    assert graph.run({"x": 2.0})["y"] == -2


def test_a_misspelt_field_is_not_skipped():
    with pytest.raises(ModelError, match=r"1:\d+ .*flaot_val"):
        graphlift.load(text(constant("y", "flaot_val: 3")))


def test_a_cut_file_is_refused_or_is_a_smaller_graph():
    whole = binary(X, constant("c", "float_val: 3"), node("y", "Add", "x", "c"))
    for length in range(len(whole)):
        with pytest.raises(GraphliftError):
            graphlift.load(whole[:length], outputs="y")


@pytest.mark.parametrize(
    ("op", "reason"),
    [
        ("ReadFile", "files"),
        ("WriteFile", "files"),
        ("PyFunc", "Python"),
        ("EagerPyFunc", "Python"),
        ("RemoteCall", "network"),
        ("DebugIdentity", "network"),
    ],
)
def test_ops_that_reach_outside_are_refused_by_name_wherever_they_are(op, reason):
    functions = library(function("f", "r:y:0", inner("n", op, "a"), inner("r", "Neg", "a", "^n")))
    branches = dict.fromkeys(["then_branch", "else_branch"], 'func { name: "f" }')
    types = dict.fromkeys(["Tin", "Tout"], f"list {{ {FLOAT} }}")
    for nodes in (
        [node("n", op, "x"), node("y", "Neg", "x", "^n")],
        [node("y", "f", "x")],
        [P, node("y", "If", "p", "x", **branches, **types)],
    ):
        model = binary(X, *nodes, functions)
        with pytest.raises(UnsupportedError, match=f"{op} .*{reason}"):
            graphlift.load(model, outputs="y")
        assert reason in open_source(model).describe().unsupported[op]


def test_all_unknown_ops_are_reported_at_once():
    model = binary(X, node("a", "Foo", "x"), node("b", "Foo", "a"), node("y", "Bar", "b"))
    with pytest.raises(UnsupportedError, match=r"Bar \(1 node, such as 'y'\)\n  Foo \(2 nodes, such as 'a'\)"):
        graphlift.load(model)


def calls(depth, width):
    """Each function calls the next one `width` times."""
    inputs = ["a", *(f"n{i}:b:0" for i in range(width))]
    levels = [
        function(f"f{level}", inputs[-1], *(inner(f"n{i}", f"f{level + 1}", inputs[i]) for i in range(width)))
        for level in range(depth)
    ]
    last = function(f"f{depth}", "n:y:0", inner("n", "Neg", "a"))
    return binary(X, node("y", "f0", "x"), library(*levels, last))


def test_calls_nest_up_to_the_limit():
    assert graphlift.load(calls(graphlift.limits.nesting - 1, 1)).run({"x": 2.0})["y"] == -2
    with pytest.raises(LimitError, match="GRAPHLIFT_MAX_NESTING"):
        graphlift.load(calls(2000, 1))


def test_a_small_file_that_would_inline_to_billions_of_nodes_is_refused():
    with pytest.raises(LimitError, match="GRAPHLIFT_MAX_NODES"):
        graphlift.load(calls(10, 10))


def test_frames_nest_up_to_the_limit():
    def branches(depth):
        nodes = [X, P, node("s0", "Switch", "x", "p"), node(f"m{depth}", "Neg", f"s{depth - 1}:1")]
        nodes += [node(f"s{i}", "Switch", f"s{i - 1}:1", "p") for i in range(1, depth)]
        return binary(*nodes, *(node(f"m{i}", "Merge", f"s{i}", f"m{i + 1}", N="i: 2") for i in range(depth)))

    assert graphlift.load(branches(graphlift.limits.nesting), outputs="m0").run({"x": 2.0, "p": True})["m0"] == -2
    with pytest.raises(LimitError, match="GRAPHLIFT_MAX_NESTING"):
        graphlift.load(branches(1000), outputs="m0")


def test_a_terabyte_constant_is_described_but_not_built():
    model = binary(constant("y", "float_val: 1", 1 << 19, 1 << 19))
    assert len(model) < 100
    assert open_source(model).describe().weight_bytes == 1 << 40
    graph = graphlift.load(model)
    assert graph.outputs["y"].shape == (1 << 19, 1 << 19)
    with pytest.raises(LimitError, match="GRAPHLIFT_MAX_"):
        graph.run({})


def test_changed_bytes_never_give_a_traceback():
    functions = library(function("f", "n:y:0", inner("n", "Neg", "a", T=FLOAT)))
    switch = node("s", "Switch", "x", "p"), node("a", "f", "s:1"), node("m", "Merge", "s", "a", N="i: 2")
    whole = binary(X, P, *switch, constant("c", "float_val: 3", 2), node("y", "Add", "m", "c"), functions)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(1000):
        changed = bytearray(whole)
        changed[rng.integers(len(whole))] = rng.integers(128)
        try:
            open_source(bytes(changed)).describe()
            graphlift.load(bytes(changed)).run({"x": 1.0, "p": True})
        except GraphliftError:
            refused += 1
    assert 500 < refused < 1000
