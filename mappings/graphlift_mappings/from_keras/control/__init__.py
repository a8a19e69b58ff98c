"""Branches, loops, checks, and the containers and state that they carry."""
