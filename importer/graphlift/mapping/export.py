"""Export tables, and lowering a graph through one until only the target's own nodes are left."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from graphlift import passes
from graphlift.errors import UnsupportedError
from graphlift.ir import Graph, Node, Type, Value, dtypes, trace
from graphlift.ir.tracing import as_value
from graphlift.ir.types import merge_shapes
from graphlift.mapping.advice import advice_for
from graphlift.mapping.table import Function, Row, Table
from graphlift.ops.core.definition import OPS, Op, Traits, Values
from graphlift.ops.core.evaluation import expand
from graphlift.passes import replay, rewrite

asked_version: ContextVar[int | None] = ContextVar("version", default=None)
exporting: ContextVar[ExportTable] = ContextVar("table")  # the table that a graph is being lowered through


def _foreign(
    *inputs: Any, op: str, attrs: Mapping[str, Any], types: tuple[Type, ...], since: int, random: bool = False
) -> Any:
    raise UnsupportedError(f"{op} is a node of a file being written, and cannot be run")


# A node of the target format. The op is marked random so that no pass tries to compute it. Its attribute `random` says
# whether this node really draws numbers, in which case it must not be merged with an equal one.
FOREIGN: Op[Values] = Op("_foreign", _foreign, Traits(containers=True, random=True))
FOREIGN.rule(lambda *inputs, types, **_: types)
FOREIGN_EFFECT: Op[Values] = Op("_foreign_effect", _foreign, Traits(containers=True, effect=True))
FOREIGN_EFFECT.rule(lambda *inputs, types, **_: types)
# They are left out of the op set. Otherwise a native file could have any node written into a converted model.
del OPS[FOREIGN.name], OPS[FOREIGN_EFFECT.name]


class ExportTable(Table):
    """graphlift's ops, in terms of a framework's.

    A row takes the op's inputs and attributes. It returns values built with `node` and with other ops, which are
    exported in turn, or NotImplemented. A row may also use the inputs of the nodes that made its inputs, to write
    several nodes as one. Where there is no row, or it returns NotImplemented, the op goes to its row in `to_any`,
    and failing that a composite is written as its body.
    """

    widest_float = dtypes.FLOAT64  # the shared rows for special functions and linear algebra compute in it

    def __init__(self, name: str, target: str, control_flow: Mapping[str, str] | None = None) -> None:
        super().__init__(name)
        self.target = target
        self._control_flow = control_flow or {}  # the target's names for the ops that the writer itself handles

    def op(self, *ops: Op[Any], to: str | None = None) -> Callable[[Function], Function]:
        def declare(function: Function) -> Function:
            for op in ops:
                self.add(Row(op.name, function, to=to))
            return function

        return declare

    def same(self, **renames: Op[Any]) -> None:
        """Declare rows that only rename: `same(Add=ops.add)`."""
        for name, op in renames.items():
            self.op(op, to=name)(lambda *inputs, _name=name, _op=op: self.node(_name, *inputs, like=_op(*inputs)))

    def node(self, op: str, /, *inputs: Any, like: Type | Value | None = None, since: int = 0, **attrs: Any) -> Value:
        """A target node with one output, of the type `like`: by default, the first input's dtype in any shape.

        The values that a row returns take their shapes from the node that it exports, so only dtypes, and the shapes
        that later ops in the row need, have to be given. `since` is the first opset that has the node as written.
        """
        like = Type(as_value(inputs[0]).dtype) if like is None else like
        return self.nodes(op, *inputs, like=[like], since=since, **attrs)[0]

    def nodes(
        self, op: str, /, *inputs: Any, like: Sequence[Type | Value], since: int = 0, effect: bool = False, **attrs: Any
    ) -> Values:
        """A target node with several outputs, or none. Attributes that are None are left out."""
        if not self.allows(since):
            raise UnsupportedError(f"{op} needs opset {since}")
        types = [x if isinstance(x, Type) else x.type for x in like]
        given = {name: attr for name, attr in attrs.items() if attr is not None}
        results: Values = (FOREIGN_EFFECT if effect else FOREIGN)(*inputs, op=op, attrs=given, types=types, since=since)
        return results

    def allows(self, version: int) -> bool:
        """Whether a row may use what came with `version`: it may, unless the user asked for an older one."""
        return (asked := asked_version.get()) is None or version <= asked

    def lower(self, graph: Graph, version: int | None = None) -> Graph:
        """`graph` as target nodes, `cond` and `while_loop`. One error lists every node that cannot be written."""
        refusals, new = Refusals(self.target), dict[Value | None, Value]()

        def visitor(wanted: Mapping[Value, Type], root: Node | None, depth: int, is_random: bool) -> Any:
            def visit(node: Node, inputs: list[Any]) -> Any:
                new.update(zip(node.inputs, inputs))
                types = [_refined(value.type, wanted.get(value)) for value in node.outputs]
                if node.op in (FOREIGN, FOREIGN_EFFECT):
                    return node.op(*inputs, **{**node.attrs, "types": types, "random": is_random})
                if node.op.rebuild:
                    return None
                try:
                    if depth > 24:
                        raise UnsupportedError(f"the export rows for {node.op.name} use that op again, without end")
                    (pieces,), outer = trace(lambda: self._apply(node))
                    pieces = passes.fold(pieces, for_file=True)
                    _check_results(node, list(pieces.outputs.values()))
                except UnsupportedError as error:
                    advice = advice_for(error, "--shape or shapes= may make it so")
                    refusals.add(root or node, error.cause + advice)
                    return FOREIGN(*inputs, op="", attrs={}, types=types, since=0)
                results = dict(zip(pieces.outputs.values(), types, strict=True))
                inner = visitor(results, root or node, depth + 1, node.is_random)
                return replay(pieces, [new[value] for value in outer], inner)

            return visit

        version_token, table_token = asked_version.set(version), exporting.set(self)
        try:
            lowered = rewrite(graph, visitor({}, None, 0, False))
        finally:
            asked_version.reset(version_token)
            exporting.reset(table_token)
        refusals.check()
        return lowered

    def _apply(self, node: Node) -> Any:
        for table in self, to_any:
            row = table.find(node.op.name)
            results = row.function(*node.inputs, **node.attrs) if row else NotImplemented
            if results is not NotImplemented:
                return results
        if node.op.body:
            return expand(node, node.inputs)
        raise UnsupportedError(f"{self.target} has nothing to express {node.op.name} with")


to_any = ExportTable("to_any", "any format")  # rows that spell an op with other ops, and no target's nodes


def written_as(table: ExportTable, op: Op[Any]) -> str | None:
    """The target's op that `op` becomes, "a composition" of several, or None where it cannot be written."""
    if op.rebuild:
        return table._control_flow.get(op.name)
    row = table.find(op.name)
    if row and row.to:
        return str(row.to)
    return "a composition" if row or op.body or to_any.find(op.name) else None


