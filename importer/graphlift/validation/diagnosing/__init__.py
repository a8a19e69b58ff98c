"""Finding the node at fault, and telling a fault from rounding."""
