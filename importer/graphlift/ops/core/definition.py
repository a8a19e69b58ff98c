"""How an op is defined, checked and called."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from inspect import CO_VARARGS, Signature, signature
from typing import Any, Generic, TypeAlias, TypeVar, overload

import numpy as np

from graphlift._lazy import import_all
from graphlift.errors import GraphliftError, OpError
from graphlift.ir import Array, Dim, DType, Graph, Node, Scope, Type, Value, dtypes
from graphlift.ir.graph import OPERATORS
from graphlift.ir.tracing import as_values, by_position, current_origin, current_scope
from graphlift.ops.core import evaluation, static_values
from graphlift.ops.core.list_storage import Items
from graphlift.ops.core.traits import Traits as Traits

Values: TypeAlias = tuple[Value, ...]
# One entry for each input. None is a true zero; a missing or NotImplemented entry makes `grad` refuse.
Gradients: TypeAlias = Value | Sequence[Any]
Result = TypeVar("Result", covariant=True)
Function = TypeVar("Function", bound=Callable[..., Any])

OPS: dict[str, Op[Any]] = {}


def all_ops() -> dict[str, Op[Any]]:
    """Every op by name. `OPS` holds only those of the families that have been imported so far."""
    import_all("graphlift.ops")
    return OPS


class Op(Generic[Result]):
    """An op. Its function's positional parameters are its inputs, and the keyword-only ones its attributes."""

    def __init__(self, name: str, function: Callable[..., Any], traits: Traits, is_composite: bool = False) -> None:
        if name in OPS:
            raise ValueError(f"there is an op called {name!r} already")
        OPS[name] = self
        self.name, self.traits, self.__doc__ = name, traits, function.__doc__
        self._function = function
        self.body = function if is_composite else None
        self.compute = None if is_composite else function
        self.infer: Callable[..., Type | Sequence[Type]] | None = None
        self.differentiate: Callable[..., Gradients] | None = None
        self.foresee: Callable[..., Any] | None = None
        self.rebuild: Callable[..., Sequence[Value]] | None = None
        self.keeps_apart: Callable[..., bool | None] | None = None
        self.permuted: Callable[..., dict[str, Any] | None] | None = None
        self.count_flops: Callable[..., Dim] | None = None
        self.ufunc: np.ufunc | None = None  # set if the kernel is only this ufunc, so that it can run in place

        code = function.__code__
        fixed, keywords = code.co_argcount, code.co_argcount + code.co_kwonlyargcount
        self.is_variadic = bool(code.co_flags & CO_VARARGS)
        self.input_names = code.co_varnames[:fixed] + code.co_varnames[keywords : keywords + self.is_variadic]
        self.attribute_names = code.co_varnames[fixed:keywords]
        self.defaults: dict[str, Any] = function.__kwdefaults__ or {}
        self.annotations = function.__annotations__
        self._fixed, self._required = fixed, fixed - len(function.__defaults__ or ())
        self._same, self._indices = traits.same.split(), traits.indices.split()

    @property
    def __signature__(self) -> Signature:
        """The function's signature without its annotations, since the op takes graph values as well as arrays."""
        parameters = signature(self._function).parameters.values()
        return Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])

    def rule(self, function: Function) -> Function:
        """The type rule, which is also the validity check. It takes values and returns a Type, or several."""
        self.infer = function
        return function

    def kernel(self, function: Function) -> Function:
        """A NumPy kernel that runs in place of a composite's body."""
        self.compute = function
        return function

    def gradient(self, function: Function) -> Function:
        """`function(g, y, *inputs, **attrs)` takes the result `y` and its gradient `g`, and returns the inputs'."""
        self.differentiate = function
        return function

    def knows(self, function: Function) -> Function:
        """What is known of the result's content without running: an array or nested list of Dims, or None."""
        self.foresee = function
        return function

    def rebuilds(self, function: Function) -> Function:
        """`function(replay, *inputs, **attrs)` builds a node that owns subgraphs again, on other inputs."""
        self.rebuild = function
        return function

    def separates(self, function: Function) -> Function:
        """`function(position, at, *inputs, **attrs)` says whether `apart` holds for that axis; None if unsure."""
        self.keeps_apart = function
        return function

    def permutes(self, function: Function) -> Function:
        """`function(perm, *inputs, **attrs)` names the arguments that change if axis `a` moves to `perm[a]`."""
        self.permuted = function
        return function

    def costs(self, function: Function) -> Function:
        """`function(y, *inputs, **attrs)` counts the operations for the result `y`, if not one for each element."""
        self.count_flops = function
        return function

    @overload
    def __call__(self, first: Array, /, *inputs: Array | float | Sequence[float] | None, **attrs: Any) -> Any: ...
    @overload
    def __call__(self, /, *inputs: Any, **attrs: Any) -> Result: ...
    def __call__(self, /, *inputs: Any, **attrs: Any) -> Any:
        out: Array | None = attrs.pop("out", None)
        if len(inputs) == 1 and self.is_variadic and not self._fixed and _holds(inputs[0], Value | np.ndarray):
            inputs = inputs[0]  # `concat([a, b])`, as NumPy and TensorFlow spell it
        is_eager = current_scope.get() is None and not any(isinstance(x, Value) for x in (*inputs, *attrs.values()))
        if out is not None and not is_eager:
            raise OpError(f"{self.name}: out= is for calls on arrays, not for building graphs")
        try:
            node = self._build(self._bind_inputs(inputs, attrs), self._bind_attributes(attrs))
        except GraphliftError as error:
            if not error.node and not current_origin.get():
                error.args = (f"{self.name}: {error.cause}",)
            raise
        if is_eager:
            results = evaluation.run_eagerly(node, out)
            return tuple(results) if node.is_tuple else results[0]
        static_values.learn(node)
        return node.outputs if node.is_tuple else node.outputs[0]

    def role(self, position: int) -> str:
        """The name of the input at `position`."""
        return self.input_names[min(position, len(self.input_names) - 1)]

    def is_data(self, position: int) -> bool:
        return self.role(position) in self._same

    def _bind_inputs(self, inputs: Sequence[Any], attrs: dict[str, Any]) -> list[Value | None]:
        given = [*inputs, *(attrs.pop(name, None) for name in self.input_names[len(inputs) : self._fixed])]
        if (len(given) > self._fixed and not self.is_variadic) or any(x is None for x in given[: self._required]):
            count = len([x for x in given if x is not None])
            raise OpError(f"takes the inputs ({', '.join(self.input_names)}), but was given {count}")
        typed = (x for i, x in enumerate(given) if hasattr(x, "dtype") and self.is_data(i))
        shared = next((dtypes.as_dtype(x.dtype) if not isinstance(x, Value) else x.dtype for x in typed), None)
        values: list[Value | None] = []
        for position, operand in enumerate(given):
            if operand is not None:
                role = self.role(position)
                if not isinstance(operand, Value):
                    operand = _literal(operand, self._literal_dtype(role, shared, attrs))
                if role in self._same and shared is None:
                    shared = operand.dtype
                self._check_input(role, operand, shared)
            values.append(operand)
        return values

    def _literal_dtype(self, role: str, shared: DType | None, attrs: dict[str, Any]) -> DType | None:
        """The dtype that Python numbers take on as this input."""
        if role in self.traits.converts.split() and attrs.get("dtype") is not None:
            return dtypes.as_dtype(attrs["dtype"])
        if role in self._same:
            return shared
        return dtypes.INT64 if role in self._indices else None

    def _check_input(self, role: str, value: Value, shared: DType | None) -> None:
        if value.type.nest and not self.traits.containers:
            raise OpError(f"{role} must be a tensor, not {value.type}")
        if role in self._same and shared is not None and value.dtype != shared:
            raise OpError(f"inputs must have one dtype, not {dtypes.name(shared)} and {dtypes.name(value.dtype)}")
        unshared = dtypes.INTEGER if role in self._indices else dtypes.ANY
        kinds = self.traits.kinds if role in self._same else unshared
        if dtypes.kind(value.dtype) not in kinds:
            raise OpError(f"{role} must be {dtypes.describe_kinds(kinds)}, not {dtypes.name(value.dtype)}")

    def _bind_attributes(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if unknown := attrs.keys() - self.attribute_names:
            raise OpError(f"has no attribute {min(unknown)!r}; it has ({', '.join(self.attribute_names)})")
        bound = {}
        for name in self.attribute_names:
            if name not in attrs and name not in self.defaults:
                raise OpError(f"needs the attribute {name!r}")
            attr = attrs[name] if name in attrs else self.defaults[name]
            is_dtype = name.endswith("dtype") and (attr is not None or name not in self.defaults)
            bound[name] = dtypes.as_dtype(attr) if is_dtype else _frozen(attr)
        return bound

    def _build(self, inputs: list[Value | None], attrs: dict[str, Any]) -> Node:
        inner = [attr for attr in attrs.values() if isinstance(attr, Graph)] if self.rebuild else []
        if self.infer:
            found: Any = self.infer(*inputs, **attrs)
        else:
            assert self.body, f"{self.name} has no type rule"
            with Scope() as body:
                found = self.body(*inputs, **attrs)
                inner.append(Graph({}, by_position([body.localize(value) for value in as_values(found)]), body.effects))
        is_tuple = isinstance(found, list | tuple)
        results = found if is_tuple else [found]
        types = results if self.infer else [value.type for value in results]
        scope = current_scope.get()
        node = scope.add(self, inputs, attrs, types) if scope else Node(self, inputs, attrs, types)
        node.is_tuple = is_tuple
        node.has_effect = self.traits.effect or any(graph.effects for graph in inner)
        node.is_random = self.traits.random or any(part.is_random for graph in inner for part in graph.nodes)
        if node.has_effect and scope:
            scope.effects.append(node)
        for output, result in zip(node.outputs, () if self.infer else results):
            output.static, output.partial = result.static, result.partial
        return node

    def __repr__(self) -> str:
        attributes = [f"{n}={self.defaults[n]!r}" if n in self.defaults else n for n in self.attribute_names]
        inputs = [*self.input_names[: self._fixed], *(f"*{name}" for name in self.input_names[self._fixed :])]
        marker = ["*"] if attributes and not self.is_variadic else []
        return f"{self.name}({', '.join([*inputs, *marker, *attributes])})"


def _holds(data: Any, kind: Any) -> bool:
    return isinstance(data, list | tuple) and any(isinstance(item, kind) for item in data)


def _literal(data: Any, dtype: DType | None) -> Value:
    """A constant from an array, which keeps its dtype, or from Python data, which takes on `dtype` if it can."""
    if _holds(data, Value):  # such as a shape with one dimension that is not known yet
        return OPERATORS["stack"](*data)
    try:
        if dtype is None or hasattr(data, "dtype"):
            return Value.of(dtypes.as_array(data))
        with np.errstate(over="ignore"):
            array = dtypes.as_array(data, dtype)
        if dtypes.kind(dtype) in "biu" and array.tolist() != np.asarray(data, object).tolist():
            raise ValueError(f"it is not {dtypes.name(dtype)}")
    except (ValueError, TypeError, OverflowError) as error:
        raise OpError(f"cannot use {data!r:.60} as an input: {error}") from None
    return Value.of(array)


def _frozen(attr: Any) -> Any:
    if isinstance(attr, list | tuple | range):
        return tuple(map(_frozen, attr))
    if isinstance(attr, Value):
        raise OpError("an attribute cannot be a graph value")
    return attr.item() if isinstance(attr, np.generic) else attr


def constant(data: Any, dtype: Any = None) -> Value:
    """A constant value. Python floats become float32 and integers int64, unless `dtype` says otherwise."""
    return Value.of(dtypes.as_array(data, None if dtype is None else dtypes.as_dtype(dtype)))


class primitive(Traits):
    """Define an op by its NumPy kernel. It needs a rule, and a gradient where it has one."""

    @overload
    def __call__(self, kernel: Callable[..., Array | Items | None]) -> Op[Value]: ...
    @overload
    def __call__(self, kernel: Callable[..., Sequence[Any]]) -> Op[Values]: ...
    def __call__(self, kernel: Callable[..., Any]) -> Op[Any]:
        return Op(kernel.__name__, kernel, self)


class opaque(primitive):
    """Define an op that has a kernel and a rule, but no gradient."""


class composite(Traits):
    """Define an op by a body of other ops, from which it inherits rule, kernel, gradient and export."""

    def __call__(self, body: Callable[..., Result]) -> Op[Result]:
        return Op(body.__name__, body, self, is_composite=True)


def check(condition: object, message: str) -> None:
    """For rules and kernels: refuse unless `condition` holds."""
    if not condition:
        raise OpError(message)


def like_first(x: Value, *_: Any, **__: Any) -> Type:
    """The rule of an op whose result has the type of its first input."""
    return x.type


def zero_gradient(_g: Any, _y: Any, *inputs: Any, **_: Any) -> Gradients:
    """The gradient of an op that is constant between its jumps."""
    return [None] * len(inputs)
