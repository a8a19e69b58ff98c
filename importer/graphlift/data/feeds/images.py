"""An image file as a feed. Its size, layout and dtype follow the input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphlift.data.feeds.user_files import Input, UserFile
from graphlift.errors import InputError, RunError
from graphlift.ir import Array, dtypes

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP", ".gif": "GIF", ".webp": "WEBP"}
SUFFIXES = tuple(_FORMATS)

# What is subtracted from the bytes of each channel, and what they are then divided by.
SCALINGS: dict[str, tuple[Any, Any]] = {
    "0..255": (0, 1),
    "0..1": (0, 255),
    "-1..1": (127.5, 127.5),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "caffe": ((103.939, 116.779, 123.68), 1),  # on blue, green and red, in that order
}
_CHANNELS = (1, 3, 4)


@dataclass(frozen=True)
class ImageFile(UserFile):
    scaling: str | None = None

    def as_feed(self, input: Input) -> Array:
        if input.type.dtype == dtypes.STRING:
            self._refuse_scaling(input, "the encoded file")
            return self.encoded(input)
        axes = _axes_of(input)
        sizes = {axis: size for axis, size in zip(axes, input.type.shape or ()) if isinstance(size, int)}
        if sizes.get("N", 1) != 1:
            raise InputError(
                f"{input}, a batch of {sizes['N']} images, and a file is one: give the batch as a .npy file"
            )
        image = self._scaled(self._pixels(sizes.get("H"), sizes.get("W"), sizes.get("C", 1)), input)
        order = [*axes, *(axis for axis in "NHWC" if axis not in axes)]
        arranged = image[None].transpose(["NHWC".index(axis) for axis in order])
        return np.ascontiguousarray(arranged).reshape(arranged.shape[: len(axes)])

    def _pixels(self, height: int | None, width: int | None, channels: int) -> Array:
        """The image as [height, width, channels] bytes, turned upright and stretched to the given sizes."""
        from graphlift.ops.image.image_files import opened

        try:
            with opened(self.path.read_bytes(), tuple(dict.fromkeys(_FORMATS.values()))) as image:
                from PIL import Image, ImageOps

                if image.mode.startswith(("I", "F")):
                    raise InputError("it has more than 8 bits to a pixel, so its scale is unknown: give a .npy file")
                upright = ImageOps.exif_transpose(image)
                upright = upright.convert("RGBA") if upright.has_transparency_data else upright
                converted = upright.convert({1: "L", 3: "RGB", 4: "RGBA"}[channels])
                size = width or converted.width, height or converted.height
                return np.atleast_3d(np.asarray(converted.resize(size, Image.Resampling.BILINEAR)))
        except RunError as error:
            raise InputError(error.cause) from None

    def _scaled(self, pixels: Array, input: Input) -> Array:
        holds_bytes = input.type.dtype.kind in "iu" and dtypes.bounds(input.type.dtype)[1] >= 255
        if holds_bytes and not (self.scaling and input.quantization):
            self._refuse_scaling(input, "the pixels' own bytes")
            return pixels.astype(input.type.dtype)
        if not input.takes_real_numbers:
            raise InputError(f"{input}, which cannot hold the pixels of an image")
        if self.scaling is None:
            choices = ", ".join(SCALINGS)
            raise InputError(f"{input}, and a model does not say how its pixels are scaled: give --pixels ({choices})")
        mean, spread = SCALINGS[self.scaling]
        if np.size(mean) not in (1, pixels.shape[-1]):
            raise InputError(f"{input}, but --pixels {self.scaling} is for images of three channels")
        ordered = pixels[..., ::-1] if self.scaling == "caffe" else pixels
        return input.coded((ordered - np.float32(mean)) / np.float32(spread))

    def _refuse_scaling(self, input: Input, taken: str) -> None:
        if self.scaling not in (None, "0..255"):
            raise InputError(f"{input}, so it takes {taken}, to which --pixels {self.scaling} cannot apply")


def _axes_of(input: Input) -> str:
    """The input's axes as letters: N for the batch, H for the height, W for the width and C for the channels."""
    shape = input.type.shape or ()
    layouts = {4: ("NHWC", "NCHW"), 3: ("HWC", "CHW")}.get(len(shape), ())
    fitting = [axes for axes in layouts if shape[axes.index("C")] in _CHANNELS]
    if len(fitting) == 1:
        return fitting[0]
    if len(shape) == 3 and not fitting and all(isinstance(size, int) for size in shape[1:]):
        return "NHW"
    raise InputError(
        f"{input}, which does not tell where an image's 1, 3 or 4 channels go: "
        "refine it with --shape, or give the array as a .npy file"
    )
