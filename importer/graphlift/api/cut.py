"""A part of a source, between chosen inputs and outputs, and its import."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import index
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from graphlift.errors import InputError, NotStaticError
from graphlift.formats.source import Source
from graphlift.ir import Array, Dim, Graph, Scope, Type, Value
from graphlift.ir.graph import MAX_RANK
from graphlift.ir.tracing import building, current_scope
from graphlift.ir.types import compatible, merge_shapes, show
from graphlift.mapping.advice import advice_for
from graphlift.passes.rewriting import translate

if TYPE_CHECKING:
    from graphlift.runtime import Executor

Shapes = Mapping[str, Sequence[Dim] | int | None]  # an input's shape, or the size of a named dimension

OPEN_BATCH_ADVICE = "`convert --open-batch` opens a fixed batch size"
_CACHED = 16  # how many imports that are specialised to particular feeds are kept


@dataclass(frozen=True, eq=False)
class Cut:
    """Names are spelled as the caller gave them. Only the keys of `bound` are canonical names."""

    source: Source
    inputs: dict[str, Type]
    outputs: dict[str, Type | None]
    bound: dict[str, Array] = field(default_factory=dict)  # tensors that are replaced by constants
    _special: dict[Any, Cut] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        source: Source,
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
        shapes: Shapes | None = None,
        bound: Mapping[str, Array] | None = None,
    ) -> Cut:
        spelled: dict[str, str] = {}
        for name in inputs or ():
            if (twin := spelled.setdefault(source.canonical(name), name)) != name:
                raise InputError(f"the inputs {twin!r} and {name!r} are one tensor")
        if outputs is not None and not outputs:
            raise InputError("no outputs were asked for")
        kept = {name: array for name, array in (bound or {}).items() if name not in spelled}
        interface = source.select([*spelled.values(), *kept] if inputs is not None or kept else None, outputs)
        types = {name: type for name, type in interface.inputs.items() if source.canonical(name) not in kept}
        return cls(source, _with_shapes(source, types, shapes or {}), interface.outputs, kept)

    def changed(self, inputs: Sequence[str], outputs: Sequence[str]) -> Cut:
        """Another cut of the same source, in which the inputs that stay keep their shapes."""
        canonical = self.source.canonical
        cut = Cut.of(self.source, inputs, outputs, bound=self.bound)
        kept = {canonical(name): type for name, type in self.inputs.items()}
        return replace(cut, inputs={name: kept.get(canonical(name), type) for name, type in cut.inputs.items()})

    def emit(self, inputs: Mapping[str, Value]) -> dict[str, Value]:
        """Build the cut in the current scope. Returns every named tensor, the outputs under the caller's spelling."""
        canonical = self.source.canonical
        given = {name: Value.of(array) for name, array in self.bound.items()}
        given.update({canonical(name): value for name, value in inputs.items()})
        with self.source.mapped_files.in_use():
            names = {**given, **self.source.emit(given, list(dict.fromkeys(map(canonical, self.outputs))))}
        return {**names, **{name: names[canonical(name)] for name in self.outputs}}

    def apply(self, inputs: Mapping[str, Value]) -> dict[str, Value]:
        """Like `emit`, but from the imported graph where there is one, so that every call uses the same weights."""
        if not isinstance(graph := self.attempt, Graph):
            return self.emit(inputs)
        with self.source.mapped_files.in_use():
            new = translate(graph.nodes, {graph.inputs[name]: value for name, value in inputs.items()})
        return {name: new.get(value, value) for name, value in (graph.names | graph.outputs).items()}

    @cached_property
    def attempt(self) -> Graph | NotStaticError:
        """The imported graph, or why the import has to wait for the feeds."""
        outer = current_scope.set(None)
        try:
            with building(), Scope() as scope:
                inputs = {name: scope.parameter(type) for name, type in self.inputs.items()}
                names = self.emit(inputs)
        except NotStaticError as error:
            return error
        finally:
            current_scope.reset(outer)
        return Graph(inputs, {name: names[name] for name in self.outputs}, scope.effects, names)

    @property
    def graph(self) -> Graph:
        if isinstance(self.attempt, Graph):
            return self.attempt
        raise self.advised(self.attempt)

    def advised(self, error: NotStaticError) -> NotStaticError:
        """`error`, with advice that names the inputs whose shapes could resolve it."""
        vague = [f"{name} is {type}" for name, type in self.inputs.items() if not type.is_static]
        advice = f"give shapes with --shape or shapes= ({', '.join(vague)})" if vague else ""
        advised = NotStaticError(error.cause + advice_for(error, advice))
        advised.node = error.node
        return advised

    @cached_property
    def state(self) -> dict[str, Array]:
        """The first value of each variable that a run assigns."""
        canonical = self.source.canonical
        inputs = {name: Type(array.dtype, array.shape) for name, array in self.bound.items()}
        inputs |= {canonical(name): type for name, type in self.inputs.items()}
        try:
            return self.source.state(inputs, list(map(canonical, self.outputs)))
        except NotStaticError as error:
            raise self.advised(error) from None

    @cached_property
    def executor(self) -> Executor:
        from graphlift.runtime import Executor

        return Executor(self.graph)

    def fitted(self, feeds: Mapping[str, Any]) -> Cut:
        """A cut that can be imported.

        If this one cannot, it is specialised to the feeds' ranks, then to their shapes, and then to their small values
        too.
        """
        if isinstance(self.attempt, Graph):
            return self
        tensors = {name: array for name, array in feeds.items() if not self.inputs[name].nest}
        ranks = {name: (None,) * array.ndim for name, array in tensors.items()}
        shapes = {name: array.shape for name, array in tensors.items()}
        small = {name: array for name, array in tensors.items() if array.size <= 2 * MAX_RANK}
        integers = {name: array for name, array in small.items() if array.dtype.kind in "biu"}
        for known, values in ((ranks, {}), (shapes, {}), (shapes, integers), (shapes, small)):
            if isinstance((cut := self.specialized(known, values)).attempt, Graph):
                break
        return cut

    def specialized(self, shapes: Mapping[str, Sequence[Dim] | None], values: Mapping[str, Array]) -> Cut:
        key = (*shapes.items(), *((name, repr(array.tolist())) for name, array in values.items()))
        if (cut := self._special.get(key)) is None:
            inputs = {n: refined(n, type, shapes.get(n)) for n, type in self.inputs.items() if n not in values}
            bound = {self.source.canonical(name): array.copy() for name, array in values.items()}
            if len(self._special) >= _CACHED:
                self._special.clear()
            cut = self._special[key] = replace(self, inputs=inputs, bound=self.bound | bound)
        return cut


