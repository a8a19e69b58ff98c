"""TensorFlow, on the CPU. It is given only the nodes that restoring the model and computing the outputs need."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import text_format

from graphlift.api.graph import Graph, source_of
from graphlift.errors import ModelError
from graphlift.formats.files import beside
from graphlift.formats.tensorflow.read.containers import is_text
from graphlift.formats.tensorflow.read.nodes import tensor_name
from graphlift.formats.tensorflow.read.source import TensorFlowSource
from graphlift.ir import Type, dtypes
from graphlift.validation.engines.engine import Engine, EngineError
from graphlift.validation.engines.tensorflow_confinement import VOCABULARY_READERS, confine, functions_named_by

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN rewrites graphs and reorders sums; the reference is TensorFlow's own kernels.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.grappler import tf_optimizer

v1 = tf.compat.v1

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_FILLING = re.compile("InitializeTable.*|LookupTableImport.*")
_READING = re.compile("ReadVariableOp|ResourceGather.*|Var(iable|Handle).*|HashTable.*|LookupTable(Find|Size).*")


class TensorFlow(Engine):
    name = "TensorFlow"

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        source = source_of(graph)
        assert isinstance(source, TensorFlowSource)
        self._source, self._container = source, source.container
        self._inputs = {name: source.input_tensor(source.canonical(name)) for name in graph.inputs}
        self._outputs = {name: source.output_tensor(source.canonical(name)) for name in graph.outputs}
        self._programs: dict[bool, _Program] = {}

    def load(self) -> None:
        with self.blaming():
            self._program(is_traced=False)

    def reset(self) -> None:
        for program in self._programs.values():
            program.reset()

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        with self.blaming():
            return self._program(is_traced=False).run({self._inputs[n]: x for n, x in feeds.items()}, self._outputs)

    def trace(self, feeds: Mapping[str, Any], tensors: Sequence[str]) -> dict[str, Any]:
        with self.blaming():
            program = self._program(is_traced=True)
            inner = {name: name for name in tensors if program.gives(name)}
            return program.run({self._inputs[name]: x for name, x in feeds.items()}, inner | self._outputs)

    def extract(self, inputs: Mapping[str, Type], output: str, folder: Path) -> dict[str, str]:
        if self._container.kind != "GraphDef":
            return super().extract(inputs, output, folder)  # which freezes the variables
        source = self._source
        fed = {name: source.input_tensor(source.canonical(name)) for name in inputs}
        result = source.output_tensor(source.canonical(output))
        with self.blaming():
            whole = _inlined(self._meta_graph.graph_def, self._outputs.values())
            graph_def, renamed = _between(whole, {fed[name]: type for name, type in inputs.items()}, [result])
        (folder / "model.pb").write_bytes(graph_def.SerializeToString(deterministic=True))
        return {name: renamed[tensor] for name, tensor in fed.items()} | {output: result}

    @cached_property
    def _meta_graph(self) -> Any:
        container, meta_graph = self._container, v1.MetaGraphDef()
        message = {"GraphDef": meta_graph.graph_def, "MetaGraph": meta_graph, "SavedModel": SavedModel()}[
            container.kind
        ]
        if is_text(container.data):
            text_format.Parse(str(container.data, "utf-8-sig"), message, allow_unknown_field=True)
        else:
            message.ParseFromString(container.data)
        tags = sorted(container.meta_graph.meta_info_def.tags)
        return message.meta_graphs[container.tag_sets.index(tags)] if container.kind == "SavedModel" else meta_graph

    def _program(self, is_traced: bool) -> _Program:
        if is_traced not in self._programs:
            graph_def, (steps, checkpoint, assets) = self._meta_graph.graph_def, self._set_up()
            roots, files = [*steps, *self._outputs.values()], checkpoint | assets
            graph_def = _inlined(graph_def, [*roots, *self._own_outputs()]) if is_traced else graph_def
            types = {tensor: self.graph.inputs[name].type for name, tensor in self._inputs.items()}
            graph_def, renamed = _between(graph_def, types | dict.fromkeys(files, Type(dtypes.STRING)), roots)
            confine(graph_def, checkpoint.values(), assets.values())
            self._programs[is_traced] = _Program(graph_def, renamed, steps, files, is_traced)
        return self._programs[is_traced]

    def _own_outputs(self) -> list[str]:
        return [name for signature in self._container.signatures.values() for name in signature["outputs"].values()]

    def _set_up(self) -> tuple[list[str], dict[str, str], dict[str, str]]:
        """The nodes to run before the model, in order, and the paths that they are fed: the checkpoint, and assets."""
        container, saver, nodes = self._container, self._meta_graph.saver_def, self._meta_graph.graph_def.node
        texts = {tensor_name(node.name): node.attr["value"].tensor.string_val for node in nodes if node.op == "Const"}
        read = {tensor_name(node.input[1]) for node in nodes if node.op in VOCABULARY_READERS}
        names = {tensor: os.fsdecode(texts[tensor][0]) for tensor in read if texts.get(tensor)}
        names |= {tensor_name(tensor): name for tensor, name in container.assets.items()}
        assets = {tensor: self._inside(name) for tensor, name in names.items()}
        if container.file is None or container.checkpoint_prefix is None:
            return [node.name for node in nodes if _FILLING.fullmatch(node.op)], {}, assets
        prefix = self._without_wildcards(container.file.absolute().parent) / container.checkpoint_prefix
        if not (saver.restore_op_name and os.path.exists(f"{prefix}.index")):
            return container.init_ops, {}, assets
        for name in container.checkpoint_files:
            self._inside(name)
        checkpoint = {tensor_name(saver.filename_tensor_name): str(prefix)}
        return [_node_of(saver.restore_op_name), *container.init_ops], checkpoint, assets

    def _without_wildcards(self, folder: Path) -> Path:
        """TensorFlow takes a checkpoint's path for a pattern, so a folder such as `model [1]` is reached by a link."""
        if glob.escape(str(folder)) == str(folder):
            return folder
        scratch = Path(tempfile.mkdtemp(prefix="graphlift-"))
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        (link := scratch / "model").symlink_to(folder)
        return link

    def _inside(self, name: str) -> str:
        """The path of a regular file in the model's folder."""
        with contextlib.suppress(ModelError):
            if self._container.file and (path := beside(self._container.file, name)).is_file():
                return str(path)
        raise EngineError(f"it is not given to TensorFlow, because {name!r} is not a file in the model's folder")


