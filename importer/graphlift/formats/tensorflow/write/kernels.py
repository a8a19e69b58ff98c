"""How a node being written binds its op's attributes, and whether stock TensorFlow runs it on a CPU.

`scripts/generate_tensorflow_kernels.py` writes the data file: for each op, the dtypes of each of its kernels.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from graphlift.errors import UnsupportedError
from graphlift.formats.casting import Kernels
from graphlift.formats.tensorflow.op_defs import RESOURCE, VARIANT, ArgDef, OpDef, op_def
from graphlift.formats.tensorflow.tensors import DTYPE_NAMES
from graphlift.ir import DType, Node, Type, Value, dtypes
from graphlift.mapping import to_tensorflow

DATA = Path(__file__).with_name("kernels.tsv")

_NUMBERS = {name: number for number, name in reversed(DTYPE_NAMES.items())}


def data_type(type: Type | DType | int) -> int:
    """TensorFlow's number for a type, or 0. A container is a variant, unless it is nested as a "resource"."""
    if isinstance(type, Type) and type.nest:
        return RESOURCE if type.nest[0] == "resource" else VARIANT
    if isinstance(type, Type):
        return data_type(type.dtype)
    return type if isinstance(type, int) else _NUMBERS.get(dtypes.name(type), 0)


def definition_of(node: Node) -> OpDef:
    if (definition := op_def(node.attrs["op"])) is None:
        raise UnsupportedError(f"TensorFlow has no op called {node.attrs['op']}")
    return definition


def spread(args: Sequence[ArgDef], count: int, attrs: Mapping[str, Any]) -> list[ArgDef]:
    """The argument that each of `count` tensors belongs to. Lists whose length `attrs` lacks share what is left."""

    def length(arg: ArgDef) -> int | None:
        if arg.type_list_attr:
            return len(attrs[arg.type_list_attr]) if arg.type_list_attr in attrs else None
        return attrs.get(arg.number_attr) if arg.number_attr else 1

    lengths = [length(arg) for arg in args]
    share = (count - sum(filter(None, lengths))) // (lengths.count(None) or 1)
    return [arg for arg, known in zip(args, lengths) for _ in range(share if known is None else known)]


def bound_attributes(node: Node, types: Sequence[Type | None]) -> dict[str, Any]:
    """The node's attributes, with those that follow from the `types` of its inputs and outputs."""
    definition, attrs = definition_of(node), dict(node.attrs["attrs"])
    for args, side in (definition.inputs, types[: len(node.inputs)]), (definition.outputs, types[len(node.inputs) :]):
        owners = spread(args, len(side), attrs)
        for arg in args:
            own = [type for owner, type in zip(owners, side) if owner is arg]
            implied = {arg.number_attr: len(own), arg.type_list_attr: own, **({arg.type_attr: own[0]} if own else {})}
            attrs = implied | attrs
    attrs.pop("", None)
    return attrs


@cache
def _lines() -> dict[str, str]:
    return dict(line.split("\t") for line in DATA.read_text("utf-8").splitlines())


@cache
def _kernels(op: str) -> Any:
    return json.loads(_lines().get(op, "[]"))


class TensorFlowKernels(Kernels):
    table, engine = to_tensorflow, "TensorFlow"
    type_bound = """Cast Bitcast AsString StringToNumber DecodeRaw LeftShift RandomUniform RandomUniformInt
        RandomStandardNormal TruncatedNormal StatelessRandomUniformV2 StatelessRandomUniformIntV2
        StatelessRandomNormalV2 UnsortedSegmentMax UnsortedSegmentMin PopulationCount"""
    picking = "Relu Relu6 Maximum Minimum ArgMax ArgMin Max Min MaxPool MaxPool3D TopKV2 Sign Abs Less LessEqual"
    sign_blind = "AddV2 Sub Mul Neg MatMul BatchMatMulV2 Sum Prod Cumsum Cumprod Equal SelectV2 PadV2 Tile"

    def variables(self, node: Node) -> list[str]:
        definition, attrs = definition_of(node), node.attrs["attrs"]
        inputs = spread(definition.inputs, len(node.inputs), attrs)
        outputs = spread(definition.outputs, len(node.outputs), attrs)
        return [arg.type_attr or arg.name for arg in inputs + outputs[: len(node.outputs)]]

    def runs(self, node: Node, types: Sequence[Type | None]) -> bool:
        definition, attrs, given = definition_of(node), bound_attributes(node, types), node.attrs["attrs"]
        inputs = spread(definition.inputs, len(node.inputs), attrs)
        for arg, type in zip(inputs + spread(definition.outputs, len(node.outputs), attrs), types):
            if type is None or not data_type(type):
                return False
            is_free = arg.type_list_attr or arg.type_attr in given
            if not is_free and data_type(type) != (arg.type or data_type(attrs[arg.type_attr])):
                return False
        return len(inputs) == len(node.inputs) and any(
            all(data_type(attrs[name]) in allowed for name, allowed in kernel.items() if name in attrs)
            for kernel in _kernels(node.attrs["op"])
        )

    def cast(self, value: Value, dtype: DType) -> Value:
        return to_tensorflow.node("Cast", value, like=value.type.with_dtype(dtype))
