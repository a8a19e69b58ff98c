"""The mapping tables. Declaring a row in one is all it takes to extend graphlift."""

from graphlift._lazy import export_from_stub

export_from_stub(__name__)