class _Program:
    """A graph in a session. One that draws random numbers or assigns to variables gets a new session at each reset."""

    def __init__(
        self,
        graph_def: Any,
        renamed: Mapping[str, str],
        steps: Sequence[str],
        files: Mapping[str, str],
        is_traced: bool,
    ) -> None:
        self._renamed, self._steps = dict(renamed), steps
        self._files = {renamed[name]: path for name, path in files.items()}
        self._config = v1.ConfigProto(device_count={"GPU": 0})
        self._config.graph_options.rewrite_options.disable_meta_optimizer = is_traced
        with tf.Graph().as_default() as self._graph:
            tf.import_graph_def(graph_def, name="")
            self._renamed |= _with_unused_steps_zeroed(self._graph)
        stateful = {op.type for op in self._graph.get_operations() if op.op_def.is_stateful or "Assign" in op.type}
        self._keeps_state = not all(map(_READING.fullmatch, stateful - {"Assert"}))
        self._session: Any = None

    def reset(self) -> None:
        if self._keeps_state:
            self._session = None

    def gives(self, name: str) -> bool:
        with contextlib.suppress(KeyError, ValueError):
            dtype = self._graph.get_tensor_by_name(name).dtype
            return bool(dtype == dtype.base_dtype and dtype not in (tf.resource, tf.variant))
        return False

    def run(self, feeds: Mapping[str, Any], fetches: Mapping[str, str]) -> dict[str, Any]:
        given = {self._renamed[name]: x for name, x in feeds.items()}
        if self._session is None:
            self._session = v1.Session(graph=self._graph, config=self._config)
            for step in self._steps:
                self._session.run(step, given | self._files)
        results = self._session.run([self._renamed.get(name, name) for name in fetches.values()], given | self._files)
        return {name: _as_array(x) for name, x in zip(fetches, results)}


