"""Decoding images and audio. ONNX has nothing that reads the bytes of a string."""

import io
import wave

import numpy as np
from PIL import Image

from tests.catalogue.case import const, ints, onnx, tf

RGBA = ints(11, 13, 4, low=0, high=256, dtype="u1")
RGB, DEEP = RGBA[..., :3], ints(3, 4, low=0, high=65536, dtype="u2")


def encoded(pixels, format, mode=None, **options):
    image = Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def decoded(op, contents, **attrs):
    return tf(op, contents=np.array(contents, object), **attrs).refused("onnx")


def sound():
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((2, 2, 8000, 0, "NONE", ""))
        writer.writeframes(ints(5, 2, low=-30000, high=30000, dtype="<i2").tobytes())
    return file.getvalue()


ANIMATION = encoded(RGB, "GIF", save_all=True, append_images=[Image.fromarray(RGB[::-1])])

CASES = [
    *(decoded("DecodeJpeg", encoded(RGB, "JPEG", subsampling=subsampling)) for subsampling in (0, 1, 2)),
    decoded("DecodeJpeg", encoded(RGB[:6, :4], "JPEG", progressive=True)),
    decoded("DecodeJpeg", encoded(RGB, "JPEG"), dct_method="INTEGER_ACCURATE"),
    decoded("DecodeJpeg", encoded(RGB, "JPEG"), channels=1),
    decoded("DecodeJpeg", encoded(RGB, "JPEG", "L"), channels=3),
    decoded("DecodeJpeg", encoded(RGB, "JPEG", "CMYK")),
    decoded("DecodeJpeg", encoded(RGB, "JPEG")[:-40]).fails("cannot decode"),
    decoded("DecodeJpeg", encoded(RGB, "JPEG"), ratio=2).fails("ratio"),
    decoded("DecodeAndCropJpeg", encoded(RGB, "JPEG"), crop_window=const([2, 3, 5, 6], "i4")),
    decoded("DecodePng", encoded(RGBA, "PNG")),
    decoded("DecodePng", encoded(RGBA, "PNG"), channels=1),
    decoded("DecodePng", encoded(RGB, "PNG", "P"), channels=4, dtype="uint16"),
    decoded("DecodePng", encoded(RGBA, "PNG", "LA")),
    decoded("DecodePng", encoded(DEEP, "PNG"), dtype="uint16"),
    decoded("DecodePng", encoded(DEEP, "PNG"), channels=3),
    decoded("DecodePng", encoded(RGB, "PNG", "1"), channels=4),
    decoded("DecodePng", encoded(RGB, "PNG", transparency=(1, 2, 3))),
    decoded("DecodeBmp", encoded(RGB, "BMP")),
    decoded("DecodeBmp", encoded(RGB, "BMP", "P")).fails("only grey BMP"),
    decoded("DecodeGif", ANIMATION),
    decoded(
        "DecodeGif",
        encoded(
            RGBA // 128 * 255,
            "GIF",
            save_all=True,
            append_images=[Image.fromarray(RGBA[::-1] // 128 * 255)],
            disposal=2,
        ),
    ),
    decoded("DecodeImage", ANIMATION),
    decoded("DecodeImage", ANIMATION, expand_animations=False, dtype="uint16"),
    decoded("DecodeImage", encoded(RGB, "JPEG"), dtype="float32"),
    decoded("DecodeImage", encoded(RGB, "WEBP")),
    decoded("DecodeImage", b"text").fails("any of the formats JPEG"),
    decoded("DecodeWav", sound()),
    decoded("DecodeWav", sound(), desired_channels=3, desired_samples=7),
    decoded("DecodeWav", sound()[:-3]).fails("must be whole"),
    onnx("ImageDecoder", np.frombuffer(encoded(RGB, "TIFF"), "u1"), pixel_format="BGR", opset=20)
    .expect(RGB[..., ::-1])
    .refused("onnx", "tf"),
    onnx("ImageDecoder", np.zeros(9, "u1"), opset=20).expect(np.zeros((0, 0, 3), "u1")).refused("onnx", "tf"),
]
