"""Every long sum is accurate along any axis. The same op in float64 is the measure."""

import numpy as np
import pytest

import graphlift
from graphlift import ops

TERMS = 1 << 20
ONES = np.ones(TERMS, "int8")

# Each takes a tensor of [TERMS, 3].
SUMS = {
    "softmax": lambda x: ops.softmax(x, axis=0),
    "log_softmax": lambda x: ops.exp(ops.log_softmax(x, axis=0)),
    "softmax of a transpose": lambda x: ops.softmax(ops.transpose(x, perm=(1, 0))),
    "reduce_sum": lambda x: ops.reduce_sum(x, [0]),
    "reduce_mean": lambda x: ops.reduce_mean(x, [0]),
    "reduce_norm": lambda x: ops.reduce_norm(x, [0]),
    "reduce_log_sum_exp": lambda x: ops.exp(ops.reduce_log_sum_exp(x, [0])),
    "cumsum": lambda x: ops.cumsum(x, 0),
    "cum_log_sum_exp": lambda x: ops.exp(ops.cum_log_sum_exp(x, 0)),
    "rms_norm": lambda x: ops.rms_norm(x, axis=0),
    "layer_norm": lambda x: ops.layer_norm(ops.transpose(x, perm=(1, 0)) ** 40, epsilon=0.0) + 9,
    "average_pool": lambda x: ops.average_pool(x[None], size=(TERMS,), channels_last=True),
    "segment_reduce": lambda x: ops.segment_reduce(x, ONES.astype("int32"), 2),
    "einsum of one": lambda x: ops.einsum(x, equation="ij->j"),
    "einsum of two": lambda x: ops.einsum(x, x, equation="ij,ij->j"),
    "vector by matrix": lambda x: ops.constant(ONES[None].astype(x.dtype)) @ x,
    "matrix by vector": lambda x: ops.transpose(x, perm=(1, 0)) @ x[:, :1],
    "matrix by matrix": lambda x: ops.transpose(x, perm=(1, 0)) @ x,
    "vector by vector": lambda x: x[:, 0][None] @ x[:, 1:2],
}


@pytest.fixture(scope="module")
def terms():
    """Nearly equal terms are the worst: their rounding errors all lean one way."""
    return np.random.default_rng(0).uniform(1.1, 1.11, (TERMS, 3)).astype("float32")


@pytest.mark.parametrize("name", SUMS)
def test_float32_is_as_float64(name, terms):
    exact = graphlift.build(SUMS[name], x=("float64", terms.shape))(terms)
    np.testing.assert_allclose(graphlift.build(SUMS[name], x=terms)(terms), exact, rtol=2e-5)
