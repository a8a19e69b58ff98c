"""graphlift inspect"""

from collections.abc import Iterator
from json import dumps
from typing import Annotated, Any

from typer import Option

from graphlift.cli.options import Inputs, Json, Model, Outputs, Plugin, Shape, Signature, Tags, select
from graphlift.cli.terminal import amount, show, show_json, table
from graphlift.errors import one_line
from graphlift.formats.record import formats


def inspect(
    model: Model,
    nodes: Annotated[bool, Option("--nodes", help="List every tensor, with its node's inputs and attributes.")] = False,
    targets: Annotated[
        bool | None, Option(help="Try writing each format, to a scratch folder. By default, if the model is small.")
    ] = None,
    inputs: Inputs = None,
    outputs: Outputs = None,
    shape: Shape = None,
    signature: Signature = None,
    tags: Tags = None,
    plugin: Plugin = None,
    json: Json = False,
) -> None:
    """Show a model's inputs, outputs, ops, weights and problems."""
    from graphlift.api.summary import summarize

    chosen = select(model, inputs, outputs, shape, signature, tags, plugin)
    summary = summarize(chosen.source, chosen.inputs, chosen.outputs, chosen.shapes, nodes, targets)
    show_json(summary) if json else show("\n\n".join(filter(None, _sections(str(model), summary))))


def _sections(title: str, summary: dict[str, Any]) -> Iterator[str]:
    weights = f"{summary['weights']:,} elements, {amount(summary['weight_bytes'], 'B')}"
    yield table(title, {"format": summary["format"], **summary["facts"], "weights": weights}.items())
    for side in ("inputs", "outputs"):
        yield table(side, ((name, tensor["type"]) for name, tensor in summary[side].items()))
    state = summary.get("state", {})
    yield table("state, which --state carries from call to call", ((name, x["type"]) for name, x in state.items()))
    for key, sides in summary["signatures"].items():
        rows = [(side[:-1], name, tensor) for side, names in sides.items() for name, tensor in names.items()]
        yield table(f"signature {key}", rows)
    yield "ops in the file\n  " + ", ".join(f"{one_line(op)} ×{count}" for op, count in summary["ops"].items())
    if costs := summary.get("costs"):
        keys = ("nodes", "parameters", "parameter_bytes", "output_bytes", "flops", "is_partial")
        total = {key: sum(cost[key] for cost in costs.values()) for key in keys}
        heading = ("op", "nodes", "parameters", "their memory", "outputs' memory", "FLOPs")
        note = "; + where sizes are open or loops repeat" if total["is_partial"] else ""
        costed = [heading, *(_cost_row(op, cost) for op, cost in [*costs.items(), ("total", total)])]
        yield table(f"cost of the outputs, an open batch size taken as 1{note}", costed, numbers_from=1)
    yield table("tensors", ((name, x["type"], _call(x)) for name, x in summary.get("tensors", {}).items()))
    if "targets" in summary:
        yield "\n".join(["can be written as", *(_target(*entry) for entry in summary["targets"].items())])
    elif not summary["problem"]:
        yield "pass --targets to find out which formats it can be written in"
    yield table("unsupported ops, with one node of each", summary["unsupported"].items())
    if summary["problem"]:
        yield f"as it stands, it cannot be imported: {summary['problem']}"


def _call(tensor: dict[str, Any]) -> str:
    attributes = (f"{name}={dumps(value, ensure_ascii=False)}" for name, value in tensor["attributes"].items())
    arguments = ", ".join([*map(str, tensor["inputs"]), *attributes])
    return f"{tensor['op']}({arguments})" if arguments else str(tensor["op"])


def _target(format: str, obstacle: str | None) -> str:
    answer = "yes" if obstacle is None else "no: " + obstacle.replace("\n", "\n" + " " * 16)
    return f"  {formats()[format].title:<16}{answer}"


def _cost_row(op: str, cost: dict[str, int]) -> tuple[str, ...]:
    more = "+" if cost["is_partial"] else ""
    sizes = amount(cost["parameter_bytes"], "B"), amount(cost["output_bytes"], "B") + more
    return op, f"{cost['nodes']:,}", f"{cost['parameters']:,}", *sizes, amount(cost["flops"]) + more
