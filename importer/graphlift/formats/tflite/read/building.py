"""Building a subgraph's operators, through the mapping table."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats.tflite import schema
from graphlift.formats.tflite.import_table import CUSTOM, HYBRID, INTEGER, on_codes
from graphlift.formats.tflite.operands import Coded, Handle, Quantization, dequantized
from graphlift.formats.tflite.read.model import Model, Operator
from graphlift.formats.tflite.read.tensors import Tensor
from graphlift.formats.tflite.read.variables import Variables
from graphlift.formats.tflite.tables import tflite
from graphlift.ir import Value, coming_from
from graphlift.ir.tracing import as_value
from graphlift.mapping.table import Row, SourceNode
from graphlift.ops import helpers

FLEX = "Flex"  # a custom op with this prefix is one of TensorFlow's


def row_for(operator: Operator) -> Row | None:
    return tflite.find(operator.op, domain=CUSTOM if operator.is_custom else "")


def is_flex(operator: Operator) -> bool:
    return operator.is_custom and operator.op.startswith(FLEX)


def refusal(operator: Operator) -> str | None:
    """None if the operator can be imported; otherwise the reason, which is "" where there is simply no row."""
    if is_flex(operator):
        from graphlift.formats.tflite.read import flex

        return flex.refusal(operator)
    if (row := row_for(operator)) is None:
        return ""
    if "run" in row.keywords or not _has_codes(operator) or _is_hybrid(operator):
        return None
    return None if not operator.is_custom and tflite.find(operator.op, domain=INTEGER) else "not on quantised tensors"


def _has_codes(operator: Operator) -> bool:
    return any(tensor.is_coded for tensor in (*operator.operands, *operator.outputs))


def _is_hybrid(operator: Operator) -> bool:
    return all("FLOAT" in tensor.table["type"] for tensor in operator.outputs)


class Builder:
    """One import: it builds in the current scope, and is what rows know as `run`."""

    def __init__(self, model: Model, names: Variables, variables: Mapping[str, Value]) -> None:
        self._model, self._names = model, names
        self._constants: dict[Tensor, Value] = {}
        self.variables = dict(variables)

    def variable(self, container: str | None, shared_name: str | None) -> Handle:
        return Handle(self._names.of_resource(container, shared_name))

    def call(self, subgraph: int, arguments: Sequence[Any]) -> list[Any]:
        called = self._model.subgraphs[subgraph]
        if len(arguments) != len(called.inputs):
            raise ModelError(f"its subgraph takes {len(called.inputs)} inputs, but is given {len(arguments)}")
        self.build(called.operators, values := dict(zip(called.inputs, arguments)))
        return [self.read(tensor, values) for tensor in called.outputs]

    def build(self, operators: Iterable[Operator], values: dict[Tensor, Any]) -> None:
        """Add the operators' results to `values`. Those that are there already stay, which cuts the graph."""
        for operator in operators:
            with coming_from(operator.origin):
                results = self._apply(operator, [tensor and self.read(tensor, values) for tensor in operator.inputs])
                for tensor, result in zip(_written_by(operator), results):
                    if isinstance(result, Value) and tensor.is_plain and result.dtype != tensor.dtype:
                        raise UnsupportedError(f"{tensor.name!r} is declared {tensor.type}, but would be {result.type}")
                    if tensor.is_variable:
                        self.variables[self._names.of_tensor[tensor]] = result
                    else:
                        values.setdefault(tensor, result)

    def read(self, tensor: Tensor, values: Mapping[Tensor, Any]) -> Any:
        if tensor in values:
            return values[tensor]
        if tensor.is_variable:
            return self.variables[self._names.of_tensor[tensor]]
        if tensor not in self._constants:
            self._constants[tensor] = Value.of(tensor.array())
        return self._constants[tensor]

    def _apply(self, operator: Operator, inputs: list[Any]) -> list[Any]:
        if is_flex(operator):
            from graphlift.formats.tflite.read import flex

            return flex.apply(operator, self._custom_options(operator), inputs)
        row = row_for(operator)
        assert row, "the source has refused any operator without one"
        if "run" in row.keywords or not _has_codes(operator):
            return self._by_row(row, operator, inputs)
        coded = [Coded(x, t.quantization) if t and t.quantization else x for t, x in zip(operator.inputs, inputs)]
        integer = None if operator.is_custom else tflite.find(operator.op, domain=INTEGER)
        if integer and integer.function is on_codes:
            exact = self._by_row(row, operator, inputs)
            return self._with_pairs(exact, row, operator, coded) if _keeps_quantization(operator) else exact
        special = tflite.find(operator.op, domain=HYBRID) if _is_hybrid(operator) else integer
        if special is None or operator.is_custom:
            return self._by_row(row, operator, dequantized(*coded))
        for tensor in () if _is_hybrid(operator) else operator.operands:
            if tensor.dtype.kind in "iu" and tensor.dtype.itemsize <= 2:
                _quantization_of(tensor)
        return self._with_pairs(self._by_row(special, operator, coded), row, operator, coded)

    def _with_pairs(self, exact: list[Value], row: Row, operator: Operator, coded: list[Any]) -> list[Value]:
        """Each result, with what it means: the op's plain row, between `dequantize` and `quantize`."""
        if exact[0].node and exact[0].node.op is helpers.bit_exact and exact[0].node.origin == operator.origin:
            return exact  # its kernel strays from the plain row, so its own row has said what it means
        floats = self._by_row(row, operator, dequantized(*coded))
        return [
            helpers.bit_exact(codes, tensor.quantization.quantize(y) if tensor.quantization else y)
            for tensor, codes, y in zip(_written_by(operator), exact, floats)
        ]

    def _by_row(self, row: Row, operator: Operator, inputs: Sequence[Any]) -> list[Any]:
        given = list(inputs)
        while given and given[-1] is None:
            given.pop()
        options, context = operator.options, self._context(row, operator)
        if operator.is_custom and "custom_options" not in row.keywords:
            options = _flexible_options(self._custom_options(operator))
        elif not operator.is_custom and operator.op in schema.OPTIONS:
            context |= schema.defaults(schema.OPTIONS[operator.op])
        options = {name: tuple(x.tolist()) if isinstance(x, np.ndarray) else x for name, x in options.items()}
        if "options" in row.keywords:
            options, context = {}, context | {"options": options}
        returned = row.apply(SourceNode(*operator.origin, len(operator.outputs)), given, options, context)
        results = [returned] if isinstance(returned, Value | Handle) else list(returned or ())
        if len(results) < len(operator.outputs):
            raise ModelError(f"it has {len(operator.outputs)} outputs, but gives {len(results)}")
        return [x if isinstance(x, Handle) else as_value(x) for x in results]

    def _context(self, row: Row, operator: Operator) -> dict[str, Any]:
        """What the row asks for beside the options."""
        offers = {
            "run": lambda: self,
            "result_dtype": lambda: operator.outputs[0].dtype,
            "result_dtypes": lambda: [tensor.dtype for tensor in operator.outputs],
            "result": lambda: _quantization_of(operator.outputs[0]),
            "intermediates": lambda: [tensor.quantization for tensor in operator.intermediates],
            "custom_options": lambda: self._custom_options(operator),
        }
        return {name: offer() for name, offer in offers.items() if name in row.keywords}  # type: ignore[no-untyped-call]

    def _custom_options(self, operator: Operator) -> bytes:
        offset, size = (operator.table[f"large_custom_options_{field}"] for field in ("offset", "size"))
        data = self._model.storage.behind(offset, size) if offset > 1 else operator.table["custom_options"]
        return b"" if data is None else bytes(data)


