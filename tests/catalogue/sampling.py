"""Flow fields and regions of interest."""

import numpy as np

from tests.catalogue.case import const, floats, onnx

PLANES, GRID = floats(2, 2, 4, 5), floats(2, 3, 4, 2, low=-1.6, high=1.6)
REGIONS = np.array([[0.3, 0.4, 3.6, 2.9], [-2.2, 1.1, 7.3, 5.6], [2.2, 2.3, 2.6, 2.4]], "f4")
BATCH = np.array([1, 0, 1])

CASES = [
    onnx("GridSample", PLANES, GRID, opset=16),
    onnx("GridSample", PLANES, const(GRID), mode="bicubic", padding_mode="reflection", align_corners=1, opset=16),
    onnx("GridSample", const(PLANES), const(GRID), mode="cubic", padding_mode="border", opset=20),
    onnx("GridSample", PLANES, GRID, mode="nearest", padding_mode="reflection", opset=22),
    onnx("GridSample", floats(1, 2, 2, 3, 2), floats(1, 2, 1, 3, 3), padding_mode="border", opset=20),
    onnx("GridSample", PLANES, floats(2, 3, 4, 3), opset=20).fails("the grid"),
    onnx("AffineGrid", floats(2, 2, 3), const([2, 1, 3, 4]), opset=20),
    onnx("AffineGrid", floats(1, 3, 4), const([1, 1, 2, 3, 2]), align_corners=1, opset=20),
    onnx("RoiAlign", PLANES, const(REGIONS), BATCH, output_height=2, output_width=3, opset=10),
    onnx("RoiAlign", PLANES, REGIONS, BATCH, output_height=2, sampling_ratio=2, spatial_scale=0.7, opset=16),
    onnx("RoiAlign", PLANES, const(REGIONS), BATCH, output_width=2, mode="max", opset=16),
    onnx("RoiAlign", const(PLANES), const(floats(0, 4)), BATCH[:0], opset=16),
    onnx("RoiAlign", PLANES, REGIONS, BATCH + 1, opset=16).fails("out of range"),
    onnx("MaxRoiPool", PLANES, const(np.c_[BATCH, REGIONS], "f4"), pooled_shape=[2, 3], spatial_scale=0.9),
    onnx("GridSample", floats(2, 2, 4, 5), floats(2, 3, 2, 2), domain="com.microsoft", opset=13),
    onnx("GridSample", floats(1, 2, 4, 5), floats(1, 3, 2, 2), domain="com.microsoft", mode="bicubic", align_corners=1),
]
