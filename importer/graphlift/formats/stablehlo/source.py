"""A file that holds only a module, such as `jax.export`'s `mlir_module_serialized`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from graphlift.errors import GraphliftError, InputError, nearest
from graphlift.formats.files import map_file
from graphlift.formats.source import Contents, Description, Interface, Source
from graphlift.formats.stablehlo.bytecode import Module, parse
from graphlift.formats.stablehlo.cursor import damaged
from graphlift.formats.stablehlo.importing import call_main, tensor_type
from graphlift.formats.stablehlo.program import body_of, op_name, walk, without_rows
from graphlift.ir import Value


def read(source: Path | bytes) -> Source:
    return StableHloSource(map_file(source), source) if isinstance(source, Path) else StableHloSource(bytes(source))


class StableHloSource(Source):
    """Its inputs are `arg0`, `arg1`, … and its outputs `result0`, `result1`, …. No other tensor has a name."""

    format = "stablehlo"

    def __init__(self, data: bytes | memoryview, path: Path | None = None) -> None:
        self.path, self._data, self._module = path, data, parse(data)
        if not (main := body_of(self._module, "main")).operations:
            raise damaged("its main function is empty")
        self._inputs = {f"arg{i}": tensor_type(slot) for i, slot in enumerate(main.parameters)}
        self._outputs = {f"result{i}": tensor_type(slot) for i, slot in enumerate(main.operations[-1].operands)}

    def canonical(self, name: str) -> str:
        if name not in self._inputs and name not in self._outputs:
            raise InputError(f"there is no tensor called {name!r}{nearest(name, [*self._inputs, *self._outputs])}")
        return name

    def select(self, inputs: Sequence[str] | None, outputs: Sequence[str] | None) -> Interface:
        names = dict.fromkeys([*map(self.canonical, inputs or ()), *self._inputs])
        if inner := names.keys() - self._inputs.keys():
            raise InputError(f"{min(inner)!r} cannot be an input: a StableHLO module is not cut inside")
        types = self._inputs | self._outputs
        wanted = {name: types[self.canonical(name)] for name in outputs or self._outputs}
        return Interface({name: types[name] for name in names}, {**wanted})

    def emit(self, inputs: Mapping[str, Value], outputs: Sequence[str]) -> dict[str, Value]:
        results = call_main(self._module, [inputs[name] for name in self._inputs])
        return {**inputs, **dict(zip(self._outputs, results))}

    def describe(self) -> Description:
        return describe(self._module)

    def contents(self) -> Contents:
        return Contents({"model.mlirbc": self._data})


def describe(module: Module) -> Description:
    operations = list(walk(module))
    constants = [operation.attributes.get("value") for operation in operations if operation.name == "constant"]
    weights = [array for array in constants if isinstance(array, np.ndarray) and any(array.strides)]
    return Description(
        {"StableHLO": module.producer.removeprefix("StableHLO_v")},
        dict(Counter(map(op_name, operations))),
        {origin.op: origin.name for origin in reversed(without_rows(module))},
        sum(array.size for array in weights),
        sum(array.nbytes for array in weights),
    )


def with_modules(outer: Description, modules: Iterable[bytes]) -> Description:
    """The description of a file, with what the modules in its nodes hold. A damaged one is reported by the import."""
    for data in modules:
        with suppress(GraphliftError):
            inner = describe(parse(data))
            outer = replace(
                outer,
                facts=outer.facts | inner.facts,
                ops=dict(Counter(outer.ops) + Counter(inner.ops)),
                unsupported=outer.unsupported | inner.unsupported,
                weights=outer.weights + inner.weights,
                weight_bytes=outer.weight_bytes + inner.weight_bytes,
            )
    return outer
