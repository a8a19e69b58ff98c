"""Arithmetic, special functions, reductions, casts and random numbers."""
