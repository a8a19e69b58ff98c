"""One-op models for the rows of the table from TensorFlow Lite. LiteRT's reference kernels say what each gives."""

import numpy as np

from tests.formats.tflite.models import File, Spec, coded, const, lite, spec, variable

_rng = np.random.default_rng(0)


def floats(*shape, low=-2.0, high=2.0):
    return np.asarray(_rng.uniform(low, high, shape), "float32")


def ints(*shape, low=-5, high=6, dtype="int32"):
    return np.asarray(_rng.integers(low, high, shape)).astype(dtype)


def bools(*shape):
    return _rng.random(shape) < 0.5


def texts(*items):
    return np.array(items, object)


def codes(dtype, *shape):
    return ints(*shape, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max + 1, dtype=dtype)


def grid(dtype, span=8.0):
    """Codes of `dtype` that span about so much, around zero."""
    bounds = np.iinfo(dtype)
    zero = 0 if dtype == "int16" else int(_rng.integers(bounds.min + 90, bounds.max - 90))
    return Spec(dtype, span * _rng.uniform(0.8, 1.2) / 2**bounds.bits, zero)


def data(dtype, *shape, span=8.0):
    """Random codes or, without a shape, every code."""
    every = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)
    return spec(grid(dtype, span), array=codes(dtype, *shape) if shape else every)


def weights(dtype, *shape, axis=None, size=1.0):
    """For an op whose data is of `dtype`, with a scale for each place along `axis`."""
    if dtype == "uint8":
        return const(data(dtype, *shape, span=2 * size))
    scale = floats(*(() if axis is None else [shape[axis]]), low=0.5, high=1) * size / 127
    return const(coded(ints(*shape, low=-127, high=128, dtype="int8"), scale, axis=axis or 0))


def bias_for(x, w, count, dtype=None):
    dtype = dtype or ("int64" if x.dtype == "int16" else "int32")
    return const(coded(ints(count, low=-3000, high=3000, dtype=dtype), np.float32(x.scale) * np.float32(w.scale)))


def keeping(op, x, *others, count=1, **options):
    """An op whose results are quantised as `x` is."""
    return lite(op, x, *others, results=[spec(x, array=None)] * count, **options)


def off_zero(x):
    """For a small dividend, LiteRT's DIV shifts by 32 bits or more, which C leaves undefined."""
    return spec(x, array=np.where(abs(x.array.astype(int) - x.zero) < 8, x.array.max(), x.array))


STRIDES = {"stride_h": 2, "stride_w": 1}
WINDOW = {"filter_height": 3, "filter_width": 2, **STRIDES}
STEPS_3D = {"stride_d": 1, "stride_h": 2, "stride_w": 2}
RELU6 = {"fused_activation_function": "RELU6"}
TANH = {"fused_activation_function": "TANH"}
COMPLEX = (floats(4) + 1j * floats(4)).astype("complex64")
CORNERS = floats(12, 2, low=0, high=1)
BOXES = np.concatenate([CORNERS, CORNERS + floats(12, 2, low=0.3, high=0.9)], 1)
RESIZINGS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


def lstm_weights(make, features=5, cells=4, outputs=4, input_gate=True, peepholes=False):
    """The 17 inputs of one direction. `make(kind, *shape)` gives each."""
    gates = [input_gate, True, True, True]
    return [
        *(make("kernel", cells, features) if is_there else None for is_there in gates),
        *(make("kernel", cells, outputs) if is_there else None for is_there in gates),
        *(make("peephole", cells) if peepholes and is_there else None for is_there in gates[:3]),
        *(make("bias", cells) if is_there else None for is_there in gates),
        *([make("kernel", outputs, cells), make("bias", outputs)] if outputs != cells else [None, None]),
    ]


def float_part(kind, *shape):
    return const(floats(*shape, low=-1, high=1))


def hybrid_part(kind, *shape):
    return weights("int8", *shape) if kind in ("kernel", "peephole") else float_part(kind, *shape)


