"""The native format: one safetensors file, with the graph as JSON in its metadata. See docs/native-format.md."""

KEY = "graphlift"
VERSION = 1
