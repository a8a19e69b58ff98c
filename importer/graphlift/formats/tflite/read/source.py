"""An opened TensorFlow Lite model."""

from graphlift.errors import UnsupportedError


def read(source: object, signature: str | None = None) -> None:
    raise UnsupportedError("TensorFlow Lite models cannot be read yet")
