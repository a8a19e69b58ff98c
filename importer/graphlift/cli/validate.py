"""graphlift validate"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import graphlift
from graphlift.cli.options import (
    Atol,
    BatchSize,
    Data,
    Inputs,
    Json,
    MinSnr,
    Model,
    Outputs,
    Pixels,
    Plugin,
    Rtol,
    Scheduler,
    Shape,
    Signature,
    Tags,
    Texts,
    data_set,
    select,
)
from graphlift.cli.terminal import progress_bar, say, show, show_json
from graphlift.errors import InputError

_EXIT_CODES = {"match": 0, "rounding": 0, "differ": 1, "unchecked": 2}


def validate(
    model: Model,
    converted: Annotated[Path | None, Argument(help="A conversion of MODEL, by any tool.")] = None,
    data: Data = None,
    pixels: Pixels = None,
    expected: Annotated[Texts, Option(metavar="RESULTS", help="Recorded results, in place of MODEL's engine.")] = None,
    pair: Annotated[Texts, Option(metavar="OLD=NEW", help="A tensor's name in MODEL and in CONVERTED.")] = None,
    rtol: Rtol = None,
    atol: Atol = None,
    lossy: Annotated[bool, Option("--lossy", help="Judge a quantised or half model by its outputs' noise.")] = False,
    min_snr: MinSnr = None,
    state: Annotated[bool, Option("--state", help="Also compare calls in a row, which carry the state.")] = False,
    seed: Annotated[int, Option(min=0, help="For the inputs that are made up without --data.")] = 0,
    html: Annotated[Path | None, Option(help="Write the report as one page.")] = None,
    reproducer: Annotated[Path | None, Option(metavar="DIR", help="Write the failing node, with its data.")] = None,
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
    """Find the node where two runs of a model differ.

    MODEL is compared with its own engine, with CONVERTED, or with --expected results.
    """
    from graphlift.data.batching.streaming import surrounded

    with progress_bar(f"validating {converted or model}") as advance, surrounded(plugin, advance):
        chosen = select(model, inputs, outputs, shape, signature, tags, plugin)
        report = graphlift.validate(
            chosen.source,
            data_set(data, pixels),
            converted=converted,
            expected=expected,
            inputs=chosen.inputs,
            outputs=chosen.outputs,
            shapes=chosen.shapes,
            names=dict(map(_pair, pair or ())),
            rtol=rtol,
            atol=atol,
            lossy=lossy,
            min_snr=min_snr,
            state=state,
            seed=seed,
            batch_size=batch_size,
            scheduler=scheduler,
        )
    show_json(report.to_json()) if json else show(str(report))
    if html:
        report.save_html(html)
        say(f"wrote {html}")
    if reproducer and report.first_divergence and report.first_divergence.nodes:
        report.save_reproducer(reproducer)
        say(f"wrote {reproducer}")
    elif reproducer:
        say("no node is at fault, so no reproducer was written")
    raise Exit(_EXIT_CODES[report.verdict])


def _pair(text: str) -> tuple[str, str]:
    old, equals, new = text.partition("=")
    if not equals:
        raise InputError(f"--pair takes OLD=NEW, not {text!r}")
    return old.strip(), new.strip()
