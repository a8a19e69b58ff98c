"""The node that holds a whole StableHLO module."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphlift import ops
from graphlift.formats.stablehlo.bytecode import parse
from graphlift.formats.stablehlo.entries import TOKEN
from graphlift.formats.stablehlo.importing import call_main, tensor_type
from graphlift.formats.stablehlo.program import body_of
from graphlift.ir import Value
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import check


@tensorflow.op(
    "XlaCallModule", hints=["Sout", "disabled_checks", "has_token_input_output", "use_shardy_partitioner", "version"]
)
def call_module(
    inputs: list[Value],
    *,
    module: bytes,
    platforms: Sequence[str],
    dim_args_spec: Sequence[str],
    function_list: Sequence[Callable[..., Sequence[Value]]],
    node: SourceNode,
) -> list[Value]:
    """Ahead of the inputs, the module may take which platform it runs on, some of their sizes, and tokens."""
    parsed = parse(module)
    numbers = [ops.constant(platforms.index("CPU") if "CPU" in platforms else 0)] if len(platforms) > 1 else []
    for spec in dim_args_spec:
        position, axis = map(int, spec.split("."))
        numbers.append(ops.shape(inputs[position])[axis])
    types = list(map(tensor_type, body_of(parsed, "main").parameters))
    tokens = [ops.constant([], bool) for type in types[len(numbers) : len(types) - len(inputs)] if type == TOKEN]
    leading = [number.astype(type.dtype) for number, type in zip(numbers, types)]
    results = call_main(parsed, [*leading, *tokens, *inputs], function_list=function_list)[len(tokens) :]
    check(len(results) == node.outputs, f"it declares {node.outputs} outputs, but its module gives {len(results)}")
    return results
