"""What variables and tables hold when a run starts: each is restored and initialised when it is first needed."""

from __future__ import annotations

import threading
from collections import ChainMap
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from graphlift.errors import ModelError
from graphlift.formats.files import beside, map_file
from graphlift.formats.tensorflow.read.containers import Container
from graphlift.formats.tensorflow.read.function import Function, functions_of
from graphlift.formats.tensorflow.read.importing import Importer
from graphlift.formats.tensorflow.read.nodes import (
    VARIABLES,
    GraphNode,
    forwarded_from,
    producer,
    running_order,
    tensor_name,
)
from graphlift.formats.tensorflow.read.scheduling import schedule_of, walk, writes
from graphlift.formats.tensorflow.resources import Handle, Resource, State, resource_name
from graphlift.ir import Graph, Scope, Value, dtypes
from graphlift.ir.tracing import by_position
from graphlift.ops import helpers

if TYPE_CHECKING:
    from graphlift.formats.tensorflow.read.checkpoint import Checkpoint

_IMMUTABLE_TABLES = ("HashTable", "HashTableV2")


class InitialState:
    """Follows the model's own restore and init ops, but runs only the nodes that write to the resource asked for."""

    def __init__(self, container: Container, nodes: dict[str, GraphNode]) -> None:
        self._container, self._nodes = container, nodes
        self._states: dict[str, State] = {}
        self._lock = threading.RLock()

    def initial_state(self, resource: Resource) -> State:
        with self._lock:
            if resource.name not in self._states:
                with helpers.nested():
                    fresh = replace(resource, store=self, known_state=resource.blank)
                    self._states[resource.name] = self._initialise(fresh)
            return self._states[resource.name]

    def read_asset(self, name: str) -> bytes:
        if self._container.file is None:
            raise ModelError(f"the asset {name!r} cannot be found for a model that was not read from a file")
        try:
            return bytes(map_file(beside(self._container.file, name)))
        except ModelError as error:
            raise ModelError(f"the asset {name!r}: {error.cause}") from None

    def _initialise(self, resource: Resource) -> State:
        writers, key = self._writers.get(resource.name, []), resource.name.encode()
        if not self._container.meta_graph.saver_def.restore_op_name and self._checkpoint and key in self._checkpoint:
            resource.state = (Value.of(self._checkpoint.read(key)),)
        importer = Importer(self._container.graph_def.versions.producer, self)
        importer.resources[resource.name] = resource
        with Scope() as scope:
            for writer in writers:
                # Its control edges are ignored, because they only order it among the writers of other resources.
                nodes = ChainMap({writer.name: replace(writer, after=[])}, self._nodes)
                function = Function(nodes, self._fed, [], [writer.name])
                needed = {name for node in schedule_of(function).nodes for name in node.inputs if name in self._fed}
                if self._checkpoint or self._saved.keys().isdisjoint(needed):
                    importer.run(function, {name: self._feed(name) for name in needed})
                else:
                    resource.state = ()  # its saved value is missing
        if all(value.is_constant for value in resource.state):
            return resource.state
        # Imported late, because loading a frozen graph does not need the runtime.
        from graphlift.runtime import Executor

        return tuple(map(Value.of, Executor(Graph({}, by_position(resource.state), scope.effects))()))

    def _feed(self, tensor: str) -> Handle:
        if tensor not in self._saved:
            return Value.of(dtypes.as_array(self._assets[tensor]))
        assert self._checkpoint
        return Value.of(self._checkpoint.read(*self._saved[tensor]))

    @cached_property
    def _checkpoint(self) -> Checkpoint | None:
        file, prefix = self._container.file, self._container.checkpoint_prefix
        if not (file and prefix and beside(file, f"{prefix}.index").exists()):
            return None
        from graphlift.formats.tensorflow.read.checkpoint import Checkpoint

        return Checkpoint(file, prefix)

    @cached_property
    def _assets(self) -> dict[str, str]:
        return {tensor_name(name): path for name, path in self._container.assets.items()}

    @cached_property
    def _fed(self) -> dict[str, None]:
        return dict.fromkeys([*self._saved, *self._assets])

    @cached_property
    def _restoring(self) -> list[GraphNode]:
        restore = self._container.meta_graph.saver_def.restore_op_name
        return running_order(self._nodes, (), [restore.partition(":")[0]] if restore else [])

    @cached_property
    def _saved(self) -> dict[str, tuple[bytes, bytes]]:
        """The checkpoint key, and the part of that tensor, behind each output of a RestoreV2."""
        saved: dict[str, tuple[bytes, bytes]] = {}
        for node in self._restoring:
            if node.op == "RestoreV2":
                sources = [producer(self._nodes, forwarded_from(self._nodes, name, {})) for name in node.inputs[1:]]
                lists = [source.attrs["value"] for source in sources if source and source.op == "Const"]
                if [(array.dtype, array.size) for array in lists] != [(dtypes.STRING, len(node.attrs["dtypes"]))] * 2:
                    raise node.damaged("it does not list one name and one slice for each tensor")
                saved |= {node.output(i): entry for i, entry in enumerate(zip(lists[0].flat, lists[1].flat))}
        return saved

    @cached_property
    def _writers(self) -> dict[str, list[GraphNode]]:
        """For each resource, the nodes that write to it at load, in order."""
        writers: dict[str, list[GraphNode]] = {}
        known: dict[str, str] = {}

        def targets(node: GraphNode) -> list[GraphNode]:
            if not (writes(node.op) or _writes_within(node)):
                return []
            tensors = node.inputs[:1] if writes(node.op) else node.inputs
            sources = (producer(self._nodes, forwarded_from(self._nodes, name, known)) for name in tensors)
            return [source for source in sources if source and (source.op in VARIABLES or "HashTable" in source.op)]

        def name_of(handle: GraphNode) -> str:
            return resource_name(handle.name, handle.attrs["container"], handle.attrs["shared_name"])

        for node in (*self._restoring, *running_order(self._nodes, (), self._container.init_ops)):
            for name in dict.fromkeys(map(name_of, targets(node))):
                writers.setdefault(name, []).append(node)
        # A frozen graph names no init op, but a table that cannot change has only one way to be filled.
        for node in self._nodes.values():
            for handle in targets(node) if writes(node.op) else ():
                if handle.op in _IMMUTABLE_TABLES:
                    writers.setdefault(name_of(handle), [node])
        return writers


def _writes_within(node: GraphNode) -> bool:
    return any(writes(inner.op) for function in functions_of(node) for inner in walk(function))
