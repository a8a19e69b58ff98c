"""Resizing integers, which the engines do only to within one."""

import numpy as np
import pytest

from graphlift import ops


@pytest.mark.parametrize("mode", ["linear", "cubic", "area"])
@pytest.mark.parametrize("shade", [np.uint8(255), np.uint8(101), np.int8(-77)])
def test_an_even_shade_survives_truncation(shade, mode):
    resized = ops.resize(np.full((3, 3), shade), [7, 11], axes=(0, 1), mode=mode, coordinates="asymmetric")
    np.testing.assert_array_equal(resized, np.full((7, 11), shade), strict=True)
