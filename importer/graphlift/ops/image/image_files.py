"""Reading image files with Pillow, to exactly the pixels that TensorFlow's decoders give."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.errors import LimitError, RunError, UnsupportedError
from graphlift.ir import Array

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
# Pillow's settings for libjpeg: at full size, with the fast transform, and without smoothing the chroma.
_FAST = (1, 1)
_WORKING_BYTES = 16  # for each pixel, at most


@contextmanager
def opened(contents: bytes, formats: tuple[str, ...]) -> Iterator[Any]:
    """The image, not decoded yet. Whatever Pillow raises inside becomes one of graphlift's errors."""
    try:
        from PIL import Image, UnidentifiedImageError
    except ImportError:
        raise UnsupportedError("decoding images needs Pillow: pip install 'graphlift[image]'") from None
    try:
        with Image.open(io.BytesIO(contents), formats=formats) as image:
            limits.check("tensor_bytes", image.height * image.width * _WORKING_BYTES)
            yield image
    except UnidentifiedImageError:
        raise RunError(f"the data is not an image in any of the formats {', '.join(formats)}") from None
    except Image.DecompressionBombError as error:
        raise LimitError(f"the image is past Pillow's limit: {error}") from None
    except (OSError, SyntaxError, ValueError, EOFError, struct.error) as error:
        raise RunError(f"cannot decode the image: {error}") from None


def own_channels(image: Any) -> int:
    if image.format == "GIF":
        return 3
    has_alpha = image.mode in ("LA", "RGBA") or (image.mode == "P" and image.has_transparency_data)
    return (1 if image.mode in ("1", "L", "LA", "I;16") else 3) + bool(has_alpha)


def pixels(image: Any, channels: int) -> Array:
    """[height, width, channels], as 16-bit grey or as bytes."""
    if image.mode == "I;16":  # Pillow's conversions would clip it to a byte
        grey = np.asarray(image)
        opacity = np.where(grey == image.info.get("transparency", -1), 0, 0xFFFF).astype(np.uint16)
        return np.stack([grey] * (1 if channels < 3 else 3) + [opacity] * (1 - channels % 2), -1)
    if image.has_transparency_data:
        image = image.convert("RGBA")
    return np.atleast_3d(np.asarray(image.convert(_MODES[channels])))


def png_pixels(image: Any, channels: int, depth: int, is_deep: bool) -> Array:
    """Decode a file that has `depth` bits to a sample. With `is_deep`, all 16 bits are wanted."""
    to_grey = channels < 3 <= own_channels(image)
    if depth == 16 and image.mode != "I;16" and (is_deep or to_grey):
        raise UnsupportedError("a 16-bit PNG file with several channels is decoded only to 8-bit colours")
    if to_grey and image.info.keys() & {"gamma", "srgb"}:
        raise UnsupportedError("a colour PNG file that states its gamma is not decoded to grey")
    found = pixels(image, channels + 2 * to_grey)
    if to_grey:
        grey = found[..., :3] @ np.array([9797, 19234, 3737], np.int32) >> 15  # libpng's weights; it rounds down
        found = np.dstack([grey.astype(np.uint8), found[..., 3:]])
    # TensorFlow does not scale an opaque alpha up to 255.
    if depth < 8 and channels % 2 == 0 and not image.has_transparency_data:
        return np.dstack([found[..., :-1], np.full_like(found[..., 0], 2**depth - 1)])
    return found


def bmp_pixels(image: Any, channels: int, depth: int) -> Array:
    if (image.mode, depth) != ("L", 8) and (depth != 24 or channels < 3):
        raise UnsupportedError("only grey BMP files, and 24-bit ones to colour, are decoded")
    return pixels(image, channels)


def gif_frames(image: Any, channels: int, count: int) -> Array:
    """[frames, height, width, 3]. What no frame has painted yet is black."""
    if channels != 3:
        raise RunError(f"a GIF file cannot be decoded to {channels} channels")
    frames = []
    for index in range(count):
        image.seek(index)
        limits.check("tensor_bytes", count * image.height * image.width * 4)
        colours = pixels(image, 4)
        frames.append(colours[..., :3] * (colours[..., 3:] > 0))
        image.dispose = None  # TensorFlow paints each frame over the last, whatever the file asks for
    return np.stack(frames)


def jpeg_pixels(image: Any, channels: int, accurate: bool) -> Array:
    if channels not in (1, 3) or (image.mode, channels) == ("CMYK", 1):
        raise RunError(f"a {image.mode} JPEG file cannot be decoded to {channels} channels")
    sampling = np.array([(rows, columns) for _, columns, rows, _ in image.layer])
    steps = sampling.max(0) // sampling
    # Pillow offers the fast transform only without smoothing, so that and the conversion to RGB are done here.
    smooths = not accurate and channels == 3 and (steps > 1).any()
    if smooths and image.mode == "CMYK":
        raise UnsupportedError("a subsampled CMYK JPEG file is decoded only with dct_method INTEGER_ACCURATE")
    plain_mode = "L" if channels == 1 else None
    image.draft("YCbCr" if smooths else plain_mode, None)
    if not accurate:
        image.decoderconfig = _FAST
    if image.mode == "CMYK":
        inks = np.asarray(image, np.uint16)
        light = 255 - inks if "adobe" in image.info else inks
        return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    if not smooths:
        return pixels(image, channels)
    planes = np.moveaxis(np.asarray(image, np.int32), -1, 0)
    return _to_rgb(*(_smoothed(plane, *step) for plane, step in zip(planes, steps.tolist())))


def _smoothed(plane: Array, rows: int, columns: int) -> Array:
    """libjpeg's triangle filter on a `plane` whose samples are repeated over so many `rows` and `columns`."""
    if {rows, columns} - {1} != {2} or (columns == 2 and plane.shape[1] <= 4):
        return plane
    sums = plane[::rows, ::columns]
    for axis in [axis for axis, step in enumerate((rows, columns)) if step == 2]:
        index = np.arange(plane.shape[axis])
        sums = 3 * sums.take(index // 2, axis) + sums.take(index // 2 + index % 2 * 2 - 1, axis, mode="clip")
    odd = np.expand_dims(index % 2, 1 - axis).astype(np.int32)  # it rounds up and down in turn
    return np.asarray((sums + 8 - odd) >> 4 if rows == columns else (sums + 1 + odd) >> 2)


def _to_rgb(luma: Array, blue: Array, red: Array) -> Array:
    """JFIF's conversion, in libjpeg's fixed point."""
    blue, red = blue - 128, red - 128
    offsets = 91881 * red, -22554 * blue - 46802 * red, 116130 * blue
    return np.stack([(luma + ((offset + 32768) >> 16)).clip(0, 255).astype(np.uint8) for offset in offsets], -1)
