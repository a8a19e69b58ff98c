import math

import numpy as np
import pytest

from graphlift.validation.comparing.comparison import Tolerance, compare

DEFAULT = Tolerance(1e-3)


@pytest.mark.parametrize("atol", [None, 0.0, 1e-3])
def test_the_needed_tolerance_is_the_least_that_passes(atol):
    rng = np.random.default_rng(0)
    want = rng.normal(size=100)
    got = want + rng.normal(size=100) * 1e-2
    needed = compare(got, want, Tolerance(1e-6, atol)).needed_rtol
    assert compare(got, want, Tolerance(needed * 1.001, atol)).passes
    assert compare(got, want, Tolerance(needed * 0.999, atol)).mismatched == 1


def test_the_worst_element_comes_first():
    difference = compare(np.array([[1.0, 2.5], [3.0, 9.0]]), np.array([[1.0, 2.0], [3.0, 4.0]]), DEFAULT)
    assert (difference.mismatched, difference.largest) == (2, 5.0)
    assert difference.worst == (((1, 1), 9.0, 4.0), ((0, 1), 2.5, 2.0))


@pytest.mark.parametrize(
    ("got", "want", "passes", "side"),
    [
        (np.nan, np.nan, True, "both"),
        (np.inf, np.inf, True, "both"),
        (-np.inf, np.inf, False, "both"),
        (np.nan, 1.0, False, "candidate"),
        (1.0, np.inf, False, "reference"),
    ],
)
def test_nan_and_infinity_equal_only_themselves(got, want, passes, side):
    difference = compare(np.array([got, 1.0]), np.array([want, 1.0]), DEFAULT)
    assert (difference.passes, difference.non_finite) == (passes, side)


def test_small_numbers_are_judged_on_their_own_scale():
    assert not compare(np.float32([1e-20, 2e-20]), np.float32([1e-20, 3e-20]), DEFAULT).passes


def test_large_integers_are_compared_exactly():
    difference = compare(np.array([2**62 + 1]), np.array([2**62]), DEFAULT)
    assert (difference.mismatched, difference.needed_rtol) == (1, math.inf)


def test_shapes_and_dtypes_must_be_equal():
    assert compare(np.ones(1), np.ones(2), DEFAULT).problem == "it is float64[1], not float64[2]"
    assert compare(np.ones(1, "f4"), np.ones(1), DEFAULT).problem == "it is float32[1], not float64[1]"


def test_a_scalar_is_a_tensor_of_rank_zero():
    assert compare(np.int64(6), np.array(6), DEFAULT).passes
    assert not compare(np.int64(6), np.array([6]), DEFAULT).passes


def test_containers_and_strings():
    assert compare([{"a": 0.5}], [{"a": 0.5}], DEFAULT).passes
    assert not compare([{"a": 0.5}], [{"a": 0.6}], DEFAULT).passes
    assert not compare([{"a": 0.5}], [{"b": 0.5}], DEFAULT).passes
    assert not compare([np.ones(1)], [], DEFAULT).passes
    assert compare(np.array(["é"], object), np.array(["é".encode()], object), DEFAULT).passes
