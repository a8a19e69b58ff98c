"""Decoding images and audio. A file is a scalar string."""

from __future__ import annotations

import io

import numpy as np

from graphlift.errors import RunError, UnsupportedError
from graphlift.ir import Array, DType, Type, Value
from graphlift.ir.dtypes import FLOAT32, INT32, STRING
from graphlift.ops.core.definition import check, opaque
from graphlift.ops.image import image_files

_UINT8, _UINT16 = np.dtype(np.uint8), np.dtype(np.uint16)
_TENSORFLOW_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP")
_ONNX_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "JPEG2000", "TIFF", "PPM")
_PNG_DEPTH, _BMP_DEPTH = 24, 28  # where the files give their bits per sample, or per pixel


@opaque(whole=True)
def decode_image(
    contents: Array, *, channels: int = 0, dtype: DType = _UINT8, animated: bool | None = False, accurate: bool = False
) -> Array:
    """[height, width, channels] of a JPEG, PNG, GIF, BMP or WebP file; by default with the file's own channels.

    `animated` adds a first axis of frames; None does so only for GIF and WebP. `accurate` is JPEG's slower transform.
    """
    data = contents.item()
    with image_files.opened(data, _TENSORFLOW_FORMATS) as image:
        channels = channels or image_files.own_channels(image)
        if image.format == "GIF":
            frames = image_files.gif_frames(image, channels, 1 if animated is False else image.n_frames)
        elif image.format == "PNG":
            frames = image_files.png_pixels(image, channels, data[_PNG_DEPTH], dtype != _UINT8)[None]
        elif image.format == "BMP":
            frames = image_files.bmp_pixels(image, channels, data[_BMP_DEPTH])[None]
        elif image.format != "WEBP":
            frames = image_files.jpeg_pixels(image, channels, accurate)[None]
        elif channels < 3 or (image.n_frames > 1 and animated is not False):
            raise UnsupportedError("a WebP file is decoded only to one frame, in colour")
        else:
            frames = image_files.pixels(image, channels)[None]
        pixels = frames if animated or (animated is None and image.format in ("GIF", "WEBP")) else frames[0]
    if dtype == FLOAT32:
        return pixels / np.float32(np.iinfo(pixels.dtype).max)
    if pixels.dtype == dtype:
        return pixels
    widening = np.uint16(0x101 if image.format == "PNG" else 0x100)
    return pixels >> 8 if dtype == _UINT8 else pixels * widening


def _check_file(contents: Value) -> None:
    check(contents.dtype == STRING and contents.shape in ((), None), f"expected one string, not {contents.type}")


@decode_image.rule
def _(contents: Value, *, channels: int, dtype: DType, animated: bool | None, accurate: bool) -> Type:
    _check_file(contents)
    check(0 <= channels <= 4, f"an image has up to 4 channels, not {channels}")
    check(dtype in (_UINT8, _UINT16, FLOAT32), f"dtype must be uint8, uint16 or float32, not {dtype}")
    return Type(dtype, None if animated is None else (None,) * (2 + animated) + (channels or None,))


@opaque(whole=True)
def decode_image_bytes(contents: Array, *, channels: int = 3) -> Array:
    """[height, width, channels] of a vector of bytes in any of ONNX's formats; empty where it cannot be decoded."""
    try:
        with image_files.opened(contents.tobytes(), _ONNX_FORMATS) as image:
            pixels = image_files.pixels(image, channels)
    except RunError:
        return np.zeros((0, 0, channels), _UINT8)
    return pixels if pixels.dtype == _UINT8 else pixels >> 8


@decode_image_bytes.rule
def _(contents: Value, *, channels: int) -> Type:
    check(contents.dtype == _UINT8, f"expected bytes, not {contents.type}")
    check(channels in (1, 3), f"channels must be 1 or 3, not {channels}")
    return Type(_UINT8, (None, None, channels))


@opaque(whole=True)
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
