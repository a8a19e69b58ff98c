"""graphlift convert"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import graphlift
from graphlift.cli.options import (
    Atol,
    Data,
    Inputs,
    Json,
    MinSnr,
    Model,
    Outputs,
    Pixels,
    Plugin,
    Rtol,
    Shape,
    Signature,
    Tags,
    Texts,
    data_set,
    listed,
    select,
)
from graphlift.cli.spellings import renamings
from graphlift.cli.terminal import progress_bar, say, show, show_json, table
from graphlift.formats.record import writers

if TYPE_CHECKING:
    from graphlift.validation.reports.report import Conversion

_LISTED = 10
_TARGETS = ", ".join(f"{writer.suffix or 'a folder'} for {writer.title}" for writer in writers())


def convert(
    model: Model,
    out: Annotated[str, Argument(help=f"Its name chooses the format: {_TARGETS}.")],
    opset: Annotated[int | None, Option(help="ONNX's opset, from 13. By default 18, or what an op needs.")] = None,
    target: Annotated[str | None, Option(help="onnxruntime, to keep the source's com.microsoft ops in ONNX.")] = None,
    external_data: Annotated[bool, Option("--external-data", help="Put ONNX's weights in OUT.data.")] = False,
    integer_io: Annotated[
        str | None, Option(help="int8 or uint8, for the inputs and outputs of a quantised .tflite.")
    ] = None,
    inputs_as_nchw: Annotated[Texts, Option(metavar="A,B", help="NHWC inputs to be fed as NCHW.")] = None,
    outputs_as_nchw: Annotated[Texts, Option(metavar="A,B", help="NHWC outputs to be returned as NCHW.")] = None,
    inputs_as_nhwc: Annotated[Texts, Option(metavar="A,B", help="NCHW inputs to be fed as NHWC.")] = None,
    outputs_as_nhwc: Annotated[Texts, Option(metavar="A,B", help="NCHW outputs to be returned as NHWC.")] = None,
    open_batch: Annotated[bool, Option("--open-batch", help="Turn a fixed batch size into an open one.")] = False,
    rename: Annotated[Texts, Option(metavar="OLD=NEW", help="Give an input or an output another name.")] = None,
    state: Annotated[
        bool, Option("--state", help="Write the state as inputs and outputs, and its first values as OUT.state.npz.")
    ] = False,
    float16: Annotated[bool, Option("--float16", help="Halve the precision, wherever the samples allow.")] = False,
    verify: Annotated[bool, Option(help="Run both files and compare them, before OUT is replaced.")] = True,
    data: Data = None,
    pixels: Pixels = None,
    rtol: Rtol = None,
    atol: Atol = None,
    min_snr: MinSnr = None,
    inputs: Inputs = None,
    outputs: Outputs = None,
    shape: Shape = None,
    signature: Signature = None,
    tags: Tags = None,
    plugin: Plugin = None,
    json: Json = False,
) -> None:
    """Write a model in another format, and verify the result."""
    from graphlift.data.batching.streaming import surrounded

    with progress_bar(f"converting {model}") as advance, surrounded(plugin, advance):
        report = graphlift.convert(
            select(model, inputs, outputs, shape, signature, tags, plugin).load(),
            out,
            data_set(data, pixels),
            float16=float16,
            min_snr=min_snr,
            verify=verify,
            rtol=rtol,
            atol=atol,
            opset=opset,
            runtime=target,
            external_data=external_data or None,
            integer_io=integer_io,
            open_batch=open_batch,
            rename=renamings(rename),
            state=state,
            inputs_as_nchw=listed(inputs_as_nchw),
            outputs_as_nchw=listed(outputs_as_nchw),
            inputs_as_nhwc=listed(inputs_as_nhwc),
            outputs_as_nhwc=listed(outputs_as_nhwc),
        )
    if json:
        written = report.written and str(report.written)
        kept = {"in_float32": report.in_float32} if float16 else {}
        show_json({"written": written, "names": report.names, **kept, "report": report.to_json() if verify else None})
    else:
        _show(report, verify)
    for warning in () if verify else report.warnings:
        say(f"warning: {warning}")
    if not report.written:
        say(f"{Path(out)} was not written, because its results differ; --no-verify writes it all the same")
        raise Exit(1)


def _show(report: "Conversion", is_verified: bool) -> None:
    if not report.written:
        show(str(report))
        return
    show(f"wrote {report.written}" + f" and {report.state_file}" * bool(report.state_file))
    lines = [(side, name, type, f"was {old}" if old != name else "") for side, name, type, old in report.interface()]
    show(table("", lines).lstrip("\n"))
    if kept := list(report.in_float32.items()):
        more = [(f"and {len(kept) - _LISTED} more", "--json lists them all")] * (len(kept) > _LISTED)
        show(table("kept in float32:", kept[:_LISTED] + more))
    if report.half_snr is not None:
        show(f"with each float16 result rounded, as on a GPU, the signal-to-noise ratio is {report.half_snr:.1f} dB")
    if is_verified:
        show(f"verified: {report}" if report.ok else f"NOT VERIFIED: {report}")
