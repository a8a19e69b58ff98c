"""The fused float ops of ONNX Runtime's `com.microsoft` domain, which its optimisers write into models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.ir import Value, dtypes
from graphlift.ir.dtypes import INT32
from graphlift.mapping import SourceNode, onnx
from graphlift.ops.helpers import Ints, check, count_to, flat, move_axis, transposed, zeros_like
from graphlift_mappings.from_onnx.nn.convolution import padding_of, with_kernel_shape

MICROSOFT = "com.microsoft"

# The activations that a fused op may name, and the parameters of each in order.
_FUSED = {
    "Relu": (), "Tanh": (), "Sigmoid": (), "Softplus": (), "Softsign": (), "HardSwish": (), "Elu": ("alpha",),
    "LeakyRelu": ("alpha",), "ThresholdedRelu": ("alpha",), "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"), "ScaledTanh": ("alpha", "beta"), "ParametricSoftplus": ("alpha", "beta"),
}  # fmt: skip


def plus(x: Value, other: Value | None) -> Value:
    return x if other is None else x + other


def refuse(**features: Any) -> None:
    """Refuse the inputs that are given, and the attributes that are set."""
    for name, feature in features.items():
        if isinstance(feature, Value) or feature:
            raise UnsupportedError(f"{name} is not supported")


def _activated(x: Value, name: str, **parameters: float | None) -> Any:
    if not name:
        return x
    if name not in _FUSED or not (row := onnx.find(name)):
        raise UnsupportedError(f"the activation {name!r} is not supported")
    given = {key: parameter for key, parameter in parameters.items() if parameter is not None}
    return row.apply(SourceNode("", name, 1), [x], given, {})


onnx.same(domain=MICROSOFT, Gelu=ops.gelu)
onnx.op("BiasGelu", domain=MICROSOFT)(lambda x, bias: ops.gelu(x + bias))
onnx.op("FastGelu", domain=MICROSOFT)(lambda x, bias=None: ops.gelu(plus(x, bias), approximate=True))
onnx.op("QuickGelu", domain=MICROSOFT)(lambda x, *, alpha=1.702: x * ops.sigmoid(alpha * x))
onnx.op("BiasAdd", domain=MICROSOFT, to=ops.bias_add)(lambda x, bias, skip: ops.bias_add(x, bias) + skip)
onnx.op("ExpandDims", domain=MICROSOFT, to=ops.expand_dims)(lambda x, axis: ops.expand_dims(x, flat(axis)))
onnx.op("Inverse", domain=MICROSOFT, to=ops.inverse)(lambda x: ops.inverse(x))


@onnx.op("CDist", domain=MICROSOFT)
def distances(a: Value, b: Value, *, metric: str = "sqeuclidean") -> Value:
    if metric not in ("euclidean", "sqeuclidean"):
        raise UnsupportedError(f"the metric {metric!r} is not supported")
    lengths = [ops.reduce_norm(x, [1], root=False) for x in (a, b)]
    squares = ops.maximum(lengths[0][:, None] - 2 * (a @ transposed(b)) + lengths[1], 0)
    return ops.sqrt(squares) if metric == "euclidean" else squares


@onnx.op("CropAndResize", domain=MICROSOFT, to=ops.crop_and_resize)
def crop_and_resize(
    x: Value, boxes: Value, batch: Value, size: Value, *, mode: str = "bilinear", extrapolation_value: float = 0.0
) -> Value:
    check(mode in ("bilinear", "nearest"), f"mode must be bilinear or nearest, not {mode!r}")
    crops = ops.crop_and_resize(
        move_axis(x, 1, -1), boxes, batch, size, mode=mode.removeprefix("bi"), fill=extrapolation_value
    )
    return move_axis(crops, -1, 1)


@onnx.op("BiasSplitGelu", domain=MICROSOFT)
def bias_split_gelu(x: Value, bias: Value) -> Value:
    x, half = ops.bias_add(x, bias), ops.shape(bias)[0] // 2
    return x[..., :half] * ops.gelu(x[..., half:])


@onnx.op("FusedMatMul", "TransposeMatMul", domain=MICROSOFT, to=ops.matmul)
def fused_matmul(
    a: Value,
    b: Value,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Value:
    def arranged(x: Value, rows_first: int, is_transposed: int) -> Value:
        x = move_axis(x, 0, -2) if rows_first else x
        return transposed(x) if is_transposed and x.rank > 1 else x

    product = arranged(a, transBatchA, transA) @ arranged(b, transBatchB, transB)
    return product if alpha == 1 else product * alpha


@onnx.op("FusedGemm", domain=MICROSOFT, to=ops.gemm)
def fused_gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
) -> Any:
    y = ops.gemm(a, b, c, alpha=alpha, beta=beta, transpose_a=bool(transA), transpose_b=bool(transB))
    return _activated(y, activation, alpha=activation_alpha, beta=activation_beta, gamma=activation_gamma)


@onnx.op("FusedConv", domain=MICROSOFT, to=ops.conv)
def fused_conv(
    x: Value,
    w: Value,
    bias: Value | None = None,
    residual: Value | None = None,
    *,
    activation: str = "",
    activation_params: Sequence[float] = (),
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Any:
    w, padding = with_kernel_shape(w, kernel_shape), padding_of(pads, auto_pad)
    y = plus(ops.conv(x, w, bias, strides=strides, dilations=dilations, padding=padding, groups=group), residual)
    if activation == "Clip":
        return ops.clip(y, *activation_params)
    return _activated(y, activation, **dict(zip(_FUSED.get(activation, ()), activation_params)))


# ONNX Runtime registers this one in the default domain.
@onnx.op("SimplifiedLayerNormalization", to=ops.rms_norm, hints=["stash_type"])
def simplified_layer_norm(x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5) -> Value:
    wide = dtypes.widened(x.dtype)
    return ops.rms_norm(x.astype(wide), scale.astype(wide), axis=axis, epsilon=epsilon).astype(scale.dtype)


# The outputs for the mean and the inverse deviation are for training, and ONNX Runtime leaves them unset on a CPU.
@onnx.op("SkipLayerNormalization", domain=MICROSOFT, to=ops.layer_norm)
def skip_layer_norm(
    x: Value,
    skip: Value,
    scale: Value,
    shift: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Value | None]:
    total = plus(x + skip, bias)
    return [ops.layer_norm(total, scale, shift, epsilon=epsilon), None, None, total]


@onnx.op("SkipSimplifiedLayerNormalization", domain=MICROSOFT, to=ops.rms_norm)
def skip_rms_norm(
    x: Value, skip: Value, scale: Value, bias: Value | None = None, *, epsilon: float = 1e-12
) -> list[Value | None]:
    total = plus(x + skip, bias)
    return [ops.rms_norm(total, scale, epsilon=epsilon), None, None, total]


@onnx.op("EmbedLayerNormalization", domain=MICROSOFT, hints=["mask_index_type"])
def embed_layer_norm(
    ids: Value,
    segment_ids: Value | None,
    words: Value,
    places: Value,
    segments: Value | None,
    scale: Value,
    shift: Value,
    mask: Value | None = None,
    position_ids: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Value]:
    position_ids = count_to(ops.shape(ids)[1]) if position_ids is None else position_ids
    total = ops.gather(words, ids, wrap=False) + ops.gather(places, position_ids, wrap=False)
    if segment_ids is not None:
        total += ops.gather(segments, segment_ids, wrap=False)
    is_kept = zeros_like(ids) if mask is None else ops.equal(mask, 1)
    return [ops.layer_norm(total, scale, shift, epsilon=epsilon), ops.reduce_sum(is_kept.astype(INT32), [1]), total]
