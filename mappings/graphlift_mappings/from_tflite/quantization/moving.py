"""Ops that move, choose or blend codes, and leave their scale as it is."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphlift import ops
from graphlift.formats.tflite.operands import Coded, Quantization
from graphlift.ir import Value
from graphlift.ir.dtypes import FLOAT32, FLOAT64, INT32, INT64
from graphlift.mapping import SourceNode, tflite
from graphlift.ops.helpers import bit_exact, check, count_to, vector, with_rank
from graphlift_mappings.from_tflite.borrowing import plain
from graphlift_mappings.from_tflite.nn.pooling import geometry
from graphlift_mappings.from_tflite.quantization.fixed_point import as_codes, clamped, halved, rounded

tflite.on_codes("""
    ARG_MAX ARG_MIN BATCH_TO_SPACE_ND BITCAST BROADCAST_TO CAST DENSIFY DEPTH_TO_SPACE DILATE DYNAMIC_UPDATE_SLICE
    EXPAND_DIMS FILL GATHER GATHER_ND MATRIX_DIAG MATRIX_SET_DIAG MAXIMUM MINIMUM MIRROR_PAD ONE_HOT PACK RANK
    REDUCE_MAX REDUCE_MIN RESHAPE RESIZE_NEAREST_NEIGHBOR REVERSE_SEQUENCE REVERSE_V2 SELECT SELECT_V2 SHAPE SLICE
    SPACE_TO_DEPTH SPLIT SPLIT_V SQUEEZE STRIDED_SLICE TILE TOPK_V2 TRANSPOSE UNIQUE UNPACK
""")


@tflite.integer("EMBEDDING_LOOKUP")
def embedding_lookup(ids: Value, table: Coded) -> Value:
    return ops.gather(table.codes, ids, wrap=False)


@tflite.integer("SCATTER_ND")
def scatter_nd(indices: Value, updates: Coded, dims: Value) -> Any:
    """It adds up codes, and fills with the code 0 rather than the zero point. No float op says that."""
    codes = plain("SCATTER_ND", {})(indices, updates.codes, dims)
    return bit_exact(codes, codes)


@tflite.integer("PAD", "PADV2")
def pad(x: Coded, widths: Value, value: Coded | None = None, *, result: Quantization) -> Any:
    filler = ops.constant(result.zero, result.dtype) if value is None else value.codes
    return plain("PADV2", {})(x.codes, widths, filler)


@tflite.integer("SPACE_TO_BATCH_ND")
def space_to_batch(x: Coded, block: Value, widths: Value, *, result: Quantization) -> Value:
    return (ops.space_to_batch(x.codes.astype(INT32) - result.zero, block, widths) + result.zero).astype(result.dtype)


@tflite.integer("CONCATENATION")
def concatenation(*parts: Coded, axis: int, result: Quantization) -> Value:
    def rescaled(part: Coded) -> Any:
        factor = part.scale * (1 / result.scale)
        return as_codes(rounded(part.codes.astype(FLOAT32) * factor + np.float32(-part.zero) * factor), result)

    return ops.concat(
        *(part.codes if result.matches(part.quantization) else rescaled(part) for part in parts), axis=axis
    )


@tflite.integer("MAX_POOL_2D", "AVERAGE_POOL_2D")
def pool(x: Coded, *, node: SourceNode, result: Quantization, options: dict[str, Any]) -> Any:
    window = geometry(**{name: value for name, value in options.items() if name != "fused_activation_function"})
    if node.op == "MAX_POOL_2D":
        pooled = ops.max_pool(x.codes, **window)
    else:
        ones = ops.fill(vector(1, ops.shape(x.codes)[1:3], 1), 1, dtype=FLOAT64)
        sums, counts = (ops.sum_pool(v, **window).astype(INT64) for v in (x.codes.astype(FLOAT64), ones))
        pooled = ops.sign(sums) * ((abs(sums) + counts // 2) // counts)
    return clamped(pooled, result, options["fused_activation_function"]).astype(result.dtype)


@tflite.integer("RESIZE_BILINEAR")
def resize_bilinear(x: Coded, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Any:
    """uint8 codes are blended in float32, and signed ones with weights of ten bits."""
    check(not (align_corners and half_pixel_centers), "align_corners and half_pixel_centers exclude each other")
    images, in_floats = with_rank(x.codes, 4), x.dtype == np.uint8
    sides = []
    for axis in (1, 2):
        old, new = ops.shape(images)[axis], size[axis - 1].astype(INT64)
        ends = ((new > 1) & align_corners).astype(INT64)
        locate = _float_places if in_floats else _fixed_places
        sides.append(locate(count_to(new), old - ends, new - ends, old - 1, half_pixel_centers))
    blend: Any = sum(
        ops.gather(ops.gather(images, rows, axis=1), columns, axis=2).astype(down.dtype)
        * down[:, None, None]
        * across[:, None]
        for columns, across in sides[1]
        for rows, down in sides[0]
    )
    return (blend + 0.5 if in_floats else halved(blend, 20)).astype(x.dtype)


def _float_places(steps: Value, old: Value, new: Value, last: Value, is_centred: bool) -> list[tuple[Value, Value]]:
    """For each new pixel, the old ones before and after it, with their weights."""
    steps, scale = steps.astype(FLOAT32), old.astype(FLOAT32) / new.astype(FLOAT32)
    places = (steps + 0.5) * scale - 0.5 if is_centred else steps * scale
    before, after = (ops.clip(whole(places).astype(INT64), 0, last) for whole in (ops.floor, ops.ceil))
    return [(before, 1 - (weight := places - before.astype(FLOAT32))), (after, weight)]


def _fixed_places(steps: Value, old: Value, new: Value, last: Value, is_centred: bool) -> list[tuple[Value, Value]]:
    scale = (old * 1024 + new // 2) // new
    places = steps * scale + (scale // 2 - 512 if is_centred else 0)
    before, after = (ops.clip(whole // 1024, 0, last) for whole in (places, places + 1023))
    return [(before, 1024 - (weight := places - before * 1024)), (after, weight)]
