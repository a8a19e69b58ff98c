"""Bounding boxes."""

import numpy as np

from tests.catalogue.case import const, floats, onnx, tf


def boxes(*shape):
    """Large enough to overlap, and some with their corners swapped."""
    corners = np.concatenate([floats(*shape, 2, low=-0.1, high=0.4), floats(*shape, 2, low=0.6, high=1.1)], -1)
    return np.where(floats(*shape, 1) > 1, corners[..., [2, 1, 0, 3]], corners)


def suppressed(version, count=12, **arguments):
    inputs = {"boxes": boxes(count), "scores": floats(count, low=0, high=1), "max_output_size": const(8, "i4")}
    return tf(f"NonMaxSuppression{version}", **inputs, **arguments)


def combined(shared, **attrs):
    limits = {"max_output_size_per_class": const(2, "i4"), "max_total_size": const(7, "i4")}
    inputs = {"boxes": boxes(2, 6, shared), "scores": floats(2, 6, 3, low=0, high=1)}
    return tf("CombinedNonMaxSuppression", **inputs, **limits, **THRESHOLDS, **attrs)


THRESHOLDS = {"iou_threshold": const(0.5), "score_threshold": const(0.2)}

CASES = [
    suppressed("", iou_threshold=0.6),
    suppressed("V2", iou_threshold=np.float32(0.4)),
    suppressed("V3", **THRESHOLDS),
    suppressed("V3", count=0, **THRESHOLDS),
    suppressed("V3", iou_threshold=const(-1.0), score_threshold=const(0.0)).expect(lambda _, x: np.int32([x.argmax()])),
    suppressed("V2", iou_threshold=np.float32(1.5)).fails("must be in"),
    suppressed("V4", pad_to_max_output_size=True, **THRESHOLDS),
    suppressed("V5", soft_nms_sigma=const(0.0), **THRESHOLDS),
    suppressed("V5", soft_nms_sigma=const(0.5), pad_to_max_output_size=True, **THRESHOLDS),
    tf(
        "NonMaxSuppressionWithOverlaps",
        overlaps=floats(6, 6),
        scores=floats(6),
        max_output_size=const(4, "i4"),
        overlap_threshold=const(0.5),
        score_threshold=const(-1.5),
    ),
    combined(1),
    combined(3, pad_per_class=True, clip_boxes=False),
    tf("DrawBoundingBoxes", images=floats(2, 7, 8, 3), boxes=const(boxes(2, 11))),
    tf("DrawBoundingBoxesV2", images=floats(1, 7, 8, 1), boxes=const(boxes(1, 3) * 1.5 - 0.3), colors=floats(2, 4)),
    tf("DrawBoundingBoxes", images=floats(1, 7, 8, 1), boxes=const(boxes(1, 3))),
    onnx("NonMaxSuppression", boxes(2, 8), floats(2, 3, 8), const([2**63 - 1]), const([0.5]), const([-1.0])),
    onnx("NonMaxSuppression", boxes(1, 8), floats(1, 1, 8), const([3]), const([0.4]), center_point_box=1, opset=10),
    onnx("NonMaxSuppression", boxes(1, 8), floats(1, 1, 8)),
    onnx("NonMaxSuppression", boxes(1, 8), floats(1, 1, 7), const([3])).fails("scores"),
]
