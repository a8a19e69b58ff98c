"""A lowered graph as the tables of a flatbuffer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphlift.errors import UnsupportedError
from graphlift.formats.exporting import FreshNames
from graphlift.formats.tflite import schema
from graphlift.formats.tflite.write.sharing import Step, endangering
from graphlift.formats.tflite.write.table import Grid, grids_of, is_empty, op_of, options_of
from graphlift.formats.tflite.write.versions import version_of
from graphlift.ir import Array, Graph, Node, Type, Value, coming_from, dtypes
from graphlift.ops.control.control_flow import COND, WHILE

Table = dict[str, Any]

_LARGEST_OLD_CODE = 127  # the first field for an op's code has one byte
_COMPARED_FIRST = 256  # bytes


class Model:
    """What the subgraphs of one file share."""

    def __init__(self) -> None:
        self.subgraphs: list[Table] = []
        self.buffers: list[Table] = [{}]  # the first is that of every tensor without data
        self._codes: dict[tuple[str, int], int] = {}
        self._similar: dict[tuple[int, bytes], list[int]] = {}

    def code(self, op: str, version: int) -> int:
        return self._codes.setdefault((op, version), len(self._codes))

    def operator_codes(self) -> list[Table]:
        numbers = schema.ENUMS["BuiltinOperator"]
        return [
            {
                "builtin_code": op,
                "deprecated_builtin_code": min(numbers.index(op), _LARGEST_OLD_CODE),
                "version": version,
            }
            for op, version in self._codes
        ]

    def buffer(self, array: Array) -> int:
        """Equal constants, such as tied embeddings, are stored once."""
        if not array.size:
            return 0
        data = _packed_strings(array) if array.dtype == dtypes.STRING else np.ascontiguousarray(array)
        data = data.reshape(-1).view(np.uint8)
        similar = self._similar.setdefault((data.size, data[-_COMPARED_FIRST:].tobytes()), [])
        for index in similar:
            if np.array_equal(self.buffers[index]["data"], data):
                return index
        similar.append(len(self.buffers))
        self.buffers.append({"data": data})
        return similar[-1]

    def add(self, graph: Graph, name: str, passed_on: int = 0) -> int:
        """Add a subgraph. Its last `passed_on` inputs are further outputs."""
        index = len(self.subgraphs)
        self.subgraphs.append({})
        self.subgraphs[index] = _Subgraph(self, graph, is_main=not index).table(name, passed_on)
        return index


def _packed_strings(array: Array) -> Array:
    """Their count, where each starts, where the last ends, and then the bytes."""
    items = array.ravel().tolist()
    offsets = np.cumsum([4 * (len(items) + 2), *map(len, items)])
    return np.frombuffer(np.array([len(items), *offsets], "<i4").tobytes() + b"".join(items), np.uint8)


class _Subgraph:
    def __init__(self, model: Model, graph: Graph, is_main: bool) -> None:
        self._model, self._graph, self._is_main = model, graph, is_main
        self._tensors: list[Table] = []
        self._operators: list[Table] = []
        self._steps: list[Step] = []
        # A value whose codes are read on several grids has a tensor for each. The first is its own.
        self._indices: dict[Value, dict[Grid | None, int]] = {}
        ranked = [*graph.inputs.items(), *graph.outputs.items(), *graph.names.items()] if is_main else []
        self._names = {value: name for name, value in reversed(ranked)}
        self._fresh = FreshNames(name for name, _ in ranked)

    def table(self, name: str, passed_on: int) -> Table:
        graph = self._graph
        first_read = {value: grid for node in reversed(graph.nodes) for value, grid in zip(node.inputs, grids_of(node))}
        inputs = [
            self._define(value, first_read.get(value) if self._is_main else None) for value in graph.inputs.values()
        ]
        for node in graph.nodes:
            with coming_from(node.origin):
                self._emit(node)
        outputs: list[int] = []
        for key, value in graph.outputs.items():
            outputs.append(self._output(key, value, taken=inputs + outputs))
        outputs += inputs[len(inputs) - passed_on :]
        for index in endangering(self._steps, outputs):
            self._shape_of(index)
        return {
            "name": name,
            "tensors": self._tensors,
            "operators": self._operators,
            "inputs": inputs,
            "outputs": outputs,
        }

    def _tensor(self, name: str, type: Type, grid: Grid | None = None, data: Array | None = None) -> int:
        if type.nest:
            raise UnsupportedError(f"TensorFlow Lite has only tensors, not {type}")
        signature = [dim if isinstance(dim, int) else -1 for dim in type.shape or ()]
        self._tensors.append(
            {
                "name": name,
                "type": schema.to_tensor_type(type.dtype),
                "shape": [abs(dim) for dim in signature],
                "shape_signature": signature if -1 in signature else None,
                "has_rank": type.shape is not None,
                "buffer": 0 if data is None else self._model.buffer(data),
                "quantization": grid
                and {"scale": grid.scales, "zero_point": grid.zeros, "quantized_dimension": grid.axis},
            }
        )
        return len(self._tensors) - 1

    def _define(self, value: Value, grid: Grid | None, wish: str = "const") -> int:
        name = self._names.pop(value) if value in self._names else self._fresh.fresh(wish)
        index = self._tensor(name, value.type, grid, value.static if value.is_constant else None)
        self._indices.setdefault(value, {})[grid] = index
        return index

    def _read(self, value: Value | None, grid: Grid | None) -> int:
        if value is None:
            return -1
        known = self._indices.get(value, {})
        if grid in known:
            return known[grid]
        if value.is_constant:
            return self._define(value, grid)
        own = next(iter(known.values()))
        return self._copy(own, value.type, self._define(value, grid, self._tensors[own]["name"]))

    def _copy(self, source: int, type: Type, target: int) -> int:
        """By RESHAPE, which takes every dtype and ignores the grids."""
        shape = self._read(Value.of(np.array(type.shape, np.int32)), None) if type.is_static else self._shape_of(source)
        self._operator("RESHAPE", [source, shape], [target], {})
        return target

    def _shape_of(self, source: int) -> int:
        rank = len(self._tensors[source]["shape"]) if self._tensors[source]["has_rank"] else None
        shape = self._tensor(self._fresh.fresh("shape"), Type(dtypes.INT32, (rank,)))
        self._operator("SHAPE", [source], [shape], {"out_type": "INT32"})
        return shape

    def _output(self, key: str, value: Value, taken: Sequence[int]) -> int:
        """Each output has a tensor of its own, which a branch or a loop's body must also write."""
        grid = next(iter(self._indices.get(value, [None]))) if self._is_main else None
        if is_empty(value) and value.is_constant:
            return self._tensor(key if self._is_main else self._fresh.fresh("empty"), value.type)
        index = self._read(value, grid)
        if self._is_main and self._tensors[index]["name"] == key:
            return index
        if not self._is_main and index not in taken and not value.is_constant:
            return index
        name = key if self._is_main else self._fresh.fresh("result")
        return self._copy(index, value.type, self._tensor(name, value.type, grid))

    def _emit(self, node: Node) -> None:
        grids, op = grids_of(node), op_of(node) or ("IF" if node.op is COND else "WHILE")
        inputs = [self._read(value, grid) for value, grid in zip(node.inputs, grids)]
        wish = f"{node.origin.name}/{op}" if node.origin else op
        outputs = [self._define(value, grid, wish) for value, grid in zip(node.outputs, grids[len(inputs) :])]
        if node.op is COND:
            then, otherwise = (self._model.add(node.attrs[side], f"{wish}/{side}") for side in ("then", "otherwise"))
            self._operator(op, inputs, outputs, {"then_subgraph_index": then, "else_subgraph_index": otherwise})
        elif node.op is WHILE:  # the values from outside are carried along
            outer = node.operands[len(outputs) :]
            outputs += [self._tensor(self._fresh.fresh(wish), value.type) for value in outer]
            condition = self._model.add(node.attrs["condition"], f"{wish}/condition")
            body = self._model.add(node.attrs["body"], f"{wish}/body", passed_on=len(outer))
            self._operator(op, inputs, outputs, {"cond_subgraph_index": condition, "body_subgraph_index": body})
        elif op in schema.ENUMS["BuiltinOperator"]:
            self._operator(op, inputs, outputs, options_of(node), version_of(node))
        else:
            raise UnsupportedError(f"TensorFlow Lite has no built-in op called {op}")

    def _operator(
        self, op: str, inputs: list[int], outputs: list[int], options: Mapping[str, Any], version: int = 1
    ) -> None:
        operator: Table = {"opcode_index": self._model.code(op, version), "inputs": inputs, "outputs": outputs}
        table = schema.OPTIONS.get(op)
        if unknown := options.keys() - (schema.fields(table) if table else ()):
            raise UnsupportedError(f"TensorFlow Lite's {op} has no option {min(unknown)!r}")
        if table and op not in ("RESHAPE", "CAST"):  # for these, the tensors say it all
            field = schema.options_field(table)
            operator |= {f"{field}_type": table, field: options}
        self._operators.append(operator)
        self._steps.append(Step(op, inputs, outputs))
