"""StableHLO's ops in terms of graphlift's, one file per family. `formats/stablehlo/importing.py` says what rows get."""

from graphlift.formats.stablehlo.tables import stablehlo
from graphlift.mapping.table import load_on_demand

load_on_demand(stablehlo, __name__)
