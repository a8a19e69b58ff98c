"""Decoding images and audio. A file is a scalar string."""

from __future__ import annotations

import io
import struct
from typing import Any

import numpy as np

from graphlift._limits import limits
from graphlift.errors import RunError, UnsupportedError
from graphlift.ir import Array, DType, Type, Value
from graphlift.ir.dtypes import FLOAT32, INT32, STRING
from graphlift.ops.definition import check, opaque

_UINT8, _UINT16 = np.dtype(np.uint8), np.dtype(np.uint16)
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_TENSORFLOW_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP")
_ONNX_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "JPEG2000", "TIFF", "PPM")
_PNG_DEPTH = 24  # where a PNG file gives its bits per sample


def _read_frames(contents: bytes, formats: tuple[str, ...], channels: int, luma: bool, most: int | None) -> Array:
    """[frames, height, width, channels] as 16-bit grey or as bytes. With `luma`, grey is a JPEG's own first channel."""
    try:
        from PIL import Image, ImageSequence
    except ImportError:
        raise UnsupportedError("decoding images needs Pillow: pip install 'graphlift[image]'") from None
    try:
        with Image.open(io.BytesIO(contents), formats=formats) as image:
            channels = channels or _own_channels(image)
            count = 1 if most == 1 or image.format != "GIF" else getattr(image, "n_frames", 1)
            limits.check("tensor_bytes", count * image.height * image.width * 4)
            if luma and channels == 1:
                image.draft("L", None)
            frames = zip(range(count), ImageSequence.Iterator(image))
            return np.stack([_pixels(frame, channels) for _, frame in frames])
    except Image.UnidentifiedImageError:
        raise RunError(f"the data is none of {', '.join(formats)}") from None
    except (OSError, SyntaxError, ValueError, EOFError, struct.error, Image.DecompressionBombError) as error:
        raise RunError(f"cannot decode the image: {error}") from None


def _own_channels(image: Any) -> int:
    colours = 1 if image.mode in ("1", "L", "LA", "I;16") and image.format != "GIF" else 3
    return colours + bool(image.has_transparency_data and image.format != "GIF")


def _pixels(image: Any, channels: int) -> Array:
    if image.mode == "I;16":  # Pillow's conversions would clip it to a byte
        grey = np.asarray(image)
        opacity = np.where(grey == image.info.get("transparency", -1), 0, 0xFFFF).astype(_UINT16)
        return np.stack([grey] * (1 if channels < 3 else 3) + [opacity] * (1 - channels % 2), -1)
    if image.has_transparency_data:
        image = image.convert("RGBA")
    return np.atleast_3d(np.asarray(image.convert(_MODES[channels])))


@opaque()
def decode_image(
    contents: Array, *, channels: int = 0, dtype: DType = _UINT8, animated: bool | None = False, accurate: bool = False
) -> Array:
    """[height, width, channels] of a JPEG, PNG, GIF, BMP or WebP file; by default with the file's own channels.

    `animated` adds a first axis of frames; None does so only for a GIF. JPEG always uses the accurate transform here:
    `accurate` says whether TensorFlow, after an export, is to as well.
    """
    data = contents.item()
    frames = _read_frames(data, _TENSORFLOW_FORMATS, channels, True, 1 if animated is False else None)
    if frames.dtype == _UINT8 and dtype != _UINT8 and data.startswith(b"\x89PNG") and data[_PNG_DEPTH] == 16:
        raise UnsupportedError("only grey PNG files are decoded to 16 bits")
    if animated is None and data.startswith(b"RIFF") and data[30:34] == b"ANIM":
        raise UnsupportedError("animated WebP files are not decoded")
    pixels = frames if animated or (animated is None and data.startswith(b"GIF")) else frames[0]
    if dtype == FLOAT32:
        return pixels / np.float32(np.iinfo(pixels.dtype).max)
    return pixels if pixels.dtype == dtype else pixels >> 8 if dtype == _UINT8 else pixels * np.uint16(0x101)


def _check_file(contents: Value) -> None:
    check(contents.dtype == STRING and contents.shape in ((), None), f"expected one string, not {contents.type}")


@decode_image.rule
def _(contents: Value, *, channels: int, dtype: DType, animated: bool | None, accurate: bool) -> Type:
    _check_file(contents)
    check(0 <= channels <= 4, f"an image has up to 4 channels, not {channels}")
    check(dtype in (_UINT8, _UINT16, FLOAT32), f"dtype must be uint8, uint16 or float32, not {dtype}")
    return Type(dtype, None if animated is None else (None,) * (2 + animated) + (channels or None,))


@opaque()
def decode_image_bytes(contents: Array, *, channels: int = 3) -> Array:
    """[height, width, channels] of a vector of bytes in any of ONNX's formats; empty where it cannot be decoded."""
    try:
        pixels: Array = _read_frames(contents.tobytes(), _ONNX_FORMATS, channels, False, 1)[0]
    except RunError:
        return np.zeros((0, 0, channels), _UINT8)
    return pixels if pixels.dtype == _UINT8 else pixels >> 8


@decode_image_bytes.rule
def _(contents: Value, *, channels: int) -> Type:
    check(contents.dtype == _UINT8, f"expected bytes, not {contents.type}")
    check(channels in (1, 3), f"channels must be 1 or 3, not {channels}")
    return Type(_UINT8, (None, None, channels))


@opaque()
def decode_wav(contents: Array, *, channels: int | None = None, samples: int | None = None) -> tuple[Array, Array]:
    """[samples, channels] in [-1, 1) of a 16-bit PCM file, and its rate. Missing channels repeat the last."""
    import wave

    try:
        with wave.open(io.BytesIO(contents.item())) as file:
            layout, data = file.getparams(), file.readframes(file.getnframes())
    except (wave.Error, EOFError, RuntimeError) as error:
        raise RunError(f"cannot decode the WAV file: {str(error) or 'it is cut short'}") from None
    if layout.sampwidth != 2 or len(data) != 2 * layout.nframes * layout.nchannels:
        raise RunError("the WAV file must be whole, and hold 16-bit samples")
    audio = np.frombuffer(data, np.int16).reshape(-1, layout.nchannels)[:samples] / np.float32(1 << 15)
    audio = audio.take(range(layout.nchannels if channels is None else channels), 1, mode="clip")
    return np.pad(audio, [(0, (samples or len(audio)) - len(audio)), (0, 0)]), np.array(layout.framerate)


@decode_wav.rule
def _(contents: Value, *, channels: int | None, samples: int | None) -> list[Type]:
    _check_file(contents)
    check(min(channels or 0, samples or 0) >= 0, "channels and samples must not be negative")
    return [Type(FLOAT32, (samples, channels)), Type(INT32, ())]
