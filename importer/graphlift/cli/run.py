"""graphlift run"""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from graphlift.cli.options import Data, Inputs, Json, Model, Outputs, Plugin, Shape, Signature, Tags, select
from graphlift.cli.terminal import say, show, show_json, table
from graphlift.errors import InputError

_SLOWEST = 15


def run(
    model: Model,
    data: Data = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Write the results to an .npz or .json file.")] = None,
    profile: Annotated[bool, Option("--profile", help="Also show the time by op and by node.")] = False,
    inputs: Inputs = None,
    outputs: Outputs = None,
    shape: Shape = None,
    signature: Signature = None,
    tags: Tags = None,
    plugin: Plugin = None,
    json: Json = False,
) -> None:
    """Run a model on NumPy."""
    from graphlift.api import costs
    from graphlift.data.results import as_json, save_results
    from graphlift.data.samples import by_name, read_samples

    chosen = select(model, inputs, outputs, shape, signature, tags, plugin)
    sample, *others = read_samples(data or {})
    if others:
        raise InputError("give one sample")
    named = [name for name in sample.feeds if isinstance(name, str)]
    graph = replace(chosen, inputs=chosen.inputs or named or None).load()
    feeds = by_name(sample.feeds, list(graph.inputs), "inputs")
    results = graph.run(feeds)
    if output:
        save_results(results, output)
    elif json:
        show_json(as_json(results))
    else:
        for name, result in results.items():
            show(f"{name}: {_described(result)}")
    if profile:
        say(_profile_tables(costs.profile(graph, feeds)))


def _described(result: Any) -> str:
    return f"{result.dtype}{list(result.shape)}\n{result}" if hasattr(result, "dtype") else str(result)


def _profile_tables(seconds: dict[Any, float]) -> str:
    total, by_op = sum(seconds.values()) or 1, Counter[str]()
    for origin, time in seconds.items():
        by_op.update({origin.op: time})

    def share(time: float) -> tuple[str, str]:
        return f"{time * 1e3:.3f} ms", f"{time / total:.1%}"

    ops = [(op, *share(time)) for op, time in [*by_op.most_common(), ("total", by_op.total())]]
    nodes = [(*origin, *share(time)) for origin, time in list(seconds.items())[:_SLOWEST]]
    return f"{table('time by op', ops, numbers_from=1)}\n{table('slowest nodes', nodes, numbers_from=2)}"
