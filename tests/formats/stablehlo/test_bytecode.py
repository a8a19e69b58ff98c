"""Our reading of the bytecode against jaxlib's, and what is refused."""

import re
from itertools import pairwise

import numpy as np
import pytest
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

import graphlift
from graphlift.errors import LimitError, ModelError, UnsupportedError
from graphlift.formats.stablehlo.bytecode import parse
from graphlift.formats.stablehlo.program import walk
from tests import oracles
from tests.formats.stablehlo.programs import Ints, case, expected_of, exported, feeds_of, max_pool, transformer
from tests.formats.stablehlo.texts import serialized

# Between them, these have every version of the bytecode that StableHLO has written, and of the ops that changed.
VERSIONS = ["0.9.0", "0.10.0", "0.12.0", "0.14.0", "0.15.0", "1.0.0", "1.1.0", "1.6.0", "1.9.0", "1.10.0", "current"]
PROGRAM = case(lambda tokens, x: (transformer(tokens, tokens), max_pool(x).argsort()), Ints("b n", 0, 20), "b 4 4 2")


@pytest.fixture(scope="module")
def program():
    with mlir.make_ir_context() as context:
        text = str(stablehlo.deserialize_portable_artifact(context, exported(PROGRAM, is_open=True)))
    return text, expected_of(PROGRAM)


def names_in(operation):
    for region in operation.regions:
        for inner in (inner for block in region.blocks for inner in block.operations):
            yield inner.operation.name.partition(".")[2]
            yield from names_in(inner)


@pytest.mark.parametrize("version", VERSIONS)
def test_every_version_reads_as_jaxlib_reads_it(version, program):
    text, expected = program
    data = serialized(text, None if version == "current" else version)
    with mlir.make_ir_context():
        theirs = [name for name in names_in(ir.Module.parse(text).operation) if name not in ("func", "return")]
    assert sorted(operation.name for operation in walk(parse(data))) == sorted(theirs)
    oracles.assert_same(list(graphlift.load(data).run(feeds_of(PROGRAM)).values()), expected, 3e-4)


@pytest.mark.parametrize(
    ("element", "dtype", "numbers"),
    [
        ("i1", "bool", [1, 0, 0, 1, 1, 1, 1, 1, 0, 1]),
        ("i1", "bool", [1] * 10),
        ("i1", "bool", [1, 0]),
        ("i4", "int4", [-8, 7, -1]),
        ("ui2", "uint2", [3, 0, 1]),
        ("i64", "int64", [-(2**62), 5]),
        ("bf16", "bfloat16", [1.5, -2.0]),
        ("f64", "float64", [0.25] * 3),
        *((f"f8{name}", f"float8_{name.lower()}", [0.5, 2.0]) for name in ("E4M3FN", "E5M2FNUZ", "E3M4", "E8M0FNU")),
    ],
)
def test_constants_of_each_dtype(element, dtype, numbers):
    type = f"tensor<{len(numbers)}x{element}>"
    data = serialized(
        f"func.func @main() -> {type} {{ %y = stablehlo.constant dense<{numbers}> : {type}\n return %y : {type} }}"
    )
    result = graphlift.load(data).run({})["result0"]
    assert (result.dtype.name, result.astype("f8").tolist()) == (dtype, numbers)


T = "tensor<2xf32>"


def function(name, *steps):
    """A function of %0, whose steps give %1, %2, …."""
    lines = [f"%{i} = {step}" for i, step in enumerate(steps, 1)]
    return f"func.func @{name}(%0: {T}) -> {T} {{\n" + "\n".join(lines) + f"\nreturn %{len(steps)} : {T} }}\n"


def call(name, argument=0):
    return f"func.call @{name}(%{argument}) : ({T}) -> {T}"


def test_custom_calls_without_a_row_are_all_refused_by_name():
    steps = [f"stablehlo.custom_call @{name}(%0) : ({T}) -> {T}" for name in ("xla_python_cpu_callback", "my_kernel")]
    with pytest.raises(UnsupportedError, match=r"(?s)custom_call\.my_kernel.*custom_call\.xla_python_cpu_callback"):
        graphlift.load(serialized(function("main", *steps)))


def test_an_option_that_no_row_reads_is_refused():
    step = f"stablehlo.custom_call @mhlo.erf(%0) {{mhlo.backend_config = {{fast = true}}}} : ({T}) -> {T}"
    with pytest.raises(UnsupportedError, match="fast=True"):
        graphlift.load(serialized(function("main", step)))


def test_quantised_types_are_refused():
    type = "tensor<2x!quant.uniform<i8:f32, 0.5>>"
    main = f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}"
    with pytest.raises(UnsupportedError, match="a quantised type"):
        graphlift.load(stablehlo.serialize_portable_artifact_str(main, "1.0.0"))


def test_recursion_is_refused():
    with pytest.raises(ModelError, match="calls itself"):
        graphlift.load(serialized(function("main", call("main"))))


@pytest.mark.parametrize(("calls", "depth", "limit"), [(1, 40, "NESTING"), (2, 30, "NODES")])
def test_calls_are_measured_before_they_are_expanded(calls, depth, limit):
    names = ["main", *(f"f{i}" for i in range(depth))]
    callers = [function(name, *(call(callee, i) for i in range(calls))) for name, callee in pairwise(names)]
    with pytest.raises(LimitError, match=limit):
        graphlift.load(serialized("".join(callers) + function(names[-1])))


def test_a_huge_repeated_constant_is_past_the_limit():
    type = "tensor<1000000000x1000000000xf32>"
    data = serialized(
        f"func.func @main() -> {type} {{ %y = stablehlo.constant dense<1.> : {type}\n return %y : {type} }}"
    )
    with pytest.raises(LimitError, match="TENSOR_BYTES"):
        graphlift.load(data)


def test_a_file_that_is_cut_short_or_too_new():
    data = serialized(function("main", f"stablehlo.negate %0 : {T}"))
    np.testing.assert_array_equal(graphlift.load(data).run({"arg0": np.float32([1, 2])})["result0"], [-1, -2])
    for size in range(4, len(data)):
        with pytest.raises(ModelError, match="damaged"):
            graphlift.load(data[:size])
    with pytest.raises(UnsupportedError, match=re.escape("version 7, and graphlift reads up to 6")):
        graphlift.load(data[:4] + bytes([7 << 1 | 1]) + data[5:])
