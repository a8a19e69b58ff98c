"""Inputs and outputs as the integer codes that the kernels next to them take and give."""

from __future__ import annotations

import warnings

from graphlift.errors import InputError
from graphlift.formats.tflite.write.integers import FIXED_GRIDS, in_bytes, quantized, recoded, target_grids
from graphlift.formats.tflite.write.table import op_of
from graphlift.formats.tflite.write.weights import codes_of, dequantized
from graphlift.ir import DType, Graph, Scope, Value
from graphlift.ir.dtypes import FLOAT32
from graphlift.passes.rewriting import translate


def with_integer_inputs(graph: Graph, dtype: DType) -> Graph:
    """Each input that is only ever seen quantised, as its codes. `graph` is lowered, and has no integer kernels yet.

    A final softmax, sigmoid or tanh, which quantisers tend to leave alone, gets the grid that its kernel has.
    """
    grids = {value: in_bytes(grid, dtype) for value, grid in target_grids(graph).items()}
    with Scope() as scope:
        inputs = {
            name: scope.parameter(x.type.with_dtype(grids[x].dtype) if x in grids else x)
            for name, x in graph.inputs.items()
        }
        fed = {
            x: dequantized(inputs[name], grids[x]) if x in grids else inputs[name] for name, x in graph.inputs.items()
        }
        new = translate(graph.nodes, fed)
        outputs = {name: _on_its_own_grid(new.get(y, y)) for name, y in graph.outputs.items()}
    names = {name: new.get(old, old) for name, old in graph.names.items() if name not in inputs | outputs}
    return Graph(inputs, outputs, scope.effects, names)


def _on_its_own_grid(y: Value) -> Value:
    grid = FIXED_GRIDS.get(op_of(y.node))
    found = codes_of(y.node.operands[0]) if grid and y.node else None
    return dequantized(quantized(y, None, grid), grid) if grid and found and found[1].dtype.itemsize == 1 else y


def with_integer_outputs(graph: Graph, dtype: DType) -> Graph:
    """Each output that is made from codes, as those codes. Warns of the inputs and outputs that stay floats."""
    with Scope() as scope:
        inputs = {name: scope.parameter(x) for name, x in graph.inputs.items()}
        new = translate(graph.nodes, dict(zip(graph.inputs.values(), inputs.values())))
        outputs = {name: _codes(new.get(y, y), dtype) for name, y in graph.outputs.items()}
    floats = [name for name, value in (*inputs.items(), *outputs.items()) if value.dtype == FLOAT32]
    if len(floats) == len(inputs) + len(outputs):
        raise InputError("integer inputs and outputs were asked for, but the model quantises none of them")
    if floats:
        warnings.warn(f"the model does not quantise {', '.join(map(repr, floats))}: left as float32", stacklevel=2)
    names = {name: new.get(old, old) for name, old in graph.names.items() if name not in outputs}
    return Graph(inputs, outputs, scope.effects, names)


def _codes(y: Value, dtype: DType) -> Value:
    found = codes_of(y)
    return recoded(*found, in_bytes(found[1], dtype)) if found and found[1].is_per_tensor else y
