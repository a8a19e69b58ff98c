"""Which variables and tables a run changes, and starting a run from other values than the saved ones."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping

from graphlift.formats.source import next_name
from graphlift.formats.tensorflow.read.function import Function
from graphlift.formats.tensorflow.read.scheduling import walk, writes
from graphlift.formats.tensorflow.resources import LookupTable, Resource, State, Store, Variable
from graphlift.ir import Array, Value

_TABLE_CHANGERS = ("LookupTableInsert", "LookupTableRemove")
_NOT_STATE = ("TensorArray", "Stack", "InitializeTable", "LookupTableImport")  # these last for one run, or never change


def may_change_state(function: Function) -> bool:
    return any(writes(node.op) and not node.op.startswith(_NOT_STATE) for node in walk(function))


class FedState:
    """A store whose resources start from the values in `fed`, where it has them."""

    def __init__(self, saved: Store, fed: Mapping[str, Value], taken: Container[str]) -> None:
        self._saved, self._fed, self._taken = saved, fed, taken

    def read_asset(self, name: str) -> bytes:
        return self._saved.read_asset(name)

    def names(self, resource: Resource) -> list[str]:
        """What users call each part of the resource's state. It has no colon, and is no key of the signature."""
        name = resource.name.replace(":", "/")
        while name in self._taken or next_name(name) in self._taken:
            name += "_"
        return [f"{name}/keys", f"{name}/values"] if isinstance(resource, LookupTable) else [name]

    def initial_state(self, resource: Resource) -> State:
        names = self.names(resource)
        return (
            tuple(self._fed[name] for name in names) if names[0] in self._fed else self._saved.initial_state(resource)
        )

    def last_values(self, resources: Iterable[Resource]) -> dict[str, Value]:
        """The `next/NAME` value of each variable that was fed. One that the run did not touch keeps its fed value."""
        last = dict(self._fed)
        for resource in resources:
            if (names := self.names(resource))[0] in self._fed:
                last.update(zip(names, resource.state, strict=True))
        return {next_name(name): value for name, value in last.items()}

    def changed(self, resources: Iterable[Resource], function: Function) -> dict[str, Array]:
        """The saved values of the resources that `function` has changed."""
        changes_tables = any(node.op.startswith(_TABLE_CHANGERS) for node in walk(function))
        first_values: dict[str, Array] = {}
        for resource in resources:
            if resource.known_state and (isinstance(resource, Variable) or changes_tables):
                saved = self._saved.initial_state(resource)
                if any(before is not after for before, after in zip(saved, resource.known_state)):
                    first_values |= {name: value.require() for name, value in zip(self.names(resource), saved)}
        return first_values
