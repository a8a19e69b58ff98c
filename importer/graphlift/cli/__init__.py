"""The `graphlift` command. Exit 0: fine; 1: numbers differ; 2: bad input or an unsupported model."""

from __future__ import annotations

import atexit
import gc
import signal
import sys
import warnings
from typing import Annotated

import typer

import graphlift
from graphlift.cli import convert, inspect, ops, run, validate
from graphlift.cli.terminal import say
from graphlift.errors import GraphliftError

app = typer.Typer(
    help=graphlift.__doc__,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (inspect.inspect, run.run, convert.convert, validate.validate, ops.ops):
    app.command()(command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"graphlift {graphlift.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None: ...


def main() -> None:
    # Exiting through an exception lets unfinished files be removed.
    for ending in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
        if signal.getsignal(ending) != signal.SIG_IGN:  # nohup, for example, ignores the signal on purpose
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    atexit.register(gc.freeze)  # or Python would search the graphs and the engines for garbage on its way out
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="graphlift")
    except (GraphliftError, OSError) as error:
        say(f"error: {error}")
        sys.exit(2)
    except MemoryError as error:
        from graphlift._limits import out_of_memory

        say(f"error: {out_of_memory(error)}")
        sys.exit(2)