def _with_unused_steps_zeroed(graph: Any) -> dict[str, str]:
    """BlockLSTM leaves its gates past `seq_len_max` as whatever was in memory. Returns the tensors' stand-ins."""
    stand_ins = {}
    for op in [op for op in graph.get_operations() if op.type in ("BlockLSTM", "BlockLSTMV2")]:
        for tensor in op.outputs:
            readers = list(tensor.consumers())
            is_used = tf.range(tf.shape(tensor, tf.int64)[0]) < op.inputs[0]
            defined = tf.where(is_used[:, None, None], tensor, tf.zeros((), tensor.dtype))
            for reader in readers:
                for position in [position for position, x in enumerate(reader.inputs) if x is tensor]:
                    reader._update_input(position, defined)
            stand_ins[tensor.name] = defined.name
    return stand_ins


def _as_array(result: Any) -> Any:
    array = np.asarray(result, object if isinstance(result, bytes) else None)
    return array.view(array.dtype[0]) if array.dtype.names else array  # quantised types wrap an integer


def _node_of(tensor: str) -> str:
    return tensor.removeprefix("^").partition(":")[0]


def _inlined(graph_def: Any, roots: Iterable[str]) -> Any:
    """With the bodies of calls in their place, so that their tensors can be fetched."""
    if not any(node.op in _CALLS for node in graph_def.node):
        return graph_def
    meta_graph, config = v1.MetaGraphDef(graph_def=graph_def), v1.ConfigProto()
    names = {node.name for node in graph_def.node}
    meta_graph.collection_def["train_op"].node_list.value.extend(sorted(names.intersection(map(_node_of, roots))))
    options = config.graph_options.rewrite_options
    options.optimizers.append("function")
    options.min_graph_nodes = -1
    return tf_optimizer.OptimizeGraph(config, meta_graph)


def _between(graph_def: Any, inputs: Mapping[str, Type], roots: Sequence[str]) -> tuple[Any, dict[str, str]]:
    """The nodes that `roots` need given `inputs`, and the placeholder that stands for each input."""

    def is_fed(name: str) -> bool:
        return tensor_name(name.removeprefix("^")) in inputs

    nodes, needed = {node.name: node for node in graph_def.node}, set()
    pending = [root for root in roots if not is_fed(root)]
    while pending:
        if (name := _node_of(pending.pop())) not in needed:
            needed.add(name)
            pending += [tensor for tensor in nodes[name].input if not is_fed(tensor)]
    part, renamed = v1.GraphDef(versions=graph_def.versions), {}
    for tensor, type in inputs.items():
        name = tensor.removesuffix(":0")
        if (old := nodes.get(name)) is not None and not old.input:
            needed.add(name)  # it can be fed as it is, and a variable has to stay one
        else:
            name = f"{tensor.replace(':', '_')}_fed" if name in needed or ":" in name else name
            placeholder = part.node.add(name=name, op="Placeholder")
            placeholder.attr["dtype"].type = tf.as_dtype(type.dtype).as_datatype_enum
        renamed[tensor] = f"{name}:0"
    for old in (node for node in graph_def.node if node.name in needed):
        node = part.node.add()
        node.CopyFrom(old)
        node.input[:] = [renamed.get(tensor_name(x), x) for x in old.input if not (x[:1] == "^" and is_fed(x))]
    functions = {function.signature.name: function for function in graph_def.library.function}
    pending = [name for node in part.node for name in (node.op, *functions_named_by(node))]
    while pending:
        if function := functions.pop(pending.pop(), None):
            part.library.function.append(function)
            pending += [name for node in function.node_def for name in (node.op, *functions_named_by(node))]
    return part, renamed
