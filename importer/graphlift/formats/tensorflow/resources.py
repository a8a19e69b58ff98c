"""Variables, lookup tables and TensorArrays. Rows get them as handles, and each holds its state as SSA values."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from graphlift.errors import InputError, OpError
from graphlift.ir import Array, DType, Shape, Type, Value

_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

State: TypeAlias = tuple[Value, ...]  # empty until it is initialised


class Store(Protocol):
    """Where a model's resources start from."""

    def initial_state(self, resource: Resource) -> State: ...

    def read_asset(self, name: str) -> bytes: ...


@dataclass(eq=False)
class Resource:
    name: str  # handles with one name are one resource
    store: Store | None = field(default=None, kw_only=True)
    known_state: State | None = field(default=None, kw_only=True)  # None until it is first needed
    blank: State = field(default=(), kw_only=True)  # what it holds before anything is written to it

    @property
    def state(self) -> State:
        if self.known_state is None:
            self.known_state = self.store.initial_state(self) if self.store else self.blank
        return self.known_state

    @state.setter
    def state(self, state: State) -> None:
        self.known_state = state


@dataclass(eq=False)
class Variable(Resource):
    """Its state is its value. A ref variable is read by whichever op takes it, as late as that op runs."""

    type: Type
    is_ref: bool

    def read(self) -> Value:
        if not self.state:
            raise InputError(
                f"the weights are missing: the variable {self.name!r} has no value. Load the SavedModel or the "
                "checkpoint's .meta file, freeze the graph, or name the variables as inputs and feed them"
            )
        return self.state[0]


@dataclass(eq=False)
class LookupTable(Resource):
    """Its state is a vector of keys, and a row of values for each. Of equal keys, the last one counts."""

    key_dtype: DType
    value_dtype: DType
    value_shape: Shape = ()
    markers: Array | None = None  # the keys that stand for an empty or a deleted place in a dense table


@dataclass(eq=False)
class TensorArray(Resource):
    """Its state is a list of items, and one of their gradients. The `flow` that its ops hand on only orders them."""

    is_dynamic: bool  # whether a write past the end makes it grow
    element: Type
    is_uniform: bool  # an item that was never written has the shape of those that were
    gradient_source: str | None = None  # the call of `tf.gradients` that uses the second list


@dataclass(eq=False)
class GradientArray(Resource):
    """A second handle on a TensorArray's state, by which its ops reach the gradients."""

    array: TensorArray

    @property
    def state(self) -> State:
        return self.array.state[1:]

    @state.setter
    def state(self, state: State) -> None:
        self.array.state = (self.array.state[0], *state)


class Stack(Resource):
    """Its state is the list of what a loop has left for its gradient."""


Handle: TypeAlias = Value | Resource
# What a row gets for an attribute that names a function.
Callee: TypeAlias = Callable[..., list[Handle]]


def resource_name(node: str, container: str, shared_name: str) -> str:
    """The name that identifies a resource: its shared name or, if that is empty or anonymous, its node's name."""
    name = node if shared_name in ("", _ANONYMOUS) else shared_name
    return f"{container}:{name}" if container else name


def read(handle: Handle) -> Value:
    """The tensor that `handle` stands for now. Freezing leaves plain tensors where variables were."""
    if isinstance(handle, Value):
        return handle
    if not isinstance(handle, Variable):
        raise OpError(f"the resource {handle.name!r} is used as a tensor")
    return handle.read()
