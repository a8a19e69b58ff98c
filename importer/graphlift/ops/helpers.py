"""The helpers and private ops that rows are written with. `helpers.pyi` lists them."""

from graphlift._lazy import export_from_stub

export_from_stub(__name__)
