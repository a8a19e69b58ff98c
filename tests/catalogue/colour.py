"""Colour spaces and adjustments."""

import numpy as np

from tests.catalogue.case import const, floats, tf

PIXELS = floats(2, 3, 4, 3, low=0, high=1)
TIES = np.array([[[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0], [0, 1, 1], [1, 0, 1]]], "f4")

CASES = [
    tf("RGBToHSV", images=PIXELS).unlike_tensorflow(),
    tf("RGBToHSV", images=const(TIES, "f8")),
    tf("RGBToHSV", images=floats(2, 4)).fails("channels"),
    tf("HSVToRGB", images=PIXELS),
    tf("HSVToRGB", images=floats(0, 3)),
    tf("AdjustHue", images=PIXELS * 255, delta=np.float32(-0.3)),
    tf("AdjustHue", images=const(TIES), delta=const(0.8)),
    tf("AdjustSaturation", images=PIXELS, scale=np.float32(1.4)),
    tf("AdjustContrastv2", images=PIXELS, contrast_factor=np.float32(1.7)),
]
