"""graphlift convert"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from graphlift.cli.options import (
    Atol,
    Data,
    Inputs,
    Json,
    Model,
    Outputs,
    Plugin,
    Rtol,
    Shape,
    Signature,
    Tags,
    Texts,
    listed,
    select,
)
from graphlift.cli.terminal import progress, say, show, show_json, table
from graphlift.formats.record import writers

_TARGETS = ", ".join(f"{writer.suffix or 'a folder'} for {writer.title}" for writer in writers())


def convert(
    model: Model,
    out: Annotated[str, Argument(help=f"Its name chooses the format: {_TARGETS}.")],
    opset: Annotated[int | None, Option(help="ONNX's opset, from 13. By default 18, or what an op needs.")] = None,
    inputs_as_nchw: Annotated[Texts, Option(metavar="A,B", help="NHWC inputs to be fed as NCHW.")] = None,
    outputs_as_nchw: Annotated[Texts, Option(metavar="A,B", help="NHWC outputs to be returned as NCHW.")] = None,
    verify: Annotated[bool, Option(help="Run both files and compare them, before OUT is replaced.")] = True,
    data: Data = None,
    rtol: Rtol = None,
    atol: Atol = None,
    inputs: Inputs = None,
    outputs: Outputs = None,
    shape: Shape = None,
    signature: Signature = None,
    tags: Tags = None,
    plugin: Plugin = None,
    json: Json = False,
) -> None:
    """Write a model in another format, and verify the result."""
    from graphlift.validation.converting import Verification, convert_and_verify

    with progress() as step:
        step(f"reading {model}")
        graph = select(model, inputs, outputs, shape, signature, tags, plugin).load()
        nchw = listed(inputs_as_nchw) or [], listed(outputs_as_nchw) or []
        names, report = convert_and_verify(
            graph, out, opset, nchw, Verification(data, rtol, atol) if verify else None, step
        )
    is_written = not report or report.verdict != "differ"
    if json:
        show_json(
            {"written": str(Path(out)) if is_written else None, "names": names, "report": report and report.to_json()}
        )
    elif is_written:
        show(f"wrote {Path(out)}")
        sides = [("input", graph.inputs), ("output", graph.outputs)]
        rows = [
            (side, names[n], v.type, f"was {n}" * (names[n] != n)) for side, values in sides for n, v in values.items()
        ]
        show(table("", rows).lstrip("\n"))
    if report and not json:
        show(f"verified: {report}" if report.ok else str(report) if not is_written else f"NOT VERIFIED: {report}")
    if not is_written:
        say(f"{Path(out)} was not written, because its results differ; --no-verify writes it all the same")
        raise Exit(1)
