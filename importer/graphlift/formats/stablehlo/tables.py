"""The table from StableHLO. Its rows are in `graphlift_mappings`."""

from graphlift.mapping.table import ImportTable

# The domains of the rows for what a custom call or a composite names.
CUSTOM_CALL, COMPOSITE = "custom_call", "composite"

stablehlo = ImportTable("from_stablehlo")
