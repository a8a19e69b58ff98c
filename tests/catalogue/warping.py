"""Projective transforms of images."""

import numpy as np

from tests.catalogue.case import const, floats, ints, tf

TRANSFORMS = np.float32([[0.83, -0.61, 3.1, 0.57, 0.79, -4.2, 0, 0], [2.3, 0.1, -7.3, 0.2, 1.9, 0.4, 0.01, -0.5]])


def warp(images, transforms=TRANSFORMS, version=3, **attributes):
    arguments = {"images": images, "transforms": const(transforms), "output_shape": const([5, 7], "int32")}
    return tf(f"ImageProjectiveTransformV{version}", **arguments, **attributes).unlike_tensorflow()


CASES = [
    warp(floats(2, 4, 5, 2), fill_value=const(0.5), interpolation="BILINEAR"),
    warp(floats(2, 4, 5, 1), fill_value=const(0.0), interpolation="BILINEAR", fill_mode="REFLECT"),
    warp(floats(2, 4, 5, 1), fill_value=const(0.0), interpolation="BILINEAR", fill_mode="WRAP"),
    warp(floats(3, 1, 5, 1), TRANSFORMS[:1], fill_value=const(0.0), interpolation="NEAREST", fill_mode="NEAREST"),
    warp(ints(2, 4, 5, 3, low=0, high=255, dtype="uint8"), version=2, interpolation="NEAREST"),
]
