"""The lowest version of each op that has what a node uses. A runtime refuses a version that it does not know.

The numbers are those of LiteRT's `op_version.cc`.
"""

from __future__ import annotations

from graphlift.formats.tflite.write.table import grids_of, op_of, options_of
from graphlift.ir import Node, dtypes

_BY_DTYPE_GROUPS = {
    """AVERAGE_POOL_2D BATCH_MATMUL CONCATENATION LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD PACK PAD PADV2 REDUCE_MAX
    REDUCE_MIN RELU6 RSQRT SOFTMAX TANH""": {"int8": 2, "int16": 3},
    """ARG_MAX ARG_MIN BATCH_TO_SPACE_ND DEPTH_TO_SPACE LOG_SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT_V SUM
    TOPK_V2 GELU""": {"int8": 2},
    "MAXIMUM MINIMUM RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": {"int8": 2, "int16": 4},
    "EQUAL NOT_EQUAL": {"string": 3},
    "ABS": {"int8": 2, "int32": 5},
    "ADD": {"int8": 2, "int16": 3, "int64": 4},
    "BROADCAST_TO": {"int8": 3, "int16": 3},
    "CAST": {"uint32": 2, "int8": 3, "uint16": 4, "float16": 5, "float64": 5, "bfloat16": 7},
    "CONV_2D": {"int8": 3, "int16": 4},
    "DEPTHWISE_CONV_2D": {"int8": 3, "int16": 5},
    "DEQUANTIZE": {"int8": 2, "int16": 3, "float16": 3},
    "FILL": {"bool": 2, "string": 2},
    "FLOOR_DIV": {"float32": 2},
    "FULLY_CONNECTED": {"int8": 4, "int16": 7},
    "GATHER": {"int8": 2, "bool": 3, "int16": 4},
    "GATHER_ND": {"string": 2, "int16": 3, "bool": 5},
    "LEAKY_RELU": {"int16": 2},
    "MUL": {"int8": 2, "int16": 4, "int64": 5},
    "RANGE": {"int64": 2},
    "RELU": {"int8": 2, "uint8": 2, "int16": 3},
    "REVERSE_V2": {"bool": 2, "int8": 3},
    "SIGN": {"int32": 2},
    "SLICE": {"int8": 2, "string": 3, "int16": 4},
    "SPLIT": {"int8": 2, "int32": 3, "int16": 4},
    "SQUEEZE": {"string": 2},
    "STRIDED_SLICE": {"int8": 2, "bool": 3, "string": 5},
    "SUB": {"int8": 2, "int64": 4, "int16": 5},
    "TILE": {"string": 2, "int8": 3},
    "TRANSPOSE": {"int8": 2, "bool": 3, "int16": 5},
    "TRANSPOSE_CONV": {"int8": 2},
    "UNPACK": {"int8": 2, "uint8": 2, "bool": 3, "int16": 4},
}
_BY_DTYPE = {op: versions for names, versions in _BY_DTYPE_GROUPS.items() for op in names.split()}
_DATA_POSITION = {"FILL": 1, "SPLIT": 1, "TRANSPOSE_CONV": 2}
_OVER_FOUR_AXES = {"PAD": 4, "PADV2": 4, "STRIDED_SLICE": 4, "TRANSPOSE": 4, "SLICE": 5}
# For an option that is set.
_BY_OPTION = {
    ("FULLY_CONNECTED", "keep_num_dims"): 5,
    ("GATHER", "batch_dims"): 5,
    ("RESIZE_BILINEAR", "half_pixel_centers"): 3,
    ("RESIZE_NEAREST_NEIGHBOR", "half_pixel_centers"): 3,
    ("RESIZE_NEAREST_NEIGHBOR", "align_corners"): 3,
    ("TRANSPOSE_CONV", "fused_activation_function"): 4,
}


def version_of(node: Node) -> int:
    op = op_of(node)
    data = node.operands[_DATA_POSITION.get(op, 0)]
    typed = [data, *node.outputs] if op == "CAST" else [data]
    needs = [_BY_DTYPE.get(op, {}).get(dtypes.name(value.dtype), 1) for value in typed]
    needs += [_BY_OPTION.get((op, name), 1) for name, option in options_of(node).items() if option]
    if any(len(value.shape or ()) > 4 for value in node.operands):
        needs.append(_OVER_FOUR_AXES.get(op, 1))
    return max(*needs, _for_special_use(node))


def _for_special_use(node: Node) -> int:
    x, *others = node.operands
    options, grids = options_of(node), [grid for grid in grids_of(node) if grid]
    match op_of(node):
        case "BROADCAST_TO":  # its first version was withdrawn
            return 2
        case "CONV_2D" if x.shape and x.shape[-1] != others[0].dims[-1]:  # in groups
            return 6
        case "DEPTHWISE_CONV_2D" if (options["dilation_h_factor"], options["dilation_w_factor"]) != (1, 1):
            return 2
        case "DEQUANTIZE" if grids and not grids[0].is_per_tensor:
            return 5
        case "QUANTIZE" if dtypes.name(node.outputs[0].dtype) == "int16":
            return 2
        case "MUL" if grids and grids[0].scales[0] * grids[1].scales[0] >= grids[2].scales[0]:
            return 3
        case "TRANSPOSE_CONV" if len(others) == 3:  # with a bias
            return 3
    return 1
