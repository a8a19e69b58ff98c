"""Ops that users define by a NumPy function."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, overload

import numpy as np

from graphlift.api.building import described_type
from graphlift.errors import GraphliftError, InputError, NotStaticError, OpError, RunError
from graphlift.ir import Array, Type, Value, dtypes
from graphlift.ir.types import compatible
from graphlift.ops.core.definition import OPS, Op, opaque

Function = Callable[..., Any]

# No built-in op will ever have this prefix, so a custom op in a native file is never mistaken for one.
_PREFIX = "custom."
_modules: dict[str, str] = {}  # where each op was defined


@overload
def custom_op(kernel: Function, /, *, result: Function | None = None) -> Op[Any]: ...
@overload
def custom_op(*, result: Function | None = None) -> Callable[[Function], Op[Any]]: ...
def custom_op(kernel: Function | None = None, /, *, result: Function | None = None) -> Any:
    """Make an op of a pure NumPy function. Its positional parameters are inputs, and keyword-only ones attributes.

    `result` takes the same parameters, with graph values for the inputs, and returns `(dtype, shape)`, one of the
    inputs, or a list of those for several results. Without it, the result is like the first input.
    """
    if kernel is None:
        return partial(custom_op, result=result)
    if not inspect.isfunction(kernel) or not kernel.__name__.isidentifier():
        raise InputError("an op takes its name and its parameters from its function, so define that with `def`")
    name = _PREFIX + kernel.__name__
    if name in OPS and _modules[name] != kernel.__module__:
        raise InputError(f"{_modules[name]} has defined an op called {kernel.__name__!r} already")
    OPS.pop(name, None)  # a notebook cell that runs again redefines its op
    _modules[name] = kernel.__module__
    op: Op[Any] = Op(name, kernel, opaque(broadcasts=True))
    rule = op.rule(partial(_result_types, result or (lambda first, *_, **__: first)))
    op.kernel(partial(_run, name, kernel, rule))
    return op


def _result_types(result: Function, /, *inputs: Value | None, **attrs: Any) -> Type | list[Type]:
    try:
        found = result(*inputs, **attrs)
    except GraphliftError:
        raise
    except Exception as error:
        # Arithmetic on an open dimension fails, but will work once the feeds' shapes are known.
        is_open = isinstance(error, TypeError) and not all(x is None or x.type.is_static for x in inputs)
        cause = f"its result= function raises {type(error).__name__}: {error}"
        raise (NotStaticError if is_open else OpError)(cause) from error
    if isinstance(found, list):
        return [described_type("each result", spec) for spec in found]
    return described_type("the result", found)


def _run(name: str, kernel: Function, rule: Function, /, *arrays: Array | None, **attrs: Any) -> Any:
    """The kernel, wrapped so that it cannot change its inputs and must return the types that its rule promised."""
    promised = rule(*(None if x is None else Value.of(x) for x in arrays), **attrs)
    try:
        found = kernel(*(None if x is None else np.broadcast_to(x, x.shape) for x in arrays), **attrs)
    except Exception as error:
        raise RunError(f"{name} raises {type(error).__name__}: {error}") from error
    if isinstance(promised, Type):
        return _checked(name, found, promised)
    if not isinstance(found, list | tuple) or len(found) != len(promised):
        raise RunError(f"{name} must return {len(promised)} arrays, as its result= says")
    return [_checked(name, *pair) for pair in zip(found, promised)]


def _checked(name: str, found: Any, promised: Type) -> Array:
    """A checked copy of one result. It is copied because the user's function may keep and change the array."""
    if found is None or isinstance(found, tuple):
        raise RunError(f"{name} must return one array, not {found!r:.40}; for several, result= returns a list")
    array = dtypes.as_array(found if hasattr(found, "dtype") else np.asarray(found))
    kinds = {dtypes.kind(dtype).replace("u", "i") for dtype in (array.dtype, promised.dtype)}
    if len(kinds) > 1 or not compatible(array.shape, promised.shape):
        raise RunError(f"{name} gives {Type(array.dtype, array.shape)}, not {promised}; result= says what it gives")
    converted = array.astype(promised.dtype)
    if kinds == {"i"} and (converted != array).any():
        raise RunError(f"{name} gives numbers that do not fit {promised}")
    return converted
