"""JAX functions to export, by name. An input is an array, or a shape such as "b 4" for floats.

The letters b, n and m are sizes that are exported both as fixed and as open.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
from jax import lax, nn, random

SIZES = {"b": 3, "n": 5, "m": 4}
NAN, INF = np.nan, np.inf


class Program(NamedTuple):
    function: object
    inputs: tuple
    is_exact: bool = True  # whether other engines must agree too: they treat NaN and narrow floats in their own ways


class Ints(NamedTuple):
    shape: str
    low: int = -9
    high: int = 9
    dtype: str = "int32"


def case(function, *inputs, is_exact=True):
    return Program(function, inputs, is_exact)


def weights(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype("f4") / np.float32(np.sqrt(shape[0]))


def each(module, names, *inputs, wrap=lambda function: function):
    prefix = module.__name__.rpartition(".")[2]
    return {f"{prefix}.{name}": case(wrap(getattr(module, name)), *inputs) for name in names.split()}


def of_positive(function):
    return lambda *inputs: function(*(abs(x) + 0.2 for x in inputs))


def of_fractions(function):
    return lambda x: function(jnp.tanh(x) * 0.45 + 0.5)


def along_last(function):
    return partial(function, axis=-1)


def of_definite(function):
    return lambda a, *others: function(a @ a.mT.conj() + jnp.eye(a.shape[-1]), *others)


def complex_of(x):
    return lax.complex(x, jnp.sin(3 * x))


def conv(x, w, strides=(1, 1), padding="SAME", layout=("NHWC", "HWIO", "NHWC"), **options):
    return lax.conv_general_dilated(x, w, strides, padding, dimension_numbers=layout, **options)


def window(op, initial, *geometry, **options):
    return lambda x: lax.reduce_window(x, np.array(initial, x.dtype), op, *geometry, **options)


def max_pool(x):
    return lax.reduce_window(x, -INF, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


def average_pool(x, padding):
    def summed(y):
        return lax.reduce_window(y, 0.0, lax.add, (1, 3, 3, 1), (1, 2, 2, 1), padding)

    return summed(x) / (9 if padding == "VALID" else summed(jnp.ones((1, *x.shape[1:3], 1))))


def layer_norm(x, is_fast=False):
    """As Keras spells it or, with `is_fast`, as Flax does."""
    scale, bias = weights(x.shape[-1]) + 1, weights(x.shape[-1], 2)[:, 0]
    if is_fast:
        mean = x.mean(-1)
        variance = jnp.maximum(0.0, lax.square(x).mean(-1) - lax.square(mean))
        return (x - mean[..., None]) * (lax.rsqrt(variance[..., None] + 1e-6) * scale[None, None]) + bias[None, None]
    factor = lax.rsqrt(x.var(-1, keepdims=True) + 1e-3) * scale
    return x * factor + (-x.mean(-1, keepdims=True) * factor + bias)


def transformer(tokens, mask):
    x = jnp.take(weights(20, 8), tokens, axis=0) + jnp.asarray(weights(16, 8))[jnp.arange(tokens.shape[1])]
    q, k, v = jnp.split(jnp.einsum("bnd,dhk->bnhk", layer_norm(x, is_fast=True), weights(8, 2, 12)), 3, axis=-1)
    scores = jnp.where((mask > -5)[:, None, None], jnp.einsum("bqhd,bkhd->bhqk", q / 2, k), -1e9)
    x += jnp.einsum("bqhd,hdo->bqo", jnp.einsum("bhqk,bkhd->bqhd", nn.softmax(scores), v), weights(2, 4, 8))
    return (x + nn.gelu(layer_norm(x) @ weights(8, 16)) @ weights(16, 8))[:, 0]


def lstm(xs, reverse=False):
    def step(state, x):
        i, f, g, o = jnp.split(x @ weights(4, 12) + state[0] @ weights(3, 12) + weights(12), 4, axis=-1)
        c = nn.sigmoid(f) * state[1] + nn.sigmoid(i) * jnp.tanh(g)
        return (h := nn.sigmoid(o) * jnp.tanh(c), c), h

    return lax.scan(step, (jnp.zeros((xs.shape[0], 3)),) * 2, xs.swapaxes(0, 1), reverse=reverse)


def keyed(function, impl="threefry2x32"):
    return case(lambda seed, x: function(random.key(seed, impl=impl), x), np.uint32(7), "b 4")


def rebuilt(u, values, v):
    """Singular vectors and eigenvectors have no one sign."""
    return values, (u[..., : values.shape[-1]] * values[..., None, :]) @ v[..., : values.shape[-1], :], u.size + v.size


def rebuilt_from_eigh(a, **options):
    values, vectors = jnp.linalg.eigh(a, **options)
    return rebuilt(vectors, values, vectors.mT.conj())


ODD = np.float32([[0.5, -0.5, 2.5, -1.5, 0, -0.0], [NAN, INF, -INF, 3e9, -3e9, 300], [INF, 1, NAN, 1, NAN, -0.0]])
X, IMAGES, SQUARES = "b 6", "b 8 7 4", "b 4 4"

POINTWISE = {
    **each(jnp, "abs arcsinh arctan cbrt ceil cos cosh exp exp2 expm1 floor i0 negative rint sign signbit sin", X),
    **each(jnp, "sinc sinh square tan tanh trunc modf frexp deg2rad spacing", X),
    **each(jnp, "log log1p log2 log10 sqrt reciprocal", X, wrap=of_positive),
    **each(jnp, "arcsin arccos arctanh", X, wrap=of_fractions),
    **each(jnp, "arctan2 copysign divmod fmax fmod heaviside hypot logaddexp maximum minimum nextafter", X, "6"),
    **each(jnp, "equal greater greater_equal isclose less not_equal logical_xor", X, "b 1"),
    **each(nn, "celu elu gelu glu hard_sigmoid hard_swish hard_tanh leaky_relu log_sigmoid log_softmax mish", X),
    **each(nn, "relu relu6 selu sigmoid silu soft_sign softmax softplus sparse_plus squareplus standardize", X),
    **each(jsp.special, "erf erfc expit i0e i1e log_ndtr ndtr", X),
    **each(jsp.special, "digamma gamma gammaln entr exp1", X, wrap=of_positive),
    **each(jsp.special, "erfinv logit ndtri", X, wrap=of_fractions),
    **each(jsp.special, "betaln gammainc gammaincc xlogy", X, X, wrap=of_positive),
    "arccosh": case(lambda x: jnp.arccosh(abs(x) + 1.1), X),
    "power": case(lambda x: (abs(x) ** x, x**3, x**-2, 2**x), X),
    "gelu exact": case(partial(nn.gelu, approximate=False), X),
    "round": case(lambda x: (lax.round(x), jnp.round(x), jnp.isfinite(x), jnp.isinf(x), jnp.nan_to_num(x)), ODD),
    "clamp": case(lambda x, y: (lax.clamp(-1.0, x, 1.0), lax.clamp(y, x, y + 1), jnp.clip(x, 0)), X, X),
    "outer sum": case(lambda x, y: x[:, None] + y, "b", "n"),
    "only broadcasts": case(lambda x, y: -jnp.broadcast_to(x[:, None], y.shape) * 2, "b", "b n"),
    "integers": case(lambda x, y: (x // y, x % y, lax.div(x, y), lax.rem(x, y), x**2, x / 2), Ints(X), Ints(X, -2, 3)),
    "unsigned": case(lambda x, y: (x // y, x - y, x >> y, x < y), *[Ints(X, 0, 4, "uint8")] * 2),
    "bits": case(lambda x, y: (x & y, x | y, x ^ y, ~x, lax.clz(x), lax.population_count(x)), Ints(X), Ints(X)),
    "shifts": case(lambda x, y: (x << y, x >> y, lax.shift_right_logical(x, y)), Ints(X), Ints(X, 0, 40)),
    "bool": case(lambda x, y: [f(x > 0, y > 0) for f in (jnp.add, jnp.multiply, lax.max, lax.min, lax.lt)], X, X),
    "to integers": case(lambda x: [x.astype(dtype) for dtype in ("i4", "u1", "i1", "u4", bool)], ODD),
    "narrow": case(lambda x: [(x.astype(dtype) * 2).astype("f4") for dtype in ("f2", jnp.bfloat16)], X, is_exact=False),
    "bitcast": case(lambda x: [lax.bitcast_convert_type(x, dtype) for dtype in ("i4", "u1")], X),
    "reduce_precision": case(lambda x: [lax.reduce_precision(x, *bits) for bits in ((8, 7), (5, 10), (2, 1))], ODD),
    "complex": case(lambda x: [f(complex_of(x) ** 2 / (1 + 2j)) for f in (abs, jnp.angle, jnp.real, jnp.imag)], X),
    "one_hot": case(lambda i: nn.one_hot(i, 5), Ints("b n", -1, 6)),
}

REDUCTIONS = {
    **each(jnp, "all any argmax argmin cumprod cumsum max mean median min prod ptp std sum", "b n", wrap=along_last),
    **each(jnp, "argmax nanmax nanmean sum var count_nonzero", "b n"),
    **each(lax, "cummax cummin cumlogsumexp", "n 2"),
    "logsumexp": case(partial(nn.logsumexp, axis=(0, 2)), "b n m"),
    "cumsum backwards": case(lambda x: lax.cumsum(x, 1, reverse=True), Ints("b n")),
    "first NaN": case(lambda x: (x.argmax(1), x.argmin(1), x.argmax(0)), ODD),
    "initial": case(lambda x: (lax.reduce(x, np.float32(0.5), lax.max, [1]), x.sum(())), X),
    "xor": case(lambda x: lax.reduce(x, 0, lax.bitwise_xor, [1, 2]), Ints("b 3 5")),
    "two at once": case(
        lambda x, y: lax.reduce((x, y), (0.0, 1.0), lambda a, b: (a[0] + b[0], a[1] * b[1]), [1]), X, X
    ),
    "associative_scan": case(lambda x: lax.associative_scan(jnp.add, x, axis=1), X),
    "max pool": case(max_pool, IMAGES),
    "max pool of any size": case(max_pool, "b n m 2"),
    "max pool gradient": case(jax.grad(lambda x: (max_pool(x) ** 2).sum()), IMAGES),
    "min pool gradient": case(jax.grad(lambda x: lax.reduce_window(x, INF, lax.min, (1, 2), (1, 1), "VALID").sum()), X),
    "average pool": case(lambda x: (average_pool(x, "SAME"), average_pool(x, "VALID")), IMAGES),
    "average pool gradient": case(jax.grad(lambda x: (average_pool(x, "SAME") ** 2).sum()), IMAGES),
    "pool channels first": case(window(lax.min, INF, (1, 1, 2, 3), (1, 1, 2, 1), "SAME"), IMAGES),
    "pool channels": case(window(lax.add, 0, (1, 1, 1, 3), (1, 1, 1, 1), "SAME"), IMAGES),
    "pool all axes": case(window(lax.max, -INF, (2, 2, 2, 2), (1, 1, 2, 1), "SAME"), "2 3 4 5"),
    "pool matrix": case(window(lax.max, -INF, (2, 3), (1, 2), "VALID"), "4 7"),
    "pool integers": case(window(lax.add, 0, (1, 5), (1, 2), "SAME"), Ints("b 9")),
    "pool dilated": case(window(lax.max, -INF, (1, 3), (1, 2), [(0, 0), (2, 1)], (1, 2), (1, 3)), X),
    "pool product": case(window(lax.mul, 1, (1, 3), (1, 1), [(0, 0), (1, -1)], None, (1, 2)), X),
}

ARRAYS = {
    **each(jnp, "diff flip ravel transpose tril triu zeros_like diagonal trace gradient sort argsort", "4 5"),
    "reshape": case(lambda x: (x.reshape(-1, 2), x.reshape(x.shape[0], -1), x.T.reshape(2, -1)), "b n 2"),
    "join": case(lambda x, y: (jnp.stack([x, y], 1), jnp.concatenate([x, y]), jnp.tile(x, (2, 2))), X, X),
    "repeat": case(lambda x: (jnp.repeat(x, 2, 1), jnp.roll(x, 2, 1), jnp.kron(x, x[:1])), X),
    "sizes": case(lambda x: (x / x.shape[0], jnp.arange(x.shape[1]), jnp.eye(x.shape[0])), "b n"),
    "slices": case(lambda x: (x[:, 1:5:2], x[1:], x[::-1, -1], x[:-1, ::-2], *jnp.split(x, 2, 1)), X),
    "shorter slice": case(lambda x, y: jnp.concatenate([x, y])[: x.shape[0]], X, "n 6"),
    "pad": case(lambda x: lax.pad(x, 7.0, [(1, 0, 1), (-1, 2, 2)]), "b n"),
    "pad modes": case(lambda x: [jnp.pad(x, [(0, 0), (2, 1)], mode) for mode in ("edge", "reflect", "wrap")], X),
    "pad by a size": case(lambda x: jnp.pad(x, [(0, x.shape[1]), (0, 0)]), "b n"),
    "dynamic_slice": case(lambda x, i: [lax.dynamic_slice_in_dim(x, j, 2, 1) for j in i], X, np.int32([1, -2, 9])),
    "update": case(lambda x, y, i: lax.dynamic_update_slice(x, y, (0, i)), X, "b 2", np.int32(5)),
    "update a block": case(lambda x, y, i: lax.dynamic_update_slice(x, y, (i, 1)), X, "1 2", np.int32(1)),
    "embedding": case(lambda i: (jnp.asarray(weights(7, 3))[i], jnp.take(weights(7, 3), i, 0)), Ints("b n")),
    "take columns": case(lambda x, i: (x[:, i], x.take(i, 1, mode="wrap")), X, Ints("n")),
    "take elements": case(lambda x, i, j: (x[i, :, j], x[i[:, None], j]), "4 5 6", Ints("b"), Ints("b")),
    "take windows": case(jax.vmap(lambda x, i: lax.dynamic_slice(x, i, (2, 3))), "b 4 5", Ints("b 2", 0, 5)),
    "take part": case(lambda x, i: x[i, 1:3], "4 5", Ints("b")),
    "take_along_axis": case(lambda x, i: jnp.take_along_axis(x, i, 1), "b 6 2", Ints("b n 2", -7, 7)),
    "take_along_axis repeated": case(lambda x, i: jnp.take_along_axis(x, i, 1), "b 6 2", Ints("b n 1", 0, 6)),
    "scatters": case(
        lambda x, i, y: [getattr(x.at[:, i], name)(y) for name in ("add", "subtract", "multiply", "max", "min")],
        X,
        Ints("n"),
        "b n",
    ),
    "set": case(lambda x, i: (x.at[:, i].set(0), x.at[:, 1:3].set(1), x.at[0].add(1)), X, np.int32([4, 9, 0])),
    "set everything": case(lambda x, y: x.at[:].add(y), X, X),
    "set flags": case(lambda x, i: ((x > 0).at[:, i].max(True), (x > 0).at[:, i].set(False)), X, Ints("n")),
    "apply": case(lambda x, i: x.at[i].apply(jnp.cos), "6 2", np.int32([1, 1, 4, 8])),
    "scatter per sample": case(jax.vmap(lambda x, i, y: x.at[i].add(y)), "b 6 2", Ints("b n"), "b n 2"),
    "scatter windows": case(
        jax.vmap(lambda x, y, i: lax.dynamic_update_slice(x, y, i)), "b 4 5", "b 2 2", Ints("b 2", 0, 5)
    ),
    "segment_sum": case(lambda x, i: jax.ops.segment_sum(x, i, 4), X, Ints("b", -1, 6)),
    "sort odd numbers": case(lambda x: (jnp.sort(x), jnp.argsort(x, descending=True)), ODD, is_exact=False),
    "sort by two keys": case(lambda *x: lax.sort(x, 0, num_keys=2), Ints("n b", 0, 2), Ints("n b", 0, 3), "n b"),
    "sort flags": case(lambda x: jnp.argsort(x > 0), X),
    "sort complex": case(lambda x: jnp.sort(complex_of(x)).imag, X),
    "top_k": case(lambda x: lax.top_k(x, 2), X),
    "top_k with NaN": case(lambda x: lax.top_k(x, 1), ODD[:, :1]),
    "top_k of a size": case(lambda x, y: lax.top_k(jnp.concatenate([x, y]), x.shape[0]), "b", "n"),
    "approx_max_k": case(lambda x: (lax.approx_max_k(x, 2), lax.approx_min_k(x, 3)), X),
    "searchsorted": case(lambda x, y: jnp.searchsorted(jnp.sort(x), y), "7", X),
    "unique": case(lambda i: (*jnp.unique(i, size=4, return_counts=True), jnp.bincount(i, length=5)), Ints("9", 0, 5)),
    "nonzero": case(lambda x: jnp.nonzero(x > 0, size=5), "3 4"),
    "histogram": case(lambda x: jnp.histogram(x, 4), "20"),
    "interp": case(lambda x: jnp.interp(x, np.linspace(-1, 1, 5), weights(5)), X),
    "empty": case(lambda x: (x[:, :0].sum(1), x[:, :0] @ jnp.ones((0, 2)), jnp.pad(x[:, :0], 1)), X),
    "flag constants": case(lambda x: jnp.where(np.arange(11) % 3 == 0, x, 0) * np.ones(11, bool), "b 11"),
}

PRODUCTS = {
    **{
        equation: case(
            partial(jnp.einsum, equation), *(" ".join(term).translate(str.maketrans("ijk", "234")) for term in terms)
        )
        for equation in [
            "bi,ij->bj",
            "i,i->",
            "bi,i->b",
            "i,bij->bj",
            "bij,bjk->bik",
            "bnij,ijk->bnk",
            "bnk,bmk->bnm",
            "bi,bj->bij",
            "bi,bi->b",
            "ijb,kj->kbi",
            "bnij,bmij->ibnm",
            "bn,nm->mb",
            "bni,bnj->ij",
        ]
        for terms in [equation.partition("-")[0].split(",")]
    },
    "integer product": case(
        partial(jnp.dot, preferred_element_type="i4"), Ints(X, dtype="i1"), Ints("6 2", dtype="i1")
    ),
    "bool product": case(lambda x: (x > 0) @ (x > 1).T, X),
    "conv": case(lambda x: conv(x, weights(3, 2, 4, 5), (2, 1)), IMAGES),
    "conv of any size": case(lambda x: conv(x, weights(3, 3, 2, 5), (2, 2)), "b n m 2"),
    "conv channels first": case(partial(conv, layout=("NCHW", "OIHW", "NCHW"), rhs_dilation=(2, 1)), IMAGES, "3 8 2 2"),
    "conv in any order": case(
        partial(conv, padding=[(1, -1), (0, 2)], layout=("NCWH", "WOHI", "HCNW")), IMAGES, "2 3 2 8"
    ),
    "conv groups": case(partial(conv, feature_group_count=2), IMAGES, "3 3 2 6"),
    "conv batch groups": case(partial(conv, batch_group_count=2), "4 5 5 3", "2 2 3 6"),
    "conv 1d": case(lambda x, w: conv(x, w, (2,), layout=("NWC", "WIO", "NWC")), "b 9 2", "3 2 4"),
    "conv 3d": case(lambda x, w: lax.conv(x, w, (1, 2, 1), "VALID"), "b 2 4 5 3", "3 2 2 2 2"),
    "conv 0d": case(lambda x, w: lax.conv(x, w, (), "VALID"), X, "2 6"),
    "conv_transpose": case(
        lambda x, w: [lax.conv_transpose(x, w, (2, 3), p) for p in ("SAME", "VALID")], IMAGES, "3 2 4 2"
    ),
    "conv spaced": case(
        lambda x, w: [
            conv(x, w, strides, [(4, 0), (-1, 2)], lhs_dilation=(2, 2), rhs_dilation=(1, 2), feature_group_count=2)
            for strides in ((1, 1), (2, 1))
        ],
        IMAGES,
        "3 2 2 6",
    ),
    "conv gradients": case(
        jax.grad(lambda x, w: (conv(x, w, (2, 2), feature_group_count=2) ** 2).sum(), (0, 1)), IMAGES, "3 3 2 6"
    ),
    "patches": case(lambda x: lax.conv_general_dilated_patches(x, (2, 2), (1, 1), "VALID"), IMAGES),
    "convolve": case(lambda x, y: (jnp.convolve(x[0], y[0]), jsp.signal.correlate2d(x, y, "same")), "5 6", "2 3"),
    **{
        f"resize {method}": case(partial(lambda x, m: jax.image.resize(x, (x.shape[0], 5, 11, 4), m), m=method), IMAGES)
        for method in ("nearest", "bilinear", "bicubic", "lanczos3")
    },
    "map_coordinates": case(lambda x, y: jsp.ndimage.map_coordinates(x, list(y + 2), 1), "4 5", "2 n"),
    **each(jnp.fft, "fft fft2 ifft ifft2 rfft rfft2", "b 4 6", wrap=lambda f: lambda x: f(x).imag),
    **each(jnp.fft, "irfft irfft2", "b 4 6", wrap=lambda f: lambda x: f(jnp.fft.rfft2(x))),
    "irfft of odd length": case(lambda x: jnp.fft.irfft(complex_of(x), 11), X),
    "dct": case(jsp.fft.dct, X),
    "stft": case(lambda x: abs(jsp.signal.stft(x, nperseg=8)[2]), "2 32"),
}

MATRICES = {
    **each(jnp.linalg, "cholesky det inv pinv slogdet eigvalsh svdvals matrix_rank cond", SQUARES, wrap=of_definite),
    **each(jsp.linalg, "lu lu_factor expm qr", "4 4"),
    "solve": case(of_definite(jnp.linalg.solve), SQUARES, "b 4 2"),
    "cho_solve": case(of_definite(lambda a, b: jsp.linalg.cho_solve(jsp.linalg.cho_factor(a), b)), "4 4", "4"),
    "no cholesky": case(lambda a: jnp.linalg.cholesky(-a @ a.T), "3 3", is_exact=False),
    "singular": case(jnp.linalg.det, np.float32([[0, 1, 2, 3], [0, 2, 4, 6], [0, 1, 0, 1], [0, 0, 1, 0]])),
    "lu tall and wide": case(lambda a: (lax.linalg.lu(a), lax.linalg.lu(a.mT)), "b 5 3"),
    "qr tall and wide": case(lambda a: (jnp.linalg.qr(a), jnp.linalg.qr(a, "complete"), jnp.linalg.qr(a.mT)), "b 5 3"),
    "qr of a triangle": case(lambda a: jnp.linalg.qr(jnp.triu(a, 1)), "3 3"),
    "svd": case(lambda a: [rebuilt(*jnp.linalg.svd(a, full)) for full in (True, False)], "b 5 3"),
    "eigh": case(lambda a: [rebuilt_from_eigh(a, UPLO=side, symmetrize_input=False) for side in "LU"], SQUARES),
    "lstsq": case(lambda a, b: jnp.linalg.lstsq(a, b)[0], "5 3", "5"),
    "triangular_solve": case(
        lambda a, b: [
            lax.linalg.triangular_solve(a + 4 * jnp.eye(4), b, left_side=i & 1 > 0, lower=i & 2 > 0, transpose_a=i > 3)
            for i in range(8)
        ],
        "4 4",
        "4 4",
    ),
    "unit triangles": case(partial(lax.linalg.triangular_solve, unit_diagonal=True), SQUARES, "b 2 4"),
    "tridiagonal": case(
        lambda a, b: lax.linalg.tridiagonal_solve(a[0].at[0].set(0), a[1] + 5, a[2].at[-1].set(0), b), "3 4", "4 2"
    ),
    "complex matrices": case(
        lambda x: jax.tree.map(
            jnp.imag,
            [f(complex_of(x)) for f in (jnp.linalg.inv, jnp.linalg.qr, of_definite(jnp.linalg.cholesky))]
            + [rebuilt_from_eigh(complex_of(x))[1], rebuilt(*jnp.linalg.svd(complex_of(x)))[1]],
        ),
        "4 4",
    ),
}

RANDOM = {
    **{
        f"random.{name}": keyed(partial(lambda key, x, f: f(key, x.shape), f=getattr(random, name)))
        for name in ("bits", "uniform", "normal", "gumbel", "exponential")
    },
    "dropout": keyed(lambda key, x: x * random.bernoulli(random.fold_in(key, 2), 0.5, x.shape)),
    "categorical": keyed(random.categorical),
    "randint": keyed(lambda key, x: random.randint(key, x.shape, -3, 50)),
    "permutation": keyed(lambda key, x: random.permutation(key, x[0])),
    "truncated_normal": keyed(lambda key, x: random.truncated_normal(key, -1, 2, x.shape)),
    "gamma": keyed(lambda key, x: random.gamma(key, abs(x[0]) + 1)),
    "philox": keyed(lambda key, x: [random.bits(key, (x.shape[0], 3), dtype) for dtype in ("u4", "u1")], "rbg"),
    "philox state": case(lambda key: lax.rng_bit_generator(key, (5,)), np.uint32([1, 2, 2**32 - 1, 2**32 - 1])),
}

MODELS = {
    "cond": case(lambda x: [lax.cond(x.sum() > edge, jnp.sin, jnp.cos, x) for edge in (-99, 99)], X),
    "switch": case(lambda x, i: [lax.switch(j, [jnp.sin, jnp.cos, abs], x) for j in i], X, np.int32([-1, 1, 2, 7])),
    "while": case(lambda x: lax.while_loop(lambda y: abs(y).sum() < 99, lambda y: 2 * y, x), X),
    "fori": case(lambda x: lax.fori_loop(0, x.shape[1], lambda i, y: y.at[:, i].multiply(i), x), "b n"),
    "map": case(lambda x: lax.map(lambda row: lax.map(jnp.sin, row), x), "b n"),
    "lstm": case(lstm, "b n 4"),
    "lstm backwards": case(partial(lstm, reverse=True), "b 5 4"),
    "lstm gradient": case(jax.grad(lambda x: lstm(x)[1].sum()), "b 5 4"),
    "remat": case(jax.grad(jax.checkpoint(lambda x: jnp.sin(lax.optimization_barrier(x) ** 2).sum())), X),
    "composite": case(lambda x: lax.composite(lambda y, by: y * by, "my.scale")(x, by=2.0), "2 3"),
    "layer norms": case(lambda x: (layer_norm(x), layer_norm(x, is_fast=True)), "b n 8"),
    "attention": case(partial(nn.dot_product_attention, is_causal=True), "b n 4 2", "b n 2 2", "b n 2 2"),
    "transformer": case(transformer, Ints("b n", 0, 20), Ints("b n")),
}

PROGRAMS = POINTWISE | REDUCTIONS | ARRAYS | PRODUCTS | MATRICES | RANDOM | MODELS


def feeds_of(program):
    rng = np.random.default_rng(0)

    def made(spec):
        if isinstance(spec, np.ndarray | np.generic):
            return np.asarray(spec)
        shape = [SIZES.get(size) or int(size) for size in getattr(spec, "shape", spec).split()]
        if isinstance(spec, Ints):
            return rng.integers(spec.low, spec.high, shape).astype(spec.dtype)
        return rng.uniform(-2, 2, shape).astype("f4")

    return {f"arg{i}": made(spec) for i, spec in enumerate(program.inputs)}


def jitted(program):
    return jax.jit(lambda *inputs: jax.tree.leaves(program.function(*inputs)), keep_unused=True)


def exported(program, is_open):
    """The bytecode. With `is_open`, None if the program has no size that could be open."""
    scope, specs = jax.export.SymbolicScope(), []
    for spec, x in zip(program.inputs, feeds_of(program).values()):
        sizes = getattr(spec, "shape", spec)
        is_named = is_open and isinstance(sizes, str)
        shape = jax.export.symbolic_shape(sizes.replace(" ", ","), scope=scope) if is_named else x.shape
        specs.append(jax.ShapeDtypeStruct(shape, x.dtype))
    if is_open and not any(jax.export.is_symbolic_dim(size) for spec in specs for size in spec.shape):
        return None
    return jax.export.export(jitted(program))(*specs).mlir_module_serialized


def expected_of(program):
    return [np.asarray(y) for y in jitted(program)(*feeds_of(program).values())]
