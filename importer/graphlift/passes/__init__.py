"""Graph to graph. A pass builds a new graph by re-emitting the old one; what no output needs is left behind."""

from graphlift.passes.folding import fold
from graphlift.passes.fusing import fuse
from graphlift.passes.hoisting import hoist
from graphlift.passes.idioms import recognize
from graphlift.passes.layout import assign_layout
from graphlift.passes.rewriting import Visit, emit, inline, replay, rewrite

__all__ = ["Visit", "assign_layout", "emit", "fold", "fuse", "hoist", "inline", "recognize", "replay", "rewrite"]
