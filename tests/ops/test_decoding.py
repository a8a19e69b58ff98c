"""The size of a decoded image is checked from its header."""

import numpy as np
import pytest
from PIL import Image

import graphlift
from graphlift import ops
from graphlift.errors import LimitError
from tests.catalogue.decoding import encoded


@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF"])
def test_an_image_past_the_limit_is_not_decoded(format, monkeypatch):
    contents = encoded(np.zeros((600, 600), "u1"), format)
    monkeypatch.setattr(graphlift.limits, "tensor_bytes", 100_000)
    monkeypatch.setattr(Image.Image, "load", lambda image: pytest.fail("it was decoded"))
    with pytest.raises(LimitError, match="bytes in one tensor"):
        ops.decode_image(np.array(contents, object))


def test_the_frames_of_an_animation_count_together(monkeypatch):
    frames = [Image.new("L", (20, 20), shade) for shade in range(1, 100)]
    contents = np.array(encoded(np.zeros((20, 20), "u1"), "GIF", save_all=True, append_images=frames), object)
    monkeypatch.setattr(graphlift.limits, "tensor_bytes", 100_000)
    assert ops.decode_image(contents).shape == (20, 20, 3)
    with pytest.raises(LimitError):
        ops.decode_image(contents, animated=True)
