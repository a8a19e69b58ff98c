"""The class of the `to_tflite` table, and what its rows and the writer say about nodes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Array, DType, Node, Value, dtypes
from graphlift.mapping.export import FOREIGN, ExportTable


class Grid(NamedTuple):
    """What a quantised tensor's codes mean: `(code - zero) * scale`, with one pair or one for each slice along `axis`.

    A node that reads or writes such tensors has the attribute `grids`: an entry for each input and then each output.
    """

    dtype: DType
    scales: tuple[float, ...]
    zeros: tuple[int, ...]
    axis: int = 0

    @property
    def is_per_tensor(self) -> bool:
        return len(self.scales) == 1

    def real(self, codes: Array) -> Array:
        """The numbers that `codes` stand for."""
        shape = () if self.is_per_tensor else (-1,) + (1,) * (codes.ndim - 1 - self.axis)
        return np.asarray((codes - np.reshape(self.zeros, shape)) * np.reshape(self.scales, shape))


class LiteExportTable(ExportTable):
    """A node's attributes are the fields of its op's options, as the schema names them."""

    widest_float = dtypes.FLOAT32

    def _apply(self, node: Node) -> Any:
        """Many kernels fail on an empty tensor or leave their result unset, so known ones become constants."""
        if not node.has_effect and all(map(is_empty, node.outputs)):
            return [_nothing(value) for value in node.outputs]
        if any(is_empty(value) and value.static is None for value in node.operands):
            inputs = [_nothing(value) if value is not None and is_empty(value) else value for value in node.inputs]
            return node.op(*inputs, **node.attrs)
        if _computes_in_float64(node):
            raise UnsupportedError("LiteRT has no arithmetic in float64")
        return super()._apply(node)


def _computes_in_float64(node: Node) -> bool:
    data = (value for position, value in enumerate(node.inputs) if value is not None and node.op.is_data(position))
    only_passes_on = node.op.traits.moves or node.op in (ops.cast, ops.bitcast, ops.guard, ops.stop_gradient)
    return not only_passes_on and any(value.dtype == dtypes.FLOAT64 for value in data)


def is_empty(value: Value) -> bool:
    return value.type.is_static and value.type.size == 0


def _nothing(like: Value) -> Value:
    return Value.of(np.empty([like.length(axis) for axis in range(like.rank)], like.dtype))


def op_of(node: Node | None) -> str:
    """The built-in op of a lowered node; '' for a branch, a loop or no node."""
    return str(node.attrs["op"]) if node and node.op is FOREIGN else ""


def options_of(node: Node) -> dict[str, Any]:
    return {name: attr for name, attr in node.attrs["attrs"].items() if name != "grids"}


def grids_of(node: Node) -> tuple[Grid | None, ...]:
    plain = (None,) * (len(node.inputs) + len(node.outputs))
    return tuple(node.attrs["attrs"].get("grids", plain)) if node.op is FOREIGN else plain
