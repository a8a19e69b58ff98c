"""Decoding images and audio."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import DType, Value
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import Values, check, vector


@tensorflow.op("DecodeImage", to=ops.decode_image)
def decode_image(contents: Value, *, channels: int, dtype: DType, expand_animations: bool) -> Value:
    return ops.decode_image(contents, channels=channels, dtype=dtype, animated=None if expand_animations else False)


# Whatever their names say, these read any of the formats.
@tensorflow.op("DecodePng", "DecodeBmp", to=ops.decode_image)
def decode_still(contents: Value, *, channels: int, dtype: DType | str = "uint8") -> Value:
    return ops.decode_image(contents, channels=channels, dtype=dtype)


@tensorflow.op("DecodeJpeg", to=ops.decode_image)
def decode_jpeg(contents: Value, *, channels: int, dct_method: str) -> Value:
    check(
        dct_method in ("", "INTEGER_FAST", "INTEGER_ACCURATE"),
        f"dct_method must be INTEGER_FAST or INTEGER_ACCURATE, not {dct_method!r}",
    )
    return ops.decode_image(contents, channels=channels, accurate=dct_method == "INTEGER_ACCURATE")


@tensorflow.op("DecodeAndCropJpeg")
def decode_and_crop_jpeg(contents: Value, window: Value, *, channels: int, dct_method: str) -> Value:
    image = decode_jpeg(contents, channels=channels, dct_method=dct_method)
    return ops.slice_at(image, vector(window[:2], 0), vector(window[2:], -1))


@tensorflow.op("DecodeGif", to=ops.decode_image)
def decode_gif(contents: Value) -> Value:
    return ops.decode_image(contents, channels=3, animated=True)


@tensorflow.op("DecodeWav", to=ops.decode_wav)
def decode_wav(contents: Value, *, desired_channels: int, desired_samples: int) -> Values:
    channels, samples = (None if count == -1 else count for count in (desired_channels, desired_samples))
    return ops.decode_wav(contents, channels=channels, samples=samples)
