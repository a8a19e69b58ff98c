"""Strings and lookup tables."""
