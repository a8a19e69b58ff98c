import numpy as np

from graphlift import ops


def test_a_silent_band_is_not_lost_in_rounding():
    time = np.arange(512)
    wave = np.sin(time * np.pi / 8).astype("float32").reshape(1, -1, 1)
    band = (np.hanning(256) * np.cos(time[:256] * np.pi / 2)).astype("float32").reshape(-1, 1, 1)
    exact = np.correlate(wave.ravel().astype(float), band.ravel().astype(float))
    assert np.abs(exact).max() < 1e-3  # of terms near 1
    np.testing.assert_allclose(ops.conv(wave, band, channels_last=True).ravel(), exact, rtol=1e-6)
