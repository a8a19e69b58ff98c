"""What a user can do when something must be known before the graph runs."""

from __future__ import annotations

from graphlift.errors import NotStaticError, UnsupportedError
from graphlift.ir import Value
from graphlift.ir.graph import ancestors
from graphlift.ops.array.shapes import shape


def advice_for(error: UnsupportedError, about_shapes: str) -> str:
    """A clause to end the error's message with, or ""."""
    if not isinstance(error, NotStaticError):
        return ""
    if _follows_the_feeds(error):
        return "; it is computed from what is fed, so no shape settles it: fix that input with graph.with_weights()"
    return f"; {about_shapes}" if about_shapes else ""


def _follows_the_feeds(error: NotStaticError) -> bool:
    """Whether what is needed depends on the elements of an input, and not only on its shape."""
    if not isinstance(needed := error.needed, Value):
        return False
    sizes = {node.outputs[0] for node in ancestors([needed]) if node.op is shape}
    sources = {needed, *(value for node in ancestors([needed], cut=sizes) for value in node.operands)}
    return any(value.node is None and not value.is_constant for value in sources)
