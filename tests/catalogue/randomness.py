"""Random ops, where a seed or the distribution fixes the result. `tests/ops/test_randomness.py` has the statistics."""

import numpy as np

from tests.catalogue.case import const, floats, onnx, tf, tf_graph

SEEDS, SHAPE = np.array([5, -7], "i4"), const([3, 3], "i4")
KEYED = {"key": const([2**63 + 9], "u8"), "counter": const([2**64 - 2, 3], "u8"), "alg": const(1, "i4")}
CERTAIN = np.array([[-np.inf, 0, -np.inf], [-np.inf, -np.inf, 3]], "f4")
NARROW = {"minvals": const([1.0, -2.0]), "maxvals": const([1.00001, -1.99999])}
ALIKE = const(np.ones((4, 2), "f4"))


def positive(op, **arguments):
    """Any sample is positive, so the case checks its shape."""
    return tf_graph(lambda tf, named: getattr(tf.raw_ops, op)(**named) > 0, arguments, name=op).refused("onnx")


CASES = [
    tf("RandomUniform", shape=np.array([2, 3], "i4"), dtype="float32", seed=1, seed2=-2).static(),
    tf("RandomUniform", shape=const([0, 2]), dtype="float16"),
    tf("RandomStandardNormal", shape=SHAPE, dtype="float64", seed2=4),
    tf("TruncatedNormal", shape=const([99]), dtype="float32", seed=3),
    tf("RandomUniformInt", shape=SHAPE, minval=const(-5, "i4"), maxval=const(90, "i4"), seed=3),
    tf("RandomUniformInt", shape=SHAPE, minval=np.int64(2), maxval=np.int64(2)).fails("no integer"),
    tf("StatelessRandomUniform", shape=SHAPE, seed=SEEDS, dtype="float16").static(),
    tf("StatelessRandomNormal", shape=SHAPE, seed=const(SEEDS)),
    tf("StatelessTruncatedNormal", shape=const([99]), seed=const(SEEDS), dtype="float64"),
    tf("StatelessRandomUniformInt", shape=SHAPE, seed=const(SEEDS), minval=const(-(2**62)), maxval=const(2**62)),
    tf("StatelessRandomUniformFullInt", shape=SHAPE, seed=const(SEEDS), dtype="int32"),
    tf("StatelessRandomUniformV2", shape=SHAPE, dtype="float64", **KEYED),
    tf("StatelessRandomUniformV2", shape=SHAPE, **{**KEYED, "alg": const(2, "i4")}).fails("only the Philox"),
    tf("StatelessRandomNormalV2", shape=SHAPE, dtype="float16", **KEYED),
    tf("StatelessTruncatedNormalV2", shape=const([], "i4"), **KEYED),
    tf("StatelessRandomUniformIntV2", shape=SHAPE, minval=const(0, "i4"), maxval=const(9, "i4"), **KEYED),
    tf("StatelessRandomUniformFullIntV2", shape=SHAPE, **KEYED),
    tf("StatelessRandomGetKeyCounter", seed=SEEDS),
    tf("StatelessRandomGetKeyCounterAlg", seed=const(SEEDS)),
    tf("StatelessRandomGetAlg"),
    positive("RandomGamma", shape=SHAPE, alpha=np.float32([4, 9])),
    positive("StatelessRandomGammaV2", shape=SHAPE, seed=SEEDS, alpha=np.float32([4, 9, 5])),
    positive("StatelessRandomGammaV3", shape=SHAPE, alpha=np.float64(4), **KEYED),
    positive("RandomPoissonV2", shape=SHAPE, rate=np.float32([0, 90])),
    positive("StatelessRandomPoisson", shape=SHAPE, seed=SEEDS, lam=np.float32([0, 90, 0]), dtype="int32"),
    positive("StatelessRandomBinomial", shape=SHAPE, seed=SEEDS, counts=np.float32([0, 9, 5]), probs=np.float32(1)),
    tf("ParameterizedTruncatedNormal", shape=const([2, 3]), means=const(0.0), stdevs=const(1.0), **NARROW),
    tf(
        "StatelessParameterizedTruncatedNormal",
        shape=const([3, 2]),
        seed=const(SEEDS),
        means=const(0.0),
        stddevs=const(1.0),
        **NARROW,
    ),
    tf("RandomShuffle", value=ALIKE),
    tf("StatelessShuffle", value=ALIKE, **KEYED),
    tf("Multinomial", logits=CERTAIN, num_samples=np.int32(3), output_dtype="int32"),
    tf("StatelessMultinomial", logits=CERTAIN, num_samples=const(3, "i4"), seed=const(SEEDS)),
    onnx("RandomUniform", shape=[2, 3], low=2.0, high=2.0, dtype=11),
    onnx("RandomUniformLike", floats(2, 3), low=2.0, high=2.0, seed=1.0),
    onnx("RandomNormal", shape=[2], mean=3.0, scale=1e-9),
    onnx("RandomNormalLike", np.ones(3, "i4"), mean=3.0, scale=1e-9, dtype=1),
    onnx("Bernoulli", np.float32([0, 1, 1]), dtype=6).expect(np.int32([0, 1, 1])),
    onnx("Multinomial", CERTAIN, sample_size=4, seed=2.0),
]
