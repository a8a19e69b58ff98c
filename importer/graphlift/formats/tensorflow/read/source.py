"""An opened TensorFlow model: its names, its likely inputs and outputs, and the graph between any of its tensors."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from graphlift._limits import limits
from graphlift.errors import GraphliftError, InputError, ModelError, nearest
from graphlift.formats.source import Contents, Description, Interface, Source, unsupported_ops
from graphlift.formats.tensorflow.attributes import Attributes, arity, declared_dtype
from graphlift.formats.tensorflow.op_defs import op_def
from graphlift.formats.tensorflow.protos import SOURCE_NAME
from graphlift.formats.tensorflow.read.boundary import PIPELINES, likely_outputs
from graphlift.formats.tensorflow.read.containers import Container
from graphlift.formats.tensorflow.read.function import Function
from graphlift.formats.tensorflow.read.importing import Importer
from graphlift.formats.tensorflow.read.initial import InitialState
from graphlift.formats.tensorflow.read.library import Library
from graphlift.formats.tensorflow.read.nodes import (
    MERGES,
    PLACEHOLDERS,
    SWITCHES,
    VARIABLES,
    GraphNode,
    forwarded_from,
    producer,
    tensor_name,
)
from graphlift.formats.tensorflow.read.refusals import reason_to_refuse
from graphlift.formats.tensorflow.read.scheduling import schedule_of, walk
from graphlift.formats.tensorflow.read.state import FedState, may_change_state
from graphlift.formats.tensorflow.resources import Handle, Variable, read
from graphlift.formats.tensorflow.tensors import decode_shape, is_tensor_dtype
from graphlift.ir import Array, DType, Scope, Shape, Type, Value, coming_from
from graphlift.ir.tracing import building
from graphlift.mapping import tensorflow

_DEFAULT_SIGNATURE = "serving_default"
_LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS = 21
_DECLARING = PLACEHOLDERS | VARIABLES | {"PlaceholderWithDefault", "Const"}


class TensorFlowSource(Source):
    format = "tensorflow"

    def __init__(self, container: Container, signature: str | None = None) -> None:
        self.container, self.path = container, container.file
        self._version: int = container.graph_def.versions.producer
        self._library = Library(container.graph_def, container.content)
        self._nodes = self._library.nodes
        self._initial = InitialState(container, self._nodes)
        self._signatures = signatures = container.signatures
        if signature is not None and signature not in signatures:
            raise InputError(
                f"there is no signature {signature!r}; it has {', '.join(map(repr, signatures)) or 'none'}"
            )
        self.signature = signature or (next(iter(signatures)) if len(signatures) == 1 else _DEFAULT_SIGNATURE)
        chosen = signatures.get(self.signature, {"inputs": {}, "outputs": {}})
        self._input_keys, self._output_keys = self._in_order(chosen["inputs"]), self._in_order(chosen["outputs"])
        self._keys = {*self._input_keys, *self._output_keys}

    def _in_order(self, keys: Mapping[str, str]) -> dict[str, str]:
        """A signature has no order of its own, so it takes that of its tensors' nodes."""
        tensors = {key: tensor_name(name) for key, name in keys.items()}
        nodes = {key: producer(self._nodes, tensor) for key, tensor in tensors.items()}
        positions = {key: node.position if node else -1 for key, node in nodes.items()}
        return {key: tensors[key] for key in sorted(tensors, key=positions.__getitem__)}

    def canonical(self, name: str) -> str:
        meanings = {keys[name] for keys in (self._input_keys, self._output_keys) if name in keys}
        if len(meanings) > 1:
            return name  # a key on both sides of the signature: `input_tensor` and `output_tensor` tell them apart
        tensor = meanings.pop() if meanings else tensor_name(name)
        if (node := producer(self._nodes, tensor)) is None:
            known = [*self._input_keys, *self._output_keys, *self._library.top]
            raise InputError(f"there is no tensor called {name!r}{nearest(name, known)}")
        index, count = tensor.rpartition(":")[2], len(self._dtypes(node))
        if tensor != node.name and not (
            index.isdecimal() and str(int(index)) == index and (int(index) < count or not op_def(node.op))
        ):
            raise InputError(f"there is no tensor called {name!r}: {node.origin} has {count} outputs")
        return tensor

    def input_tensor(self, canonical: str) -> str:
        return canonical if ":" in canonical else self._input_keys[canonical]

    def output_tensor(self, canonical: str) -> str:
        return canonical if ":" in canonical else self._output_keys[canonical]

    def select(self, inputs: Sequence[str] | None, outputs: Sequence[str] | None) -> Interface:
        given = {name: self.input_tensor(self.canonical(name)) for name in inputs or ()}
        wanted = {name: self.output_tensor(self.canonical(name)) for name in outputs or self._default_outputs()}
        needed = self._unfed(given.values(), list(wanted.values()))
        if inputs is None and not outputs:
            needed = [*self._input_keys.values(), *needed]
        keys = {tensor: key for key, tensor in self._input_keys.items()}
        ordered = dict.fromkeys([*(tensor for tensor in keys if tensor in needed), *needed])
        given |= {keys.get(tensor) or self._spelling(tensor): tensor for tensor in ordered}
        return Interface(
            {name: self._input_type(tensor) for name, tensor in given.items()},
            {name: self._hinted_type(tensor) for name, tensor in wanted.items()},
        )

    def _spelling(self, tensor: str) -> str:
        short = tensor.removesuffix(":0")
        return tensor if short in self._input_keys or short in self._output_keys else short

    def _default_outputs(self) -> list[str]:
        if self._output_keys:
            return list(self._output_keys)
        if self._signatures:
            raise InputError(f"choose a signature: {', '.join(map(repr, self._signatures))}")
        if self.container.kind == "SavedModel" and self._library.definitions and "saver_filename" in self._nodes:
            raise ModelError("the SavedModel has no signature to run; save it again with signatures=, or with export()")
        found = [self._spelling(tensor) for node in likely_outputs(self._library.top) for tensor in self._results(node)]
        if not found:
            raise InputError("no outputs can be found in the graph; name them")
        return found

    def _results(self, node: GraphNode) -> list[str]:
        """A node's outputs, without those that are only its bookkeeping."""
        if self._nodes[node.name] is not node:
            return list(
                itertools.takewhile(self._nodes.__contains__, map(node.output, itertools.count()))
            )  # an inlined call
        count = 1 if node.op in MERGES or node.op.startswith("FusedBatchNorm") else len(self._dtypes(node))
        return [node.output(index) for index in range(count)]

    def _unfed(self, fed: Iterable[str], outputs: Sequence[str]) -> list[str]:
        """The tensors of placeholders and input pipelines that `outputs` need besides those `fed`."""
        cut = dict.fromkeys(fed)
        pipelines = (node for node in self._nodes.values() if node.op in PIPELINES)
        delivered = dict.fromkeys(node.output(i) for node in pipelines for i in range(len(self._dtypes(node))))
        schedule = schedule_of(Function(self._nodes, cut | delivered, outputs))
        used = {*schedule.results, *(tensor for node in schedule.nodes for tensor in node.inputs)}
        placeholders = [node.output(0) for node in self._nodes.values() if node.op in PLACEHOLDERS]
        return [tensor for tensor in (*placeholders, *delivered) if tensor in used and tensor not in cut]

    def _dtypes(self, node: GraphNode) -> list[DType | None]:
        if node.is_derived or (definition := op_def(node.op)) is None:
            return [None] * (node.op != "NoOp")
        with coming_from(node.origin):
            counts = [arity(arg, node.attrs) for arg in definition.outputs]
            limits.check("nodes", sum(counts))
            return [
                declared_dtype(arg, node.attrs, i)
                for arg, count in zip(definition.outputs, counts)
                for i in range(count)
            ]

    def _input_type(self, tensor: str) -> Type:
        """What the file declares or, where the graph is cut inside, what would have been computed there."""
        if (node := producer(self._nodes, tensor)) is None:
            raise ModelError(f"the signature takes {tensor!r} as an input, but the graph has no such tensor")
        if node.op in _DECLARING:
            with coming_from(node.origin):
                found: Type | None = Type(node.attrs["dtype"], self._declared_shape(node))
        else:
            found = None if node.op in PIPELINES else self._inferred_type(tensor)
            if not found and (found := self._hinted_type(tensor)) and found.shape:
                found = found.with_shape((None, *found.shape[1:]))  # training's batch size binds no one
        if found is None or not is_tensor_dtype(found.dtype) or found.nest:
            raise InputError(f"{tensor!r} cannot be an input: it is not a tensor of a known dtype")
        return found

    def _declared_shape(self, node: GraphNode) -> Shape:
        assert isinstance(node.attrs, Attributes)
        if node.op == "Const":
            return decode_shape(node.attrs.raw("value").tensor.tensor_shape)
        shape: Shape = node.attrs["shape"]
        if shape is None and node.output(0) in self._predicates:
            return ()
        is_old = node.op == "Placeholder" and self._version <= _LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS
        return None if shape == () and (is_old or node.op == "Variable") else shape

    @cached_property
    def _predicates(self) -> set[str]:
        """The tensors that a Switch decides by, which must be scalars whatever their placeholders declare."""
        known: dict[str, str] = {}
        switches = (node for node in self._nodes.values() if node.op in SWITCHES)
        return {forwarded_from(self._nodes, tensor, known) for node in switches for tensor in node.inputs[1:]}

    def _inferred_type(self, tensor: str) -> Type | None:
        try:
            with Scope() as scope:
                unfed = self._unfed((), [tensor])
                inputs = {name: scope.parameter(self._input_type(name)) for name in unfed}
                return self.emit(inputs, [tensor])[tensor].type
        except GraphliftError:
            return None  # what lies behind a cut need not be importable

    def _hinted_type(self, tensor: str) -> Type | None:
        seen = set()
        while (node := producer(self._nodes, tensor)) and node.is_derived and node.inputs and node not in seen:
            seen.add(node)
            tensor = node.inputs[0]
        if not node or not isinstance(node.attrs, Attributes) or not (suffix := tensor.rpartition(":")[2]).isdecimal():
            return None
        index, dtypes = int(suffix), self._dtypes(node)
        if index >= len(dtypes) or (dtype := dtypes[index]) is None or not is_tensor_dtype(dtype):
            return None
        shapes = node.attrs.raw("_output_shapes").list.shape or node.attrs.raw("output_shapes").list.shape
        return Type(dtype, decode_shape(shapes[index]) if index < len(shapes) else None)

    def emit(self, inputs: Mapping[str, Value], outputs: Sequence[str]) -> dict[str, Value]:
        store = FedState(self._initial, {n: x for n, x in inputs.items() if self._is_state(n)}, self._keys)
        importer = Importer(self._version, store)
        fed = {self.input_tensor(name): value for name, value in inputs.items() if not self._is_state(name)}
        tensors, results = self._import(importer, Function(self._nodes, fed, [*map(self.output_tensor, outputs)]), fed)
        built = {
            name: read(x)
            for name, x in tensors.items()
            if isinstance(x, Value) or (isinstance(x, Variable) and x.known_state)
        }
        return {
            **{name: value for name, value in built.items() if self._is_in_file(name)},
            **inputs,
            **dict(zip(outputs, results)),
            **store.last_values(importer.resources.values()),
        }

    def _import(
        self, importer: Importer, function: Function, fed: Mapping[str, Value]
    ) -> tuple[dict[str, Handle], list[Value]]:
        """Every tensor that `function` computes, and its results."""
        tensors: dict[str, Handle] = {}
        try:
            for name, value in fed.items():
                node = producer(self._nodes, name)
                is_variable = node and (node.op in VARIABLES or name in schedule_of(function).assigned)
                tensors[name] = importer.variable_holding(node, value) if node and is_variable else value
            return tensors, [*map(read, importer.run(function, tensors))]
        except GraphliftError:
            if missing := [node for node in walk(function) if tensorflow.find(node.op, self._version) is None]:
                reasons = {node.op: reason for node in missing if (reason := reason_to_refuse(node.op))}
                raise unsupported_ops((node.origin for node in missing), reasons) from None
            raise

    def _is_state(self, canonical: str) -> bool:
        return ":" not in canonical and canonical not in self._keys

    def state(self, inputs: Mapping[str, Type], outputs: Sequence[str]) -> dict[str, Array]:
        """An assignment may lie anywhere in a loop or a branch, so the sure way to find it is to import."""
        types = {self.input_tensor(name): type for name, type in inputs.items()}
        function = Function(self._nodes, types, [*map(self.output_tensor, outputs)])
        if not may_change_state(function):
            return {}
        importer = Importer(self._version, store := FedState(self._initial, {}, self._keys))
        with building(), Scope() as scope:
            tensors, _ = self._import(importer, function, {name: scope.parameter(type) for name, type in types.items()})
            fed = {tensors[name] for name in types}
            return store.changed((x for x in importer.resources.values() if x not in fed), function)

    def _is_in_file(self, tensor: str) -> bool:
        """Whether TensorFlow knows it too: inlining and structuring add nodes of their own."""
        node = producer(self._nodes, tensor)
        return bool(node and (not node.is_derived or tensor.rpartition(":")[0] in self._library.top))

    def data_files(self) -> list[str]:
        return [*self.container.checkpoint_files, *self.container.assets.values()]

    def recorded_names(self) -> dict[str, str]:
        renamed = (node for node in self.container.graph_def.node if SOURCE_NAME in node.attr)
        return {node.name: node.attr[SOURCE_NAME].s.decode(errors="surrogateescape") for node in renamed}

    def contents(self) -> Contents:
        signature = self.signature if self.signature in self._signatures else None
        tags = list(self.container.meta_graph.meta_info_def.tags) if self.container.kind == "SavedModel" else None
        return Contents(self.container.files(), signature, tags or None)

    def declares_outputs(self) -> bool:
        return bool(self.describe().signatures)

    def describe(self) -> Description:
        container, library = self.container, self._library
        node_defs = [
            *container.graph_def.node,
            *(n for function in library.definitions.values() for n in function.node_def),
        ]
        try:
            outputs = [self.output_tensor(self.canonical(name)) for name in self._default_outputs()]
            cut = dict.fromkeys(self._unfed((), outputs))
            needed: Iterable[GraphNode] = list(walk(Function(self._nodes, cut, outputs)))
        except GraphliftError:
            needed = self._nodes.values()
        holders = {id(node.attrs): node for node in needed if node.op in (*VARIABLES, "Const") and not node.is_derived}
        weights = [Type(node.attrs["dtype"], self._declared_shape(node)) for node in holders.values()]
        counts = Counter(node.op for node in node_defs)
        missing = {op for op in counts if tensorflow.find(op, self._version) is None}
        unsupported = {
            node.op: f"{node.name}: {reason}" if (reason := reason_to_refuse(node.op)) else node.name
            for node in reversed(list(needed))
            if node.op in missing
        }
        facts = {
            "container": container.kind,
            "TensorFlow": container.meta_graph.meta_info_def.tensorflow_version,
            "graph version": str(self._version),
            "tags": "; ".join(",".join(tags) for tags in container.tag_sets),
            "signature": self.signature if self._output_keys else "",
            "optional inputs": ", ".join(node.name for node in needed if node.op == "PlaceholderWithDefault"),
        }
        description = Description(
            {name: fact for name, fact in facts.items() if fact},
            dict(counts),
            unsupported,
            sum(weight.size or 0 for weight in weights),
            sum(weight.nbytes or 0 for weight in weights),
            self._signatures,
        )
        if modules := [node.attrs.get("module", b"") for node in needed if node.op == "XlaCallModule"]:
            from graphlift.formats.stablehlo.source import with_modules

            return with_modules(description, modules)
        return description
