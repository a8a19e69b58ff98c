"""The `fast` extra: kernels that LLVM compiles, run one after another with no Python between them.

`lowering` and `regions` choose what is compiled. A `program` runs a region, by the steps that `tracing` finds for it.
`makers` gives the steps for each op, whose kernels are written in `language`.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphlift.ir import Array, Graph, Node, Shape
from graphlift.passes import fragile_values
from graphlift.runtime.fast import makers  # noqa: F401 (importing it registers them)
from graphlift.runtime.fast.lowering import lowered
from graphlift.runtime.fast.nibbles import nibble_product, with_nibble_products
from graphlift.runtime.fast.program import Program
from graphlift.runtime.fast.regions import Region, divided
from graphlift.runtime.fast.selection import is_taken
from graphlift.runtime.plan import Plan, Wrap
from graphlift.runtime.preparing import may_copy_weights
from graphlift.runtime.tasks import Task

__all__ = ["plan", "with_nibble_products"]


def plan(graph: Graph, shapes: Sequence[Shape], wrap: Wrap | None, arenas: list[Array]) -> Plan:
    """A plan for all inputs that fit these shapes, in which None stands for any length.

    `arenas` is where the plans of one graph leave their memory between runs.
    """
    may_pack = may_copy_weights(graph)
    graph = lowered(graph, shapes)
    fragile = fragile_values(graph)

    def is_compiled(node: Node) -> bool:
        has_weights = node.op.traits.products and any(x.is_constant for x in node.operands[:2])
        return is_taken(node) and (may_pack or not has_weights or node.op is nibble_product)

    def as_task(region: Region) -> Task:
        last = region.nodes[-1]
        whole = Node(last.op, (), {}, (), last.origin)  # for messages to name
        whole.is_tuple = True
        return Task(whole, Program(region, fragile, arenas, wrap), region.inputs, region.outputs, "program")

    def schedule(graph: Graph) -> list[Node | Task]:
        return [as_task(part) if isinstance(part, Region) else part for part in divided(graph, is_compiled)]

    return Plan(graph, wrap, schedule)
