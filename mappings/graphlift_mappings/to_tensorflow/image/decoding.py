"""Decoding images and audio."""

from __future__ import annotations

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import DType, Type, Value
from graphlift.ir.dtypes import FLOAT32, INT32
from graphlift.mapping import to_tensorflow
from graphlift.ops.helpers import Values

node = to_tensorflow.node


@to_tensorflow.op(ops.decode_image, to="DecodeImage")
def decode_image(contents: Value, *, channels: int, dtype: DType, animated: bool | None, accurate: bool) -> Value:
    like = Type(dtype)
    if not (animated or accurate):
        return node("DecodeImage", contents, channels=channels, expand_animations=animated is None, like=like)
    if dtype == "uint8" and accurate and animated is False:
        return node("DecodeJpeg", contents, channels=channels, dct_method="INTEGER_ACCURATE", like=like)
    if dtype == "uint8" and not accurate and channels == 3:
        return node("DecodeGif", contents, like=like)
    raise UnsupportedError("none of TensorFlow's decoders has these settings")


@to_tensorflow.op(ops.decode_wav, to="DecodeWav")
def decode_wav(contents: Value, *, channels: int | None, samples: int | None) -> Values:
    like = [Type(FLOAT32), Type(INT32)]
    return to_tensorflow.nodes("DecodeWav", contents, desired_channels=channels, desired_samples=samples, like=like)
