"""An opened Keras model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphlift.errors import GraphliftError, InputError, ModelError, NotStaticError, UnsupportedError, one_line
from graphlift.formats.keras.calls import Masked, compute_dtype
from graphlift.formats.keras.config import Reference, map_nest
from graphlift.formats.keras.containers import SavedModel, open_model, reading, release_numbers
from graphlift.formats.keras.importing import Importer
from graphlift.formats.keras.layers import INPUT, Call, Layer, Network, input_shape
from graphlift.formats.keras.names import Names
from graphlift.formats.keras.steps import Step, Tensor, running_order, steps_of
from graphlift.formats.keras.tables import LAMBDA
from graphlift.formats.source import Contents, Description, Interface, Source, next_name
from graphlift.ir import Array, Scope, Type, Value, coming_from, dtypes
from graphlift.ir.graph import MAX_RANK

if TYPE_CHECKING:
    from graphlift.formats.keras.borrowing import Borrower

# A Keras model has one signature and one set of tags: those that it would be exported with.
_SIGNATURES, _TAGS = (None, "serve", "serving_default"), ["serve"]


def read(source: Any, signature: str | None = None, tags: Sequence[str] | None = None) -> KerasSource:
    if signature not in _SIGNATURES or list(tags or _TAGS) != _TAGS:
        raise InputError("a Keras model has no signatures or tags to choose from")
    path = source if isinstance(source, Path) else None
    return KerasSource(open_model(path or bytes(source)), path)


class KerasSource(Source):
    format = "keras"

    def __init__(self, saved: SavedModel, path: Path | None) -> None:
        self.saved, self.path, self.version = saved, path, saved.version
        with reading():
            self.model = saved.model if saved.model.network else _around(saved.model)
            self.steps = steps_of(self.model)
            self.names = Names(self.model, self.steps, self.version)
        if not self.steps.outputs:
            raise ModelError("the model has no outputs")

    @cached_property
    def _borrower(self) -> Borrower:
        from graphlift.formats.keras.borrowing import Borrower

        return Borrower(self.saved)

    def canonical(self, name: str) -> str:
        return self.names.canonical(name)

    def former_names(self) -> dict[str, str]:
        return self.names.aliases

    def tensors(self, names: Sequence[str]) -> list[Tensor]:
        """Those of `names` that are not weights."""
        return [self.names.tensors[name] for name in map(self.canonical, names) if name not in self.names.weights]

    def select(self, inputs: Sequence[str] | None, outputs: Sequence[str] | None) -> Interface:
        wanted = outputs or self.names.outputs
        needed = self._unfed(self.tensors(inputs or ()), self.tensors(wanted))
        if inputs is None and not outputs:
            needed = self.steps.inputs
        names = [*(inputs or ()), *map(self.names.of, needed)]
        return Interface({name: self._input_type(self.canonical(name)) for name in names}, dict.fromkeys(wanted))

    def _unfed(self, fed: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Tensor]:
        reached = set(running_order(outputs, set(fed)))
        return [tensor for tensor in self.steps.inputs if tensor.step in reached]

    def _input_type(self, name: str) -> Type:
        """What the file declares or, where the model is cut inside, what would have been computed there."""
        if name in self.names.weights:
            return Value.of(self.names.weights[name]).type
        tensor = self.names.tensors[name]
        if tensor.step.is_input:
            with coming_from(tensor.step.origin):
                return _declared_type(tensor.step.layer)
        try:
            with Scope() as scope:
                unfed = map(self.names.of, self._unfed((), [tensor]))
                return self.emit({x: scope.parameter(self._input_type(x)) for x in unfed}, [name])[name].type
        except UnsupportedError:  # what lies before a cut need not be importable
            with coming_from(tensor.step.origin):
                return _type_after(tensor, self.steps.steps)

    def _import(self, inputs: Mapping[str, Value], outputs: Sequence[str]) -> tuple[Importer, dict[Tensor, Masked]]:
        importer = Importer(release_numbers(self.saved.release), inputs, lambda *call: self._borrower.apply(*call))
        tensors = {self.names.tensors[name]: Masked(x) for name, x in inputs.items() if name in self.names.tensors}
        wanted, cut = self.tensors(outputs), set(tensors)
        try:
            importer.run(wanted, tensors)
        except GraphliftError:
            if missing := list(self._unsupported(running_order(wanted, cut))):
                raise _refusal(missing) from None
            raise
        return importer, tensors

    def emit(self, inputs: Mapping[str, Value], outputs: Sequence[str]) -> dict[str, Value]:
        importer, tensors = self._import(inputs, outputs)
        for name in self.names.weights.keys() & outputs:
            importer.weight(name, self.names.weights[name])
        named = {self.names.of(tensor): x.value for tensor, x in tensors.items()}
        states = {next_name(name): x for name, x in importer.states.items() if name in inputs}
        return {**named, **importer.weights, **states, **inputs}

    def state(self, inputs: Mapping[str, Type], outputs: Sequence[str]) -> dict[str, Array]:
        if not any(layer.config.get("stateful") for layer in self.model.walk()):
            return {}
        with Scope() as scope:
            importer, _ = self._import({name: scope.parameter(type) for name, type in inputs.items()}, outputs)
        if not all(type.is_static for type in importer.first_states.values()):
            raise NotStaticError("the batch size of a stateful layer must be known")
        shapes: dict[str, Any] = {name: type.shape for name, type in importer.first_states.items()}
        return {name: dtypes.zeros(shapes[name], type.dtype) for name, type in importer.first_states.items()}

    def _unsupported(self, steps: Sequence[Step]) -> Iterator[Layer]:
        layers = (inner for step in steps if not step.layer.network for inner in step.layer.walk())
        for layer in dict.fromkeys(layers):
            if not (layer.network or layer.kind == INPUT or layer.row() or self._borrower.lends(layer)):
                yield layer

    def describe(self) -> Description:
        arrays = {id(array): array for array in self.names.weights.values()}.values()
        missing = list(self._unsupported(running_order(self.steps.outputs)))
        return Description(
            {"container": self.saved.container, "Keras": self.saved.release, "model": self.saved.model.kind},
            dict(Counter(layer.op for layer in self.model.walk() if not layer.network)),
            {layer.op: layer.name for layer in reversed(missing)},
            sum(array.size for array in arrays),
            sum(array.nbytes for array in arrays),
        )

    def contents(self) -> Contents:
        with self.in_use():
            return Contents(self.saved.files())


def _around(layer: Layer) -> Layer:
    """A model of one layer, for a model of a custom class. Its inputs are named as in Keras's exports."""
    children: dict[str, Layer] = {}

    def is_shape(item: Any) -> bool:
        return isinstance(item, list) and not any(isinstance(size, list | dict) for size in item)

    def add_input(shape: Any) -> Reference:
        name = f"args_0_{len(children)}" if children else "args_0"
        children[name] = Layer(name, INPUT, {"batch_shape": shape and [None, *shape[1:]]})
        return Reference(name, 0, 0)

    inputs = map_nest(add_input, layer.built_for, is_shape)
    network = Network({(layer.name, 0): Call([inputs], {})}, inputs, Reference(layer.name, 0, 0))
    return Layer(layer.name, "Sequential", {}, children=children | {layer.name: layer}, network=network)


