"""Made-up files, for models whose string inputs are images, sounds or serialised examples."""

from __future__ import annotations

import io
import math
import wave
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

from graphlift import ops
from graphlift.ir import Node, dtypes

_COUNT = 4


def files_for(node: Node) -> list[bytes]:
    """A few strings that `node` can decode. None, unless it is a decoder."""
    rng = np.random.default_rng(0)
    if node.op is ops.decode_image and find_spec("PIL"):
        return [_image(rng) for _ in range(_COUNT)]
    if node.op is ops.parse_number:
        return [b"7", b"42", b"0", b"1000"]
    if node.op is ops.decode_wav:
        return [_sound(rng) for _ in range(_COUNT)]
    if node.op is ops.parse_examples:
        dense = zip(node.attrs["dense"], node.operands[1:])
        features = {key: (dtypes.name(default.dtype), math.prod(map(abs, dims))) for (key, dims), default in dense}
        features |= {key: (kind, 2) for key, kind in node.attrs["sparse"]}
        if sum(count for _, count in features.values()) <= 1 << 20:
            return [_example(features, rng) for _ in range(_COUNT)]
    return []


def _image(rng: np.random.Generator) -> bytes:
    from PIL import Image

    Image.fromarray(rng.integers(0, 256, (64, 64, 3), np.uint8)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _sound(rng: np.random.Generator) -> bytes:
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(rng.integers(-8000, 8000, 16000, np.int16).tobytes())
    return file.getvalue()


def _field(number: int, content: bytes) -> bytes:
    """A protobuf field that is delimited by its length."""
    head, size = [number << 3 | 2], len(content)
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + content


def _example(features: Mapping[str, tuple[str, int]], rng: np.random.Generator) -> bytes:
    def feature(kind: str, count: int) -> bytes:
        if kind == "float32":
            return _field(2, _field(1, rng.standard_normal(count).astype("<f4").tobytes()))
        numbers: Any = rng.integers(0, 2, count).tolist()
        if kind == "int64":
            return _field(3, _field(1, bytes(numbers)))
        return _field(1, b"".join(_field(1, b"%d" % number) for number in numbers))

    entries = (_field(1, key.encode(errors="surrogateescape")) + _field(2, feature(*x)) for key, x in features.items())
    return _field(1, b"".join(_field(1, entry) for entry in entries))
