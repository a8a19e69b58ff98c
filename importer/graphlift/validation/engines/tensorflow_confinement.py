"""Making a GraphDef fit for TensorFlow to run: it may do what graphlift would, and read only the model's own files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import re2

from graphlift import mapping
from graphlift.formats.exporting import FreshNames
from graphlift.formats.tensorflow.op_defs import op_def
from graphlift.validation.engines.engine import EngineError

VOCABULARY_READERS = ("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
_FORMATTING = "StringFormat"  # it only builds the text of a `tf.print`, which graphlift drops
_CALL_OPTIONS = {"config", "config_proto", "executor_type"}


def functions_named_by(node: Any) -> Iterator[str]:
    return (f.name for attr in node.attr.values() for f in (attr.func, *attr.list.func) if f.name)


def confine(graph_def: Any, checkpoints: Iterable[str], vocabularies: Iterable[str]) -> None:
    """Refuse any op that graphlift has no row for. The ops that read files are left able to open only these paths."""
    library = graph_def.library.function
    functions = {function.signature.name for function in library if not op_def(function.signature.name)}
    readable = {"RestoreV2": (0, list(checkpoints))} | dict.fromkeys(VOCABULARY_READERS, (1, list(vocabularies)))
    for nodes, output in [(graph_def.node, ""), *((function.node_def, ":output:0") for function in library)]:
        names = FreshNames(node.name for node in nodes)
        for node in list(nodes):
            is_known = node.op in functions or node.op in (*readable, _FORMATTING) or mapping.tensorflow.find(node.op)
            for op in [node.op] * (not is_known) + sorted(set(functions_named_by(node)) - functions):
                raise EngineError(f"it is not given to TensorFlow, because {node.name!r} would run {op}")
            _silence(node)
            if node.op in readable:
                position, paths = readable[node.op]
                gate = nodes.add(name=names.fresh(f"{node.name}/confined"), input=[node.input[position]])
                _pass_only(gate, paths)
                node.input[position] = gate.name + output


def _silence(node: Any) -> None:
    """Drop devices, options for the runtime, and printing, which would send the model's text to the terminal."""
    node.device, dropped = "", {"_class", "_output_shapes", *_CALL_OPTIONS}
    if node.op in ("Print", "PrintV2"):
        is_print = node.op == "Print"
        waited_for = [f"^{name.removeprefix('^').partition(':')[0]}" for name in node.input[is_print:]]
        node.op, node.input[is_print:] = "Identity" if is_print else "NoOp", waited_for
        dropped = set(node.attr) - {"T"}
    for name in dropped.intersection(node.attr):
        del node.attr[name]


def _pass_only(gate: Any, paths: list[str]) -> None:
    """A file name may be computed, so it is checked as the graph runs: any but these becomes empty."""
    gate.op = "StaticRegexReplace"
    gate.attr["pattern"].s = f"(?s)^(?:({'|'.join(map(re2.escape, paths))})|.*)$".encode()
    gate.attr["rewrite"].s = rb"\1"
    gate.attr["replace_global"].b = False
