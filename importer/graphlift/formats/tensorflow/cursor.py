"""Reading the lengths and bytes that TensorFlow packs into checkpoints and string tensors."""

from __future__ import annotations

from graphlift.errors import ModelError


class Cursor:
    """Reads numbers and bytes in order, and never past the end."""

    def __init__(self, data: bytes | memoryview, position: int = 0) -> None:
        self.data, self.position = data, position

    def __bool__(self) -> bool:
        return self.position < len(self.data)

    def take(self, count: int) -> bytes:
        start, self.position = self.position, self.position + count
        if self.position > len(self.data):
            raise ModelError("it is cut short or damaged: a length points past the end")
        return bytes(self.data[start : self.position])

    def fixed(self, width: int) -> int:
        return int.from_bytes(self.take(width), "little")

    def varint(self) -> int:
        number = 0
        for shift in range(0, 70, 7):
            byte = self.fixed(1)
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise ModelError("it is damaged: a number does not end")