class Refusals:
    """Collects why nodes cannot be written, so that one error names them all."""

    def __init__(self, target: str) -> None:
        self._target = target
        self._nodes: dict[str, dict[str, None]] = {}

    def add(self, node: Node, cause: str) -> None:
        self._nodes.setdefault(cause, {})[str(node)] = None

    def check(self) -> None:
        lines = [
            f"  {next(iter(nodes))}{f' and {len(nodes) - 1} more' * (len(nodes) > 1)}: {cause}"
            for cause, nodes in self._nodes.items()
        ]
        if lines:
            raise UnsupportedError("\n".join([f"cannot be written as {self._target}:", *lines]))


def _check_results(node: Node, results: list[Value]) -> None:
    if len(results) != len(node.outputs):
        raise UnsupportedError(f"the row for {node.op.name} gives {len(results)} results, not {len(node.outputs)}")
    for found, wanted in zip(results, node.outputs):
        if (found.dtype, found.type.nest) != (wanted.dtype, wanted.type.nest):
            raise UnsupportedError(f"the row for {node.op.name} gives {found.type}, not {wanted.type}")


def _refined(found: Type, wanted: Type | None) -> Type:
    if wanted is None:
        return found
    return wanted if wanted.nest else found.with_shape(merge_shapes(wanted.shape, found.shape))
