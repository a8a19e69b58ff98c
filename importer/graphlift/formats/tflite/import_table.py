"""The table from TensorFlow Lite, which has a row for each kind of kernel that an op has."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphlift.mapping.table import Function, ImportTable, Row

# The domains. A built-in op's plain row, for floats and for integers that are not quantised, has none.
CUSTOM = "custom"
INTEGER = "integer"
HYBRID = "hybrid"


def on_codes() -> None:
    """Stands for an integer kernel that is the plain row, applied to the codes."""


class TfliteTable(ImportTable):
    """A row takes an op's options by their names in the schema. Beside `node`, it may ask for these keywords:

    - `result_dtype`, as declared for the first output, or `result_dtypes`, for all;
    - `run`, an `operands.Run`, for subgraphs and variables;
    - `custom_options`, as bytes, for a custom op whose options are no FlexBuffers map;
    - in an integer row, `result`, the first output's `Quantization`, and `intermediates`, those of the op's own;
    - `options`: all of them at once, to hand on to another row, which checks them.

    An op that updates variable tensors in place returns their new values after its outputs.
    """

    def custom(self, *names: str, hints: Sequence[str] = ()) -> Callable[[Function], Function]:
        return self.op(*names, domain=CUSTOM, hints=hints)

    def integer(self, *names: str, hints: Sequence[str] = ()) -> Callable[[Function], Function]:
        """Declare the arithmetic of LiteRT's reference kernel. The row gets each quantised input as `Coded`."""
        return self.op(*names, domain=INTEGER, hints=hints)

    def hybrid(self, *names: str, hints: Sequence[str] = ()) -> Callable[[Function], Function]:
        """Declare a kernel that quantises its float input as it runs. The row gets the weights as `Coded`."""
        return self.op(*names, domain=HYBRID, hints=hints)

    def on_codes(self, names: str) -> None:
        """Declare ops that only move or compare codes, whatever these stand for."""
        for name in names.split():
            self.add(Row(name, on_codes, INTEGER))
