"""Running two models on the same samples, and comparing their results."""
