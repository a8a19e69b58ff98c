"""Writing the results of a run."""
