"""Graph to graph. A pass builds a new graph by re-emitting the old one; what no output needs is left behind."""

from graphlift._lazy import export_from_stub

export_from_stub(__name__)