def _quantization_of(tensor: Tensor) -> Quantization:
    if tensor.quantization:
        return tensor.quantization
    raise ModelError(f"it is quantised, but its tensor {tensor.name!r} has no scale")


def _written_by(operator: Operator) -> list[Tensor]:
    return [*operator.outputs, *(tensor for tensor in operator.operands if tensor.is_variable)]


def _keeps_quantization(operator: Operator) -> bool:
    """Whether the codes mean the same in all of an operator's data, so that moving them is moving their values."""
    if not operator.outputs or (result := operator.outputs[0].quantization) is None:
        return False
    data = [t for t in (*operator.operands, *operator.outputs) if t.quantization or t.dtype == result.dtype]
    is_fed_codes = any(tensor.quantization for tensor in operator.operands)
    return is_fed_codes and all(result.matches(tensor.quantization) for tensor in data)


def _flexible_options(data: bytes) -> dict[str, Any]:
    """A custom op's options, from a FlexBuffers map of numbers, strings and vectors of those."""
    from flatbuffers import flexbuffers

    def plain(entry: Any, may_nest: bool) -> Any:
        if entry.IsVector or entry.IsMap:
            if entry.IsMap or not may_nest or len(entry.AsVector) > len(data):
                raise UnsupportedError("options that are nested are not supported")
            return tuple(plain(inner, False) for inner in entry.AsVector)
        return entry.Value

    try:
        root = flexbuffers.GetRoot(data).AsMap if data else None
        return {} if root is None else {key.AsKey: plain(root[key.AsKey], True) for key in root.Keys}
    except (struct.error, AssertionError, ValueError, TypeError, LookupError, NotImplementedError):
        raise ModelError("its options are damaged, or are no FlexBuffers map") from None
