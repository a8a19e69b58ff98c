"""Op set."""
