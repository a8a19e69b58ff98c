"""Remembering a source node that was imported as many ops, so that a writer can put it back."""

from __future__ import annotations

from typing import Any

from graphlift.ir import Value
from graphlift.ops.core.definition import Values, composite


@composite(moves=True)
def stands_for(
    *values: Value, op: str, places: tuple[int, ...], attributes: tuple[tuple[str, int, Any], ...]
) -> Values:
    """The first `values`, one for each of `places`: they are those outputs of the source node `op`.

    The other `values` are that node's inputs. Each of its `attributes` is a name, the source's kind, and a value.
    """
    return values[: len(places)]
