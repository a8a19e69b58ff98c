"""graphlift run"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from graphlift.cli.options import (
    BatchSize,
    Data,
    Inputs,
    Json,
    Model,
    Outputs,
    Pixels,
    Plugin,
    Scheduler,
    Shape,
    Signature,
    Tags,
    data_set,
    select,
)
from graphlift.cli.terminal import held_back, progress_bar, say, table
from graphlift.errors import one_line, printable

if TYPE_CHECKING:
    from graphlift.api.graph import Graph
    from graphlift.data.feeds.samples import DataSet

_SLOWEST = 15
_SHOWN = 1000  # elements, beyond which NumPy prints only an array's edges
_EDGE = 3


def run(
    model: Model,
    data: Data = None,
    pixels: Pixels = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="PATH", help="An .npz, .npy or .json file, or a folder.")
    ] = None,
    profile: Annotated[bool, Option("--profile", help="Also show the time by op and by node.")] = False,
    state: Annotated[bool, Option("--state", help="Carry the model's state from each sample to the next.")] = False,
    batch_size: BatchSize = None,
    scheduler: Scheduler = None,
    inputs: Inputs = None,
    outputs: Outputs = None,
    shape: Shape = None,
    signature: Signature = None,
    tags: Tags = None,
    plugin: Plugin = None,
    json: Json = False,
) -> None:
    """Run a model on NumPy."""
    from graphlift.api.state import state_notice
    from graphlift.data.batching.streaming import Streaming, running, surrounded
    from graphlift.data.results.columns import by_sample
    from graphlift.data.results.writing import json_text, save_results

    chosen = select(model, inputs, outputs, shape, signature, tags, plugin)
    samples = data_set(data, pixels)
    named = [name for name in samples.first.feeds if isinstance(name, str)] if samples else []
    graph = replace(chosen, inputs=chosen.inputs or named or None).load()
    samples = samples or _made_up(graph)
    if not state and (notice := state_notice(graph, "carries it from sample to sample")):
        say(f"warning: {notice}")
    first_feeds: list[Mapping[Any, Any]] = []

    def noted(outcomes: Iterable[Any]) -> Iterator[Any]:
        for batch, results in outcomes:
            first_feeds[:] = first_feeds or [batch.feeds]
            yield batch, results

    with held_back() as out, progress_bar(f"running {model}") as advance, surrounded(plugin, advance):
        how = Streaming(
            batch_size, scheduler, Path(output).absolute().parent if output else Path(), carries_state=state
        )
        with running(graph, samples, how) as outcomes:
            if output:
                save_results(noted(outcomes), output, len(graph.outputs), samples.is_named)
            else:
                out.writelines((json_text if json else _lines)(by_sample(noted(outcomes))))
    if profile:
        from graphlift.api import costs

        say(_profile_tables(costs.profile(graph, first_feeds[0])))


def _made_up(graph: "Graph") -> "DataSet":
    from graphlift.data.feeds.made_up import seeded_samples
    from graphlift.data.feeds.samples import DataSet

    if not graph.inputs:
        return DataSet({})
    feeds = seeded_samples(graph)[0].feeds
    say(f"warning: no --data was given, so these results are for made-up values of {', '.join(map(repr, feeds))}")
    return DataSet(feeds)


def _lines(samples: Iterable[tuple[str | None, Mapping[str, Any]]]) -> Iterator[str]:
    for sample, results in samples:
        for name, result in results.items():
            label = name if sample is None else f"{sample}/{name}"
            yield printable(f"{one_line(label)}: {_described(result)}\n")


def _described(result: Any) -> str:
    import numpy as np

    from graphlift.data.results.columns import Column

    if not isinstance(result, Column):
        return f"{result.dtype}{list(result.shape)}\n{result}" if hasattr(result, "dtype") else str(result)
    if isinstance(ends := result.ends(_EDGE + 1), list):
        gap = f", ... {result.rows - 2 * _EDGE:,} more ..., "
        return str(ends) if len(ends) == result.rows else f"{str(ends[:_EDGE])[:-1]}{gap}{str(ends[-_EDGE:])[1:]}"
    is_short = result.rows * ends[:1].size <= _SHOWN
    text = str(result.ends(_SHOWN)) if is_short else np.array2string(ends, threshold=0, edgeitems=_EDGE)
    return f"{ends.dtype}{[result.rows, *ends.shape[1:]]}\n{text}"


def _profile_tables(seconds: dict[Any, float]) -> str:
    total, by_op = sum(seconds.values()) or 1, Counter[str]()
    for origin, time in seconds.items():
        by_op.update({origin.op: time})

    def share(time: float) -> tuple[str, str]:
        return f"{time * 1e3:.3f} ms", f"{time / total:.1%}"

    ops = [(op, *share(time)) for op, time in [*by_op.most_common(), ("total", by_op.total())]]
    nodes = [(*origin, *share(time)) for origin, time in list(seconds.items())[:_SLOWEST]]
    return f"{table('time by op', ops, numbers_from=1)}\n{table('slowest nodes', nodes, numbers_from=2)}"