def integer_part(kind, *shape):
    if kind == "kernel":
        return weights("int8", *shape)
    return const(coded(codes("int16", *shape).astype("int32" if kind == "bias" else "int16") // 8, 2**-12.3))


def lstm(op="UNIDIRECTIONAL_SEQUENCE_LSTM", make=float_part, norms=False, layout=None, **options):
    layout, is_integer = layout or {}, make is integer_part
    outputs, shape = layout.get("outputs", 4), (3, 5) if op == "LSTM" else (3, 3, 5)
    has_gate = [layout.get("input_gate", True), True, True, True]
    factors = [make("norm", 4) if norms and is_there else None for is_there in has_gate]
    x, state, options = floats(*shape), [variable((3, outputs)), variable((3, 4))], TANH | options
    if is_integer:
        x, h = data("int8", *shape, span=4), grid("int8", span=2)
        state = [variable((3, outputs), "int8", h.scale, h.zero), variable((3, 4), "int16", 2**-11)]
        inner = [*(grid("int16", 16) for _ in range(4)), h if outputs == 4 else grid("int8", 2)]
        options |= {"results": [h], "intermediates": inner}
    return lite(op, x, *lstm_weights(make, **layout), *state, *factors, **options)


def wide_lstm(cells, outputs, **layout):
    """Enough cells and items to meet ties, and a range that its hidden codes overrun."""
    h = Spec("int8", 1 / 160, 35)
    state = variable((900, outputs), "int8", h.scale, h.zero), variable((900, cells), "int16", 2**-11)
    inputs = data("int8", 900, 3, 5, span=4), *lstm_weights(integer_part, 5, cells, outputs, **layout), *state
    inner = [*(grid("int16") for _ in range(4)), h]
    return lite("UNIDIRECTIONAL_SEQUENCE_LSTM", *inputs, results=[h], intermediates=inner, **TANH)


def bidirectional_lstm(make=float_part, **options):
    states = [variable((2, 4)) for _ in range(4)]
    inputs = floats(2, 2, 5), *lstm_weights(make), *lstm_weights(make), *states, *[None] * 9
    return lite("BIDIRECTIONAL_SEQUENCE_LSTM", *inputs, **TANH, **options)


def rnn_side(make=float_part):
    return make("kernel", 4, 5), make("kernel", 4, 4), make("bias", 4), variable((2, 4))


def detection(x=None, **options):
    sizes = {"max_detections": 4, "max_classes_per_detection": 1, "num_classes": 3, "detections_per_class": 2}
    scales = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    thresholds = {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.4}
    inputs = x or (floats(1, 12, 4), floats(1, 12, 4, low=0, high=1), const(BOXES))
    options = sizes | scales | thresholds | options
    return lite("TFLite_Detection_PostProcess", *inputs, results=["float32"] * 4, **options)


def sparse_weights():
    """Blocks of 1 x 2 in compressed rows."""
    rows = {"format": "SPARSE_CSR", "array_segments_type": "Int32Vector", "array_indices_type": "Uint8Vector"}
    rows |= {"array_segments": {"values": [0, 2, 2, 3]}, "array_indices": {"values": [0, 2, 1]}}
    levels = [{"dense_size": 3}, rows, {"dense_size": 2}]
    sparsity = {"traversal_order": [0, 1, 2], "block_map": [1], "dim_metadata": levels}
    return spec(const(floats(3, 6)), data=floats(6), fields={"sparsity": sparsity})


def four_bits(w):
    halves = (w.array.ravel() >> 4).view("uint8") & 15
    return spec(w, data=halves[::2] | halves[1::2] << 4, scale=w.scale * 16, fields={"type": "INT4"})


def combining(op, combiner, *inputs, **options):
    """A StableHLO op with a subgraph that combines two numbers."""
    main, region = (file := File()).graph(), file.graph()
    region.gives(region.op(combiner, region.parameter("float32"), region.parameter("float32")))
    return main.gives(main.op(op, *inputs, **options))


def branching(op, selector, **options):
    main, first, second = (file := File()).graph(), file.graph(), file.graph()
    for graph, function in ((first, "SIN"), (second, "NEG")):
        graph.gives(graph.op(function, graph.parameter("float32")))
    return main.gives(main.op(op, *selector, floats(3), **options))


def counting(bound):
    """A loop that adds to a variable in a branch, and a subgraph that gives the variable its first value."""
    main, start, condition, body, then, otherwise = (file := File()).graph(), *(file.graph() for _ in range(5))

    def handle(graph):
        return graph.op("VAR_HANDLE", results=["RESOURCE"], container="", shared_name="total")

    start.op("ASSIGN_VARIABLE", handle(start), const([1.0, 2.0]), results=[])
    count, _, _ = map(condition.parameter, ["int32", "float32", "RESOURCE"])
    condition.gives(condition.op("LESS", count, const(bound), results=["bool"]))
    count, x, given = map(body.parameter, ["int32", "float32", "RESOURCE"])
    is_later = body.op("GREATER", count, const(0), results=["bool"])
    y = body.op("IF", is_later, x, then_subgraph_index=then.index, else_subgraph_index=otherwise.index)
    body.gives(body.op("ADD", count, const(1), results=["int32"]), y, given)
    total = then.op("ADD", then.op("READ_VARIABLE", handle(then)), x := then.parameter("float32"))
    then.op("ASSIGN_VARIABLE", handle(then), total, results=[])
    then.gives(then.op("SIN", x))
    otherwise.gives(otherwise.op("NEG", otherwise.parameter("float32")))

    main.op("CALL_ONCE", results=[], init_subgraph_index=start.index)
    indices = {"cond_subgraph_index": condition.index, "body_subgraph_index": body.index}
    last = main.op("WHILE", const(0), floats(2), handle(main), results=["int32", "float32", "RESOURCE"], **indices)
    return main.gives(last[1], main.op("READ_VARIABLE", handle(main)))


def vocabulary():
    main, start = (file := File()).graph(), file.graph()
    ours, theirs = (
        graph.op("HASHTABLE", results=["RESOURCE"], table_id=3, key_dtype="STRING", value_dtype="INT64")
        for graph in (main, start)
    )
    start.op("HASHTABLE_IMPORT", theirs, const(texts(b"a", b"b", b"a")), const([5, 6, 7], "int64"), results=[])
    main.op("CALL_ONCE", results=[], init_subgraph_index=start.index)
    found = main.op("HASHTABLE_FIND", ours, texts(b"b", b"c", b"a"), const(-1, "int64"), results=["int64"])
    return main.gives(found, main.op("HASHTABLE_SIZE", ours, results=["int64"]))


PLAIN = [
    # Subgraphs and resources
    *(branching("IF", [np.array([flag])], then_subgraph_index=1, else_subgraph_index=2) for flag in (False, True)),
    *(branching("STABLEHLO_CASE", [np.int32(index)], branch_subgraph_indices=[1, 2]) for index in (0, 1, 7)),
    branching("STABLEHLO_COMPOSITE", [], name="sine", decomposition_subgraph_index=1, composite_attributes=b""),
    counting(3),
    vocabulary(),
    # StableHLO
    *(lite(f"STABLEHLO_{op}", floats(2, 3), floats(2, 3)) for op in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")),
    *(lite(f"STABLEHLO_{op}", ints(9), ints(9, low=0), results=["int32"]) for op in ("AND", "SHIFT_LEFT")),
    lite(
        "STABLEHLO_PAD",
        floats(2, 3),
        floats(),
        edge_padding_low=[1, -1],
        edge_padding_high=[0, 2],
        interior_padding=[0, 1],
    ),
    lite(
        "STABLEHLO_GATHER",
        *(floats(4, 3), np.int32([[2], [0], [9]])),
        offset_dims=[1],
        collapsed_slice_dims=[0],
        start_index_map=[0],
        slice_sizes=[1, 2],
        results=[Spec(fields={"shape": [3, 2]})],
        index_vector_dim=1,
    ),
    combining(
        "STABLEHLO_SCATTER",
        *("STABLEHLO_ADD", floats(4, 3), np.int32([[2], [0], [2]]), floats(3, 3)),
        update_window_dims=[1],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[0],
        index_vector_dim=1,
        update_computation_subgraph_index=1,
    ),
    combining(
        "STABLEHLO_REDUCE_WINDOW",
        *("STABLEHLO_MAXIMUM", floats(5, 4), const(0.5)),
        window_dimensions=[2, 3],
        window_strides=[2, 1],
        padding=[1, 0, 0, 1],
        body_subgraph_index=1,
    ),
    lite(
        "REDUCE_WINDOW",
        floats(5, 4),
        const(0.0),
        *map(const, np.int64([[2, 2], [2, 1], [1, 2]])),
        reduce_function="ADD",
    ),
    # Elementwise
    *(lite(op, floats(2, 3), floats(3), **RELU6) for op in ("ADD", "SUB", "MUL", "DIV")),
    lite("DIV", ints(6), ints(6, low=1), results=["int32"]),
    *(lite(op, floats(2, 3), floats(3)) for op in ("MAXIMUM", "MINIMUM", "FLOOR_DIV", "FLOOR_MOD")),
    *(lite(op, floats(5, low=0.1), floats(5)) for op in ("POW", "ATAN2", "SQUARED_DIFFERENCE", "PRELU")),
    *(lite(op, ints(9), const(-3), results=["int32"]) for op in ("FLOOR_DIV", "FLOOR_MOD")),
    *(lite(op, ints(9), ints(9, low=0), results=["int32"]) for op in ("BITWISE_XOR", "RIGHT_SHIFT")),
    *(lite(op, ints(2, 9), ints(9), results=["bool"]) for op in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL")),
    *(lite(op, ints(2, 9), ints(9), results=["bool"]) for op in ("GREATER", "GREATER_EQUAL")),
    lite("EQUAL", texts(b"a", b"", b"bc"), const(texts(b"a", b"b", b"bc")), results=["bool"]),
    *(lite(op, bools(9), bools(9), results=["bool"]) for op in ("LOGICAL_AND", "LOGICAL_OR")),
    lite("LOGICAL_NOT", bools(4), results=["bool"]),
    *(lite(op, floats(2, 9) * 4) for op in ("NEG", "ABS", "SIGN", "FLOOR", "CEIL", "EXP", "SIN", "COS", "SQUARE")),
    *(lite(op, floats(2, 9) * 4) for op in ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "LOGISTIC", "TANH")),
    *(lite(op, floats(2, 9) * 4) for op in ("ELU", "HARD_SWISH", "LOG_SOFTMAX", "L2_NORMALIZATION", "ZEROS_LIKE")),
    *(lite(op, floats(5, low=0.1)) for op in ("SQRT", "RSQRT", "LOG")),
    *(lite(op, COMPLEX) for op in ("REAL", "IMAG", "COMPLEX_ABS", "CAST")),
    *(lite("GELU", floats(9), approximate=approximate) for approximate in (False, True)),
    lite("ROUND", np.float32([-2.5, -0.5, 0.5, 1.5, 1.7])),
    lite("L2_NORMALIZATION", floats(2, 3) * 1e-8),
    lite("LEAKY_RELU", floats(9), alpha=0.3),
    lite("SOFTMAX", floats(2, 5), beta=0.7),
    lite("LOCAL_RESPONSE_NORMALIZATION", floats(1, 2, 2, 6), radius=2, bias=1.5, alpha=0.3, beta=0.75),
    lite("ADD_N", floats(3), floats(3), floats(3)),
    lite("CAST", floats(9) * 4, results=["int32"]),
    lite("BITCAST", floats(3), results=["uint8"]),
    lite("SELECT", bools(3), floats(3, 2), floats(3, 2)),
    lite("SELECT_V2", bools(3), floats(2, 3), floats()),
    lite("FAKE_QUANT", floats(50), min=-1.1, max=0.8, num_bits=5),
    lite("DEQUANTIZE", const(floats(4).astype("float16"))),
    lite("DENSIFY", sparse_weights()),
    # Shapes
    lite("RESHAPE", floats(2, 6), const([3, -1])),
    lite("RESHAPE", floats(2, 6), new_shape=[4, 3]),
    lite("RESHAPE", floats(1), new_shape=[0]),
    lite("SQUEEZE", floats(1, 3, 1), squeeze_dims=[-1]),
    lite("SQUEEZE", floats(1, 3, 1)),
    lite("EXPAND_DIMS", floats(2, 3), const([-1])),
    lite("TRANSPOSE", floats(2, 3, 4), const([2, 0, 1])),
    lite("SHAPE", floats(2, 3), results=["int64"], out_type="INT64"),
    lite("RANK", floats(2, 3), results=["int32"]),
    lite("BROADCAST_TO", floats(3, 1), const([2, 3, 2]), version=2),
    lite("BROADCAST_ARGS", np.int32([3, 1]), np.int32([2, 1, 4]), results=["int32"]),
    lite("CONCATENATION", floats(2, 1), floats(2, 3), axis=-1),
    lite("PACK", floats(2), floats(2), axis=1, values_count=2),
    lite("UNPACK", floats(3, 2), num=2, axis=-1, results=["float32"] * 2),
    lite("SPLIT", const(-1), floats(2, 4), num_splits=2, results=["float32"] * 2),
    lite("SPLIT_V", floats(2, 4), const([1, -1]), const(1), num_splits=2, results=["float32"] * 2),
    # Slices and blocks
    lite("SLICE", floats(3, 4), np.int32([1, 1]), const([-1, 2])),
    lite("STRIDED_SLICE", floats(3, 4, 5), *map(const, ([1, 3], [2, 0], [1, -2])), shrink_axis_mask=1, end_mask=2),
    lite("STRIDED_SLICE", floats(3, 4), *map(const, ([0] * 3, [0, 0, 2], [1] * 3)), ellipsis_mask=1, new_axis_mask=2),
    lite("STRIDED_SLICE", floats(6), const([2]), const([3]), const([1]), offset=True),
    lite("STRIDED_SLICE", floats(5, 4), const([2]), const([3]), const([1]), shrink_axis_mask=1, begin_mask=1),
    lite("PAD", floats(2, 3), const([[1, 0], [2, 1]])),
    lite("PADV2", floats(2, 3), const([[1, 0], [2, 1]]), const([7.0])),
    *(lite("MIRROR_PAD", floats(3, 3), const([[1, 0], [2, 1]]), mode=mode) for mode in ("REFLECT", "SYMMETRIC")),
    lite("TILE", floats(2, 3), const([2, 1])),
    lite("REVERSE_V2", floats(2, 3), const([1])),
    lite("REVERSE_SEQUENCE", floats(2, 4), np.int32([3, 1]), seq_dim=1),
    lite("DYNAMIC_UPDATE_SLICE", floats(3, 4), floats(2, 2), np.int32([2, 1])),
    lite("DILATE", floats(3, 2), const([2, 3]), const(7.0)),
    lite("SPACE_TO_DEPTH", floats(1, 4, 2, 2), block_size=2),
    lite("DEPTH_TO_SPACE", floats(1, 2, 1, 8), block_size=2),
    lite("SPACE_TO_BATCH_ND", floats(1, 3, 4, 1), const([2, 2]), const([[1, 0], [0, 0]])),
    lite("BATCH_TO_SPACE_ND", floats(4, 2, 2, 1), const([2, 2]), const([[1, 0], [0, 0]])),
    # Making and indexing
    lite("FILL", np.int32([2, 3]), floats()),
    lite("RANGE", np.int32(7), const(1), const(-2), results=["int32"]),
    lite("ONE_HOT", np.int32([0, 3, -1, 2]), const(3), const(2.0), const(-1.0), axis=0),
    lite("MATRIX_DIAG", floats(2, 3)),
    lite("MATRIX_SET_DIAG", floats(2, 3, 4), floats(2, 3)),
    lite("SPARSE_TO_DENSE", np.int32([[0, 1], [2, 0]]), const([3, 2]), floats(2), const(7.0)),
    lite("GATHER", floats(2, 4, 3), ints(2, 2, low=0, high=3), axis=2, batch_dims=1),
    lite("GATHER", const(texts(b"a", b"", b"bc")), np.int32([2, 1, 0]), results=["string"]),
    lite("GATHER_ND", floats(3, 4, 2), ints(2, 2, low=0, high=3)),
    lite("SCATTER_ND", np.int32([[1], [3], [1]]), floats(3, 2), const([4, 2])),
    lite("EMBEDDING_LOOKUP", np.int32([2, 0]), const(floats(3, 4))),
    lite("EMBEDDING_LOOKUP", np.int32([2, 0]), weights("int8", 3, 4, axis=0)),
    lite("HASHTABLE_LOOKUP", np.int32([5, 2]), const([1, 5]), const(floats(2, 3)), results=["float32", "uint8"]),
    lite("WHERE", bools(3, 4), results=["int64"]),
    lite("UNIQUE", ints(12), results=["int32", "int64"], idx_out_type="INT64"),
    lite("BUCKETIZE", np.float32([-3, 0, 0.5, 9]), boundaries=[0, 1], results=["int32"]),
    # Reductions
    *(lite(op, floats(2, 3, 2), const([-1, 2, 0])) for op in ("SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX")),
    lite("REDUCE_MIN", floats(2, 3), const(1), keep_dims=True),
    *(lite(op, bools(6, 2), const([1]), results=["bool"]) for op in ("REDUCE_ANY", "REDUCE_ALL")),
    *(lite(op, ints(4, 9), const([1]), results=["int32"], output_type="INT32") for op in ("ARG_MAX", "ARG_MIN")),
    lite("CUMSUM", floats(2, 4), const(1), exclusive=True, reverse=True),
    lite("TOPK_V2", ints(2, 9), const(4), results=["int32", "int32"]),
    lite("SEGMENT_SUM", floats(4, 2), np.int32([0, 0, 1, 1])),
    *(
        lite(f"UNSORTED_SEGMENT_{kind}", floats(4, 2), np.int32([2, 0, -1, 2]), const(4))
        for kind in ("SUM", "PROD", "MAX", "MIN")
    ),
    # Products and windows
    lite("FULLY_CONNECTED", floats(2, 2, 6), const(floats(3, 4)), const(floats(3)), **RELU6),
    lite("FULLY_CONNECTED", floats(2, 2, 4), const(floats(3, 4)), None, keep_num_dims=True),
    lite("BATCH_MATMUL", floats(2, 1, 4, 3), floats(3, 2, 4), adj_x=True, adj_y=True),
    lite("CONV_2D", floats(2, 6, 5, 2), const(floats(3, 3, 2, 2)), const(floats(3)), **STRIDES, **RELU6),
    lite("CONV_2D", floats(1, 6, 5, 4), *map(const, (floats(6, 2, 2, 2), floats(6))), dilation_w_factor=2, **STRIDES),
    lite(
        "DEPTHWISE_CONV_2D", floats(1, 6, 5, 2), const(floats(1, 3, 2, 6)), const(floats(6)), padding="VALID", **STRIDES
    ),
    *(
        lite(
            "TRANSPOSE_CONV", const(dims), *(const(floats(3, 3, 2, 2)), floats(1, 3, 4, 2)), padding=padding, **STRIDES
        )
        for dims, padding in (([1, 6, 4, 3], "SAME"), ([1, 5, 4, 3], "SAME"), ([1, 8, 5, 3], "VALID"))
    ),
    lite("CONV_3D", floats(1, 3, 4, 4, 2), const(floats(2, 3, 2, 2, 3)), const(floats(3)), **STEPS_3D),
    lite("CONV_3D_TRANSPOSE", const([1, 3, 4, 4, 2]), const(floats(2, 3, 2, 2, 3)), floats(1, 3, 2, 2, 3), **STEPS_3D),
    *(lite(op, floats(1, 6, 5, 2), **WINDOW, **RELU6) for op in ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")),
    *(
        lite(op, floats(1, 3, 4, 2), const([7, 3]), **options)
        for op in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
        for options in RESIZINGS
    ),
    lite("RFFT2D", floats(2, 3, 10), const([4, 8]), results=["complex64"]),
    lite("AudioSpectrogram", floats(40, 1), window_size=16, stride=8, magnitude_squared=True),
    lite(
        "Mfcc",
        *(floats(1, 2, 257, low=0.1), const([16000])),
        upper_frequency_limit=4000.0,
        lower_frequency_limit=20.0,
        filterbank_channel_count=20,
        dct_coefficient_count=7,
    ),
    # Boxes
    *(
        lite("NON_MAX_SUPPRESSION_V4", BOXES, floats(12), const(9), const(iou), const(-1.0), results=["int32"] * 2)
        for iou in (0.3, 0.0)
    ),
    *(
        lite(
            "NON_MAX_SUPPRESSION_V5",
            *(BOXES, floats(12, low=0), const(9), const(0.4), const(0.1), const(sigma)),
            results=["int32", "float32", "int32"],
        )
        for sigma in (0.0, 0.5)
    ),
    detection(),
    detection(max_classes_per_detection=2),
    detection(use_regular_nms=True),
    detection(use_regular_nms=True, nms_score_threshold=0.95, max_detections=8),
    detection([data("uint8", 1, 12, 4), data("uint8", 1, 12, 4), const(coded(codes("uint8", 12, 4), 1 / 255))]),
    # Recurrent layers
    lstm(cell_clip=0.5),
    lstm(time_major=True, layout={"outputs": 2, "peepholes": True}, proj_clip=0.4),
    lstm(norms=True, layout={"input_gate": False}, fused_activation_function="RELU"),
    lstm("LSTM", layout={"peepholes": True}),
    lite(
        "LSTM",
        *(floats(2, 5), variable((2, 4)), const(floats(16, 9)), const(floats(16)), variable((2, 4))),
        results=["float32"] * 4,
        kernel_type="BASIC",
        **TANH,
    ),
    bidirectional_lstm(merge_outputs=True),
    bidirectional_lstm(time_major=False, results=["float32"] * 2),
    lite("RNN", floats(2, 5), *rnn_side(), **TANH),
    lite("UNIDIRECTIONAL_SEQUENCE_RNN", floats(2, 3, 5), *rnn_side(), **RELU6),
    lite(
        "BIDIRECTIONAL_SEQUENCE_RNN", floats(2, 3, 5), *rnn_side(), *rnn_side(), *[None] * 3, merge_outputs=True, **TANH
    ),
    lite("SVDF", floats(2, 5), *(const(floats(*dims)) for dims in ((6, 5), (6, 3), (3,))), variable((2, 18)), rank=2),
    # Random numbers
    *(lite(op, const([2, 5]), seed=3, seed2=4) for op in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")),
    lite("MULTINOMIAL", np.float32([[0, 50, 0], [50, 0, 0]]), const(4), seed=3, seed2=4, results=["int64"]),
]

HYBRID = [
    case
    for options in ({}, {"asymmetric_quantize_inputs": True})
    for case in (
        lite("FULLY_CONNECTED", floats(2, 8), weights("int8", 3, 8), const(floats(3)), **options),
        lite("FULLY_CONNECTED", floats(2, 8), weights("int8", 4, 8, axis=0), None, **options),
        lite("FULLY_CONNECTED", floats(2, 8), four_bits(weights("int8", 3, 8)), None, **options),
        lite("BATCH_MATMUL", floats(2, 4, 3), weights("int8", 4, 5), adj_x=True, **options),
        lstm(make=hybrid_part, layout={"outputs": 2, "peepholes": True}, **options),
        lstm("LSTM", make=hybrid_part, **options),
        bidirectional_lstm(hybrid_part, merge_outputs=True, **options),
        lite("RNN", floats(2, 5), *rnn_side(hybrid_part), **TANH, **options),
        lite("UNIDIRECTIONAL_SEQUENCE_RNN", floats(2, 3, 5), *rnn_side(hybrid_part), **TANH, **options),
        lite(
            "BIDIRECTIONAL_SEQUENCE_RNN",
            *(floats(2, 3, 5), *rnn_side(hybrid_part), *rnn_side(hybrid_part), None, None, None),
            **{"merge_outputs": True, **TANH, **options},
        ),
        lite(
            "SVDF",
            floats(2, 5),
            weights("int8", 6, 5),
            weights("int8", 6, 3),
            None,
            variable((2, 18)),
            rank=2,
            **options,
        ),
    )
] + [
    *(
        lite("CONV_2D", floats(2, 6, 5, 4), weights("int8", 3, 3, 2, 4, axis=axis), const(floats(3)), **STRIDES)
        for axis in (None, 0)
    ),
    lite(
        "DEPTHWISE_CONV_2D",
        floats(2, 6, 5, 2),
        weights("int8", 1, 3, 2, 2, axis=3),
        const(floats(2)),
        depth_multiplier=1,
        **STRIDES,
    ),
    lite("TRANSPOSE_CONV", const([1, 6, 4, 3]), weights("int8", 3, 3, 2, 2, axis=0), floats(1, 3, 4, 2), **STRIDES),
]


def product(op, dtype, x_shape, w_shape, axis, bias_dtype=None, **options):
    x, w = data(dtype, *x_shape), weights(dtype, *w_shape, axis=axis)
    bias, inputs = bias_for(x, w, w_shape[axis or 0], bias_dtype), (x, w)
    if op == "TRANSPOSE_CONV":
        inputs = const([x_shape[0], 2 * x_shape[1], x_shape[2], w_shape[0]]), w, x
    if bias_dtype:
        options["quantized_bias_type"] = bias_dtype.upper()
    return lite(op, *inputs, bias, results=[grid(dtype, 30)], **options)


def without_options(case):
    case.table["operators"][0] |= {"builtin_options_type": "NONE", "builtin_options": None}
    return case


def to_unit(dtype, span=1):
    """The fixed quantisation of results from 0 to 1 or, with a span of 2, from -1 to 1."""
    if dtype == "int16":
        return Spec(dtype, 2**-15)
    return Spec(dtype, span / 256, np.iinfo(dtype).min + 128 * (span - 1))


def integer_cases(dtype):
    def binary(op, span=8.0, **options):
        return lite(op, data(dtype, 40, 50), data(dtype, 50, span=3), results=[grid(dtype, span)], **options)

    def unary(op, x=None, span=8.0, **options):
        return lite(op, x or data(dtype), results=[grid(dtype, span)], **options)

    image, pair = data(dtype, 2, 6, 5, 4), data(dtype, 2, 3)
    positive = spec(x := data(dtype), array=x.array[x.array >= x.zero])
    yield from (binary(op, **options) for op in ("ADD", "SUB", "MUL") for options in ({}, RELU6))
    yield lite("QUANTIZE", np.append(floats(200) * 3, np.arange(-9, 9, dtype="f4") / 8), results=[Spec(dtype, 0.25)])
    yield unary("QUANTIZE")
    yield lite("QUANTIZE", data(dtype), results=[grid("uint8" if dtype == "int8" else "int8")])
    yield lite("DEQUANTIZE", data(dtype))
    yield product("CONV_2D", dtype, (2, 9, 8, 4), (6, 3, 2, 4), 0, **STRIDES, **RELU6)
    yield product("CONV_2D", dtype, (2, 9, 8, 4), (6, 2, 2, 2), None, dilation_w_factor=2, **STRIDES)
    yield product("DEPTHWISE_CONV_2D", dtype, (2, 9, 8, 3), (1, 3, 2, 6), 3, depth_multiplier=2, **STRIDES)
    yield product("TRANSPOSE_CONV", dtype, (2, 5, 8, 4), (6, 3, 2, 4), 0, **STRIDES)
    yield product("FULLY_CONNECTED", dtype, (90, 16), (30, 16), None, fused_activation_function="RELU")
    yield product("FULLY_CONNECTED", dtype, (9, 10, 16), (30, 16), 0, keep_num_dims=True)
    yield from (keeping(op, image, **WINDOW, **RELU6) for op in ("MAX_POOL_2D", "AVERAGE_POOL_2D"))
    yield keeping("AVERAGE_POOL_2D", image, **WINDOW)
    yield from (keeping("RESIZE_BILINEAR", image, const([13, 4]), **options) for options in RESIZINGS)
    yield keeping("PAD", pair, const([[1, 0], [2, 1]]))
    yield keeping("PADV2", pair, const([[1, 0], [2, 1]]), const(spec(pair, array=codes(dtype, 1))))
    yield keeping("SPACE_TO_BATCH_ND", image, const([2, 2]), const([[0, 0], [1, 0]]))
    yield keeping("CONCATENATION", pair, pair, axis=1)
    yield keeping("RESHAPE", pair, const([-1]))
    yield keeping("MAXIMUM", pair, spec(pair, array=codes(dtype, 3)))
    yield keeping("UNPACK", pair, count=2, num=2)
    yield lite("CAST", pair)
    yield from (
        lite(op, data(dtype, 90, 3, 7), const([1, 2]), results=[grid(dtype, span)])
        for op, span in (("MEAN", 3), ("SUM", 60))
    )
    yield from (unary(op) for op in ("RELU", "RELU6"))
    yield unary("LEAKY_RELU", alpha=0.2)
    yield lite("LOGISTIC", data(dtype, span=24), results=[to_unit(dtype)])
    yield lite("TANH", data(dtype, span=12), results=[to_unit(dtype, 2)])
    yield from (lite("SOFTMAX", data(dtype, 99, 12, span=span), beta=0.9, results=[to_unit(dtype)]) for span in (3, 60))
    yield from (unary("GELU", approximate=approximate) for approximate in (False, True))
    if dtype != "int16":
        yield from (unary(op) for op in ("RELU_N1_TO_1", "RELU_0_TO_1"))
        yield from (unary("HARD_SWISH", data(dtype, span=span), span) for span in (1, 8, 90))
        yield binary("PRELU")
        yield lite("DIV", off_zero(data(dtype, 40, 50)), off_zero(data(dtype, 50)), results=[grid(dtype)])
        yield lite("L2_NORMALIZATION", data(dtype, 99, 6), results=[to_unit(dtype, 2)])
        logarithms = Spec(dtype, 1 / 16, np.iinfo(dtype).max)
        yield from (lite("LOG_SOFTMAX", data(dtype, 99, 12, span=span), results=[logarithms]) for span in (3, 60))
        yield lite("ARG_MAX", pair, const(1), results=["int32"], output_type="INT32")
        for op in ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"):
            yield lite(op, data(dtype, 40, 50), data(dtype, 50, span=3), results=["bool"])
    if dtype != "uint8":
        yield from (unary(op) for op in ("ABS", "EXP", "LOG"))
        yield from (unary(op, positive) for op in ("SQRT", "RSQRT"))
        yield lite("BATCH_MATMUL", data(dtype, 2, 30, 6), data(dtype, 20, 6), adj_y=True, results=[grid(dtype, 60)])
        yield lite("REDUCE_PROD", data(dtype, 2, 99, 2, span=3), const([0, 2]), results=[grid(dtype, 3)])


INTEGER = [
    *(case for dtype in ("int8", "uint8", "int16") for case in integer_cases(dtype)),
    product("CONV_2D", "int16", (2, 9, 8, 4), (6, 3, 2, 4), 0, "int32", **STRIDES),
    product("TRANSPOSE_CONV", "int16", (2, 5, 8, 4), (6, 3, 2, 4), 0, "int32", **STRIDES),
    product("FULLY_CONNECTED", "int16", (90, 16), (30, 16), None, "int32"),
    lite("CONCATENATION", data("uint8"), data("uint8"), results=[grid("uint8")]),
    lite("SQUARED_DIFFERENCE", data("int8", 40, 50), data("int8", 50, span=3), results=[grid("int8", 30)]),
    lite("QUANTIZE", floats(9, 3), results=[Spec("int8", [0.1, 0.02, 0.3], [1, 2, 3], 1, fields={"shape": [9, 3]})]),
    lite("SCATTER_ND", np.int32([[2], [0]]), moved := data("int8", 2), const([3]), results=[spec(moved, array=None)]),
    lite("PRELU", data("int16", 40, 50), data("int8", 50), results=[grid("int16")]),
    without_options(
        lite("ADD", *(coded(codes("int16", 999), 2**-n) for n in (12, 10)), results=[Spec("int16", 2**-10)])
    ),
    lite("ELU", data("int8"), results=[grid("int8")]),
    lite("SOFTMAX", data("int8", 99, 12), beta=1.0, results=[Spec("int16", 2**-16, -(2**15))]),
    lite("TANH", coded(data("int16").array, 2**-11), results=[to_unit("int16")]),
    lite("LOGISTIC", coded(data("int16").array, 2**-12), results=[to_unit("int16")]),
    *(
        lite(op, coded(codes("int16", 99), 2**-12), coded(codes("int16", 99), 2**-10), results=[Spec("int16", 2**-10)])
        for op in ("ADD", "SUB")
    ),
    lite("MUL", *(coded(codes("int16", 99), 2**-15) for _ in range(2)), results=[to_unit("int8", 2)]),
    lite("LESS", data("int16", 99), data("int16", 99, span=3), results=["bool"]),
    lite("EMBEDDING_LOOKUP", np.int32([2, 0]), table := weights("int8", 3, 4), results=[Spec("int8", table.scale)]),
    lstm(make=integer_part, cell_clip=1.5, layout={"peepholes": True}),
    lstm(make=integer_part, time_major=True, layout={"outputs": 2}, proj_clip=0.4),
    lstm(make=integer_part, norms=True, layout={"input_gate": False}),
    wide_lstm(36, 36, peepholes=True),
    wide_lstm(20, 6),
    lstm("LSTM", make=integer_part, norms=True, layout={"outputs": 2}),
    lite(
        "SVDF",
        *(data("int8", 9, 5), weights("int8", 6, 5), const(coded(codes("int16", 6, 3) // 4, 2**-13.2))),
        *(const(coded(ints(3) * 10**6, 2 ** (-13.2 - 11.5))), variable((9, 18), "int16", 2**-11.5)),
        results=[grid("int8", 20)],
        rank=2,
        fused_activation_function="RELU",
    ),
]
