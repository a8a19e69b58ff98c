"""Feeds: read from files, or made up from a seed."""