def _with_shapes(source: Source, declared: Mapping[str, Type], shapes: Shapes) -> dict[str, Type]:
    types, spelled = dict(declared), {source.canonical(name): name for name in declared}
    sizes = {name: index(size) for name, size in shapes.items() if isinstance(size, int | np.integer)}
    for name, shape in shapes.items():
        if name not in sizes:
            if (known := spelled.get(source.canonical(name))) is None:
                raise InputError(f"a shape was given for {name!r}, which is not an input; the inputs are {list(types)}")
            types[known] = refined(name, types[known], dims := cast("Sequence[Dim] | None", shape))
            for dim, size in zip(() if dims is None else dims, declared[known].shape or ()):
                if isinstance(dim, str) and isinstance(size, int):
                    cause = f"the input {name!r} is {declared[known]}, so {dim!r} cannot be left open"
                    raise InputError(f"{cause}; {OPEN_BATCH_ADVICE}")
    named = dimension_names(types.values())
    for name, size in sizes.items():
        if name not in named:
            listed = ", ".join(f"{input} is {type}" for input, type in types.items())
            raise InputError(f"no input has a dimension called {name!r} ({listed})")
        if size < 0:
            raise InputError(f"the dimension {name!r} cannot have the size {size}")
    return {name: _pinned(type, sizes) for name, type in types.items()}


def _pinned(type: Type, sizes: Mapping[str, int]) -> Type:
    return type.with_shape(type.shape and (sizes.get(dim, dim) if isinstance(dim, str) else dim for dim in type.shape))


def dimension_names(types: Iterable[Type]) -> set[str]:
    return {dim for type in types for dim in type.shape or () if isinstance(dim, str)}


def refined(name: str, declared: Type, shape: Sequence[Dim] | None) -> Type:
    if shape is None:
        return declared
    try:
        dims = tuple(map(_dimension, shape))
    except TypeError:
        raise InputError(f"the shape for {name!r} must list integers, names or None, not {shape!r}") from None
    if any(isinstance(dim, int) and dim < 0 for dim in dims) or not compatible(dims, declared.shape):
        raise InputError(f"the input {name!r} is {declared}, which the shape {show(dims)} does not fit")
    return declared.with_shape(merge_shapes(dims, declared.shape))


def _dimension(given: Any) -> Dim:
    if given is None or isinstance(given, str):
        return given
    return None if given == -1 else index(given)
