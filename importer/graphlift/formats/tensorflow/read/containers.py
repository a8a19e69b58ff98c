"""GraphDef, MetaGraph and SavedModel files, binary or text, opened as one kind of thing."""

from __future__ import annotations

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphlift.errors import InputError, ModelError
from graphlift.formats import wire
from graphlift.formats.files import beside
from graphlift.formats.tensorflow.protos import AssetFileDef, GraphDef, MetaGraphDef, SavedModel

INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")

# A text file's first field says which message it is.
_TEXT_FIELDS = {
    b"node": GraphDef, b"library": GraphDef, b"versions": GraphDef, b"version": GraphDef,
    b"meta_info_def": MetaGraphDef, b"graph_def": MetaGraphDef,
    b"saved_model_schema_version": SavedModel, b"meta_graphs": SavedModel,
}  # fmt: skip
_FIRST_FIELD = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\n]*+)*+(%b)\s*[:{<]" % b"|".join(_TEXT_FIELDS))

# The field numbers that lead from a GraphDef to `tensor_content`, in its nodes and in its functions'.
_CONTENTS = ((1, 5, 2, 8, 4), (2, 1, 3, 5, 2, 8, 4))
_TO_GRAPH_DEF = {GraphDef: (), MetaGraphDef: (2,), SavedModel: (2, 2)}


@dataclass(frozen=True)
class Container:
    kind: str  # GraphDef, MetaGraph or SavedModel
    graph_def: Any
    meta_graph: Any  # empty for a bare GraphDef
    tag_sets: list[list[str]]  # of every graph in the file
    data: memoryview
    file: Path | None

    def content(self, tensor: Any) -> bytes | memoryview:
        return wire.payload(tensor, "tensor_content", self.data)

    @property
    def checkpoint_prefix(self) -> str | None:
        if self.file is None or self.kind == "GraphDef":
            return None
        return "variables/variables" if self.kind == "SavedModel" else self.file.stem

    @property
    def checkpoint_files(self) -> list[str]:
        """Its index and shards, by their paths from the model's folder."""
        if self.file is None or self.checkpoint_prefix is None:
            return []
        folder, prefix = self.file.parent, glob.escape(self.checkpoint_prefix)
        paths = [path for part in ("index", "data-*") for path in folder.glob(f"{prefix}.{part}")]
        return sorted(path.relative_to(folder).as_posix() for path in paths)

    @property
    def signatures(self) -> dict[str, dict[str, dict[str, str]]]:
        """Key -> inputs or outputs -> name -> tensor."""
        return {
            key: {"inputs": _tensors(signature.inputs), "outputs": _tensors(signature.outputs)}
            for key, signature in sorted(self.meta_graph.signature_def.items())
            if not key.startswith("__saved_model_")
        }

    @property
    def init_ops(self) -> list[str]:
        """What TensorFlow's loader runs once the variables are restored."""
        meta = self.meta_graph
        if INIT_SIGNATURE in meta.signature_def:
            names = list(_tensors(meta.signature_def[INIT_SIGNATURE].outputs).values())
        else:
            lists = [
                meta.collection_def[key].node_list.value for key in _INIT_COLLECTIONS if key in meta.collection_def
            ]
            names = list(lists[0]) if lists else []
        return [name.partition(":")[0] for name in names]

    @property
    def assets(self) -> dict[str, str]:
        """Tensor -> the path, from the model's folder, that it is fed at load."""
        meta, key = self.meta_graph, "saved_model_assets"
        packed = meta.collection_def[key].any_list.value if key in meta.collection_def else ()
        assets = meta.asset_file_def or [wire.parse(AssetFileDef, memoryview(item.value), ()) for item in packed]
        return {asset.tensor_info.name: f"assets/{asset.filename}" for asset in assets}

    def files(self) -> dict[str, bytes | memoryview]:
        """The graph, and then its checkpoint and assets, by their paths from the model's folder."""
        if self.file is None:
            return {"model.pb": self.data}
        names = sorted([*self.checkpoint_files, *self.assets.values()])
        paths = {name: beside(self.file, name) for name in names}
        return {self.file.name: self.data} | {name: path.read_bytes() for name, path in paths.items() if path.is_file()}


def _tensors(infos: Any) -> dict[str, str]:
    """A sparse or ragged tensor is passed as its components."""
    found: dict[str, str] = {}
    for key, info in sorted(infos.items()):
        if info.HasField("coo_sparse"):
            parts = ("indices", "values", "dense_shape")
            found |= {f"{key}/{part}": getattr(info.coo_sparse, f"{part}_tensor_name") for part in parts}
        elif info.HasField("composite_tensor"):
            found |= _tensors({f"{key}/{i}": part for i, part in enumerate(info.composite_tensor.components)})
        else:
            found[key] = info.name
    return found


def is_text(data: memoryview) -> bool:
    """Whether `data` starts like one of TensorFlow's messages in text format."""
    return bool(_FIRST_FIELD.match(data))


def open_container(data: memoryview, file: Path | None, tags: str | Sequence[str] | None) -> Container:
    message = _parse_text(data) if is_text(data) else _parse_binary(data)
    if isinstance(message, GraphDef):
        kind, graphs = "GraphDef", [MetaGraphDef()]
    else:
        kind, graphs = (
            ("MetaGraph", [message]) if isinstance(message, MetaGraphDef) else ("SavedModel", message.meta_graphs)
        )
    tag_sets = [sorted(graph.meta_info_def.tags) for graph in graphs]
    meta_graph = graphs[_choose(tag_sets, tags)]
    graph_def = message if kind == "GraphDef" else meta_graph.graph_def
    if not graph_def.node:
        raise ModelError(f"the {kind} has no nodes")
    return Container(kind, graph_def, meta_graph, tag_sets, data, file)


def _choose(tag_sets: list[list[str]], tags: str | Sequence[str] | None) -> int:
    if not tag_sets:
        raise ModelError("the SavedModel holds no graph")
    if tags is None and len(tag_sets) == 1:
        return 0
    listed = tags if isinstance(tags, str) else ",".join(tags or ["serve"])
    wanted = sorted({*map(str.strip, listed.split(","))})
    if wanted not in tag_sets:
        known = " or ".join(repr(",".join(tag_set)) for tag_set in tag_sets if tag_set)
        raise InputError(f"no graph has the tags {','.join(wanted)!r}; {f'choose {known}' if known else 'it has none'}")
    return tag_sets.index(wanted)


def _parse_text(data: memoryview) -> Any:
    from google.protobuf import text_format

    first_field = _FIRST_FIELD.match(data)
    assert first_field
    kind = _TEXT_FIELDS[first_field[1]]
    try:
        return text_format.Parse(str(data, "utf-8-sig"), kind(), allow_unknown_field=kind is not GraphDef)
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise ModelError(f"the text graph does not parse: {error!s:.300}") from None


def _parse_binary(data: memoryview) -> Any:
    def parsed(kind: Any) -> Any:
        return wire.parse(kind, data, [_TO_GRAPH_DEF[kind] + path for path in _CONTENTS])

    if bytes(data[:1]) == b"\x08":  # Only a SavedModel starts with a number.
        return parsed(SavedModel)
    # The three messages share their first field numbers, so the right one is that whose graph has named nodes.
    try:
        graph_def = parsed(GraphDef)
        if graph_def.node and graph_def.node[0].name and graph_def.node[0].op.isidentifier():
            return graph_def
    except ModelError:
        pass
    for kind in (MetaGraphDef, SavedModel):
        try:
            message = parsed(kind)
        except ModelError:
            continue
        if any(graph.graph_def.node for graph in getattr(message, "meta_graphs", [message])):
            return message
    return parsed(GraphDef)
