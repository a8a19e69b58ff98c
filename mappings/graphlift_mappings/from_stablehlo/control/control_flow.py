"""Calls, branches and loops, and the ops that only pass values on."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from graphlift import ops
from graphlift.formats.stablehlo.entries import TOKEN
from graphlift.formats.stablehlo.tables import CUSTOM_CALL
from graphlift.ir import Value
from graphlift.mapping import stablehlo
from graphlift.ops.helpers import COND, WHILE, Values, check
from graphlift_mappings.from_stablehlo.control.scans import as_scan
from graphlift_mappings.from_stablehlo.regions import Function

stablehlo.op("call")(lambda *inputs, callee: callee(*inputs))


@stablehlo.op("composite", hints=["name", "version", "composite_attributes"])
def composite(*inputs: Value, decomposition: Function) -> Sequence[Value]:
    """One that has no row of its own in the domain "composite" is what its decomposition computes."""
    return decomposition(*inputs)


@stablehlo.op("while", to=WHILE)
def while_loop(*state: Value, regions: Sequence[Function]) -> Sequence[Value]:
    condition, body = regions
    return as_scan(ops.while_loop(condition, body, state))


@stablehlo.op("if", to=COND)
def if_else(condition: Value, *, regions: Sequence[Function]) -> Values:
    then, otherwise = regions
    return ops.cond(condition, then, otherwise)


@stablehlo.op("case")
def case(index: Value, *, regions: Sequence[Function]) -> Sequence[Value]:
    """An index that is out of range takes the last branch."""
    check(regions, "expected at least one branch")
    if index.node and index.node.op is ops.cast and index.node.operands[0].dtype == bool and len(regions) == 2:
        return ops.cond(index.node.operands[0], regions[1], regions[0])  # as JAX spells `lax.cond`
    index = ops.where(index < 0, len(regions), index)

    def among(first: int, stop: int) -> Sequence[Value]:
        if (middle := (first + stop) // 2) == first:
            return regions[first]()
        return ops.cond(index < middle, lambda: among(first, middle), lambda: among(middle, stop))

    return among(0, len(regions))


@stablehlo.op("shape_assertion", domain=CUSTOM_CALL)
def shape_assertion(holds: Value, *_sizes: Value, error_message: str, require: Callable[[Value, str], None]) -> Values:
    """The message has places for the sizes, which are not known yet."""
    message = error_message.partition(" Obtained dimension variables")[0].partition(" Please see")[0]
    require(holds, re.sub(r"\{\d+\}", "?", re.sub(r" \(= \{\d+\}\)", "", message)))
    return ()


@stablehlo.op("tf.call_tf_function", domain=CUSTOM_CALL, hints=["called_func", "has_token_input_output"])
def call_tensorflow(*inputs: Value, called_index: int, function_list: Sequence[Function] = ()) -> list[Value]:
    """`jax2tf.call_tf`: one of the SavedModel's own functions, which is imported like any other."""
    check(0 <= called_index < len(function_list), f"there is no TensorFlow function number {called_index} to call")
    tokens = [x for x in inputs[:1] if x.type == TOKEN]
    return [*tokens, *function_list[called_index](*inputs[len(tokens) :])]


@stablehlo.op("create_token", "after_all")
def token(*_earlier: Value) -> Value:
    return ops.constant([], bool)


stablehlo.op("tuple")(lambda *parts: [list(parts)])
stablehlo.op("get_tuple_element")(lambda parts, *, index: [parts[index]])


# These say how to compile a program, or how to spread it over devices.
@stablehlo.op("optimization_barrier")
@stablehlo.op("unrealized_conversion_cast", domain="builtin")
@stablehlo.op("sharding_constraint", "reshard", domain="sdy", hints=["sharding"])
@stablehlo.op(
    "Sharding",
    "LayoutConstraint",
    "annotate_device_placement",
    "xla.sdy.FuncResultSharding",
    domain=CUSTOM_CALL,
    hints=["backend_config"],
)
def unchanged(*inputs: Any) -> Sequence[Any]:
    return inputs