def _declared_type(layer: Layer) -> Type:
    if kind := next((kind for kind in ("sparse", "ragged") if layer.config.get(kind)), None):
        raise UnsupportedError(f"a {kind} input is not supported")
    shape = input_shape(layer)
    sizes = [size for size in shape or () if size is not None]
    if len(shape or ()) > MAX_RANK or not all(type(size) is int and 0 <= size < 2**63 for size in sizes):
        raise ModelError(f"a shape must list sizes, but is {shape!r:.60}")
    dtype = compute_dtype(layer)
    is_policy = layer.config.get("implied") and isinstance(layer.config.get("dtype"), dict)
    return Type(dtypes.FLOAT32 if is_policy else dtype, tuple(shape) if shape else None)


def _type_after(tensor: Tensor, steps: Sequence[Step]) -> Type:
    """The type that a layer without a row would give, as far as the layers that read it tell."""
    shapes = [step.layer.built_for for step in steps if step.reads() == [tensor] and step.layer.built_for]
    rank = len(shapes[0]) if shapes else None
    return Type(compute_dtype(tensor.step.layer), None if rank is None else (None,) * rank)


def _refusal(layers: Sequence[Layer]) -> UnsupportedError:
    """One error for all the layers that have no row."""
    by_op: dict[str, list[Layer]] = {}
    for layer in layers:
        by_op.setdefault(layer.op, []).append(layer)
    lines = [
        f"  {one_line(op)} ({len(group)} layer{'s' * (len(group) > 1)}, such as {group[0].name!r})"
        + (": it holds Python code, which is never run" if group[0].domain == LAMBDA else "")
        for op, group in sorted(by_op.items())
    ]
    first = layers[0]
    domain = f", domain={first.domain!r}" if first.domain else ""
    keys = [key for key in first.config if key not in ("name", "trainable", "dtype") and not first.domain]
    advice = [
        "Give each a row in a file for --plugin (see docs/keras.md), or cut the model with --inputs and --outputs:",
        "  from graphlift.mapping import keras",
        f"  @keras.op({first.row_name!r}{domain})",
        f"  def row(x, *, {', '.join([*map(one_line, keys[:8]), 'layer'])}):",
        "      return ...  # computed from x and layer.weights with graphlift.ops",
    ]
    return UnsupportedError("\n".join(["unsupported layers:", *lines, *advice]))
