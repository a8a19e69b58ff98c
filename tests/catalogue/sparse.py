"""Sparse and ragged tensors."""

import numpy as np

from tests.catalogue.case import const, floats, ints, tf, tf_graph

PLACES, SHAPE = np.array([[0, 1], [0, 3], [2, 0], [4, 2]]), const([5, 4])
SHUFFLED = PLACES[[2, 1, 3, 0]]
OUTER, INNER = np.array([0, 2, 2, 3]), np.array([0, 3, 3, 5])
WORDS = np.array(list("abcde"), object)


def to_dense(indices, values, shape=SHAPE, **attributes):
    default = np.zeros((), values.dtype) if values.dtype != object else np.array("-", object)
    return tf(
        "SparseToDense",
        sparse_indices=indices,
        output_shape=shape,
        sparse_values=values,
        default_value=default,
        **attributes,
    )


def matmul(b, **attributes):
    return tf("SparseTensorDenseMatMul", a_indices=PLACES, a_values=floats(4), a_shape=SHAPE, b=b, **attributes)


def fill_rows(indices):
    values = floats(len(indices))
    return tf("SparseFillEmptyRows", indices=indices, values=values, dense_shape=SHAPE, default_value=floats())


def padded(values, shape, default, **partitions):
    kinds = [kind.rstrip("_") for kind in partitions]
    return tf(
        "RaggedTensorToTensor",
        shape=const(shape),
        values=values,
        default_value=default,
        row_partition_tensors=list(partitions.values()),
        row_partition_types=kinds,
    )


def gathered(nested, indices):
    rank = len(nested) + indices.ndim - 1
    return tf(
        "RaggedGather",
        params_nested_splits=nested,
        params_dense_values=floats(5, 2),
        indices=indices,
        OUTPUT_RAGGED_RANK=rank,
    )


def mapped(function, signature, values, *nested, name):
    def build(tf, values, *nested):
        ragged = tf.RaggedTensor.from_nested_row_splits(values, nested, validate=False)
        result = tf.map_fn(lambda row: function(tf, row), ragged, fn_output_signature=signature and signature(tf))
        return tf.nest.flatten(result, expand_composites=True)

    return tf_graph(build, values, *nested, name=f"map_fn-{name}")


def sets(a, b, operation):
    return tf("DenseToDenseSetOperation", set1=a, set2=b, set_operation=operation)


def reduced(op, axes, **attributes):
    return tf(
        op,
        input_indices=SHUFFLED,
        input_values=floats(4),
        input_shape=SHAPE,
        reduction_axes=const(axes, "int32"),
        **attributes,
    )


def with_dense(op, dense):
    return tf(f"SparseDenseCwise{op}", sp_indices=PLACES, sp_values=floats(4), sp_shape=SHAPE, dense=dense)


def crossed(op, **attributes):
    indices, values = [PLACES, PLACES[:3]], [WORDS[:4], np.array([7, -1, 2**40])]
    return tf(
        op, indices=indices, values=values, shapes=[SHAPE] * 2, dense_inputs=[ints(5, 2, dtype="int64")], **attributes
    )


def hashed(buckets):
    return crossed(
        "SparseCross",
        hashed_output=True,
        num_buckets=buckets,
        hash_key=956888297470,
        out_type="int64",
        internal_type="int64",
    ).refused("onnx")


def beams(logits, lengths, **attributes):
    return tf("CTCBeamSearchDecoder", inputs=logits, sequence_length=np.array(lengths, "int32"), **attributes).refused(
        "onnx"
    )


CASES = [
    to_dense(PLACES, floats(4)),
    to_dense(PLACES, WORDS[:4]),
    to_dense(np.array([3, 1], "int32"), np.int64(7), const([4], "int32"), validate_indices=False),
    to_dense(PLACES[:0], ints(0)),
    to_dense(SHUFFLED, floats(4)).fails("out of order"),
    to_dense(PLACES + 1, floats(4)).fails("out of range"),
    tf("SparseReshape", input_indices=PLACES, input_shape=SHAPE, new_shape=const([2, -1, 5])),
    tf("SparseReshape", input_indices=PLACES, input_shape=np.array([5, 4]), new_shape=np.array([-1])),
    tf("SparseReshape", input_indices=PLACES, input_shape=np.array([5, 4]), new_shape=const([3, -1])).fails("fit"),
    tf("SparseReorder", input_indices=SHUFFLED, input_values=floats(4), input_shape=SHAPE),
    tf("SparseSlice", indices=PLACES, values=floats(4), shape=SHAPE, start=const([0, 1]), size=const([9, 2])),
    fill_rows(PLACES),
    fill_rows(SHUFFLED),
    fill_rows(PLACES[:0]),
    tf("SparseFillEmptyRowsGrad", reverse_index_map=np.array([0, 3]), grad_values=floats(5)),
    tf("SparseTensorDenseAdd", a_indices=PLACES, a_values=floats(4), a_shape=SHAPE, b=floats(5, 4)),
    tf("SparseTensorDenseAdd", a_indices=PLACES, a_values=ints(4), a_shape=SHAPE, b=ints(5, 5)).fails("differ"),
    matmul(floats(4, 3)),
    matmul(floats(2, 5), adjoint_a=True, adjoint_b=True),
    matmul(floats(5, 3)).fails("differ"),
    tf(
        "SparseBincount",
        indices=PLACES,
        values=np.array([1, 1, 0, 9]),
        dense_shape=SHAPE,
        size=const(3),
        weights=floats(4),
    ).unlike_tensorflow(),
    sets(ints(2, 2, 4), ints(2, 2, 3), "a-b"),
    sets(ints(3, 4), ints(3, 5), "intersection"),
    sets(WORDS[None], WORDS[None, ::-2], "union"),
    sets(ints(2, 2), ints(2, 0), "b-a"),
    tf("CTCGreedyDecoder", inputs=floats(7, 3, 3), sequence_length=np.array([7, 0, 4], "int32"), merge_repeated=True),
    tf("CTCGreedyDecoder", inputs=floats(5, 2, 3), sequence_length=np.array([5, 3], "int32"), blank_index=0),
    tf("CTCGreedyDecoder", inputs=floats(2, 1, 3), sequence_length=np.array([3], "int32")).fails("longer"),
    tf("RaggedRange", starts=np.array([0, 5, 8, 3]), limits=np.array([3, 5, 1, 1]), deltas=np.array([2, 1, -3, 1])),
    tf("RaggedRange", starts=const(0.5), limits=const([2.0, 0.0]), deltas=np.float32(0.4), Tsplits="int32"),
    tf("RaggedRange", starts=ints(2), limits=ints(2), deltas=np.int32(0)).fails("delta is 0"),
    gathered([INNER], np.array([2, 0, 1, 0])),
    gathered([OUTER, INNER], np.array([[2, 0], [1, 0]], "int32")),
    gathered([INNER], np.array([], "int32")),
    gathered([INNER], np.array([3])).fails("out of range"),
    tf("RaggedTensorToSparse", rt_nested_splits=[OUTER, INNER], rt_dense_values=WORDS),
    tf("RaggedTensorToSparse", rt_nested_splits=[INNER.astype("int32")], rt_dense_values=floats(5, 2)),
    padded(WORDS, -1, np.array("", object), ROW_SPLITS=OUTER, ROW_SPLITS_=INNER),
    padded(floats(5, 2), [4, 2, -1], floats(2), ROW_SPLITS=INNER),
    padded(ints(5), [-1, 6], ints(), FIRST_DIM_SIZE=np.int64(4), VALUE_ROWIDS=np.array([0, 0, 2, 2, 2])),
    padded(ints(0), [-1, -1], ints(), ROW_SPLITS=np.array([0, 0])),
    padded(ints(5), -1, ints(), ROW_SPLITS=np.array([0, 4, 3, 5])).fails("splits"),
    tf("RaggedBincount", splits=INNER, values=np.array([1, 1, 0, 9, 2]), size=const(3), weights=ints(0)),
    tf(
        "RaggedBincount",
        splits=INNER,
        values=np.array([1, 1, 0, 9, 2]),
        size=const(3),
        weights=ints(0),
        binary_output=True,
    ),
    mapped(lambda tf, row: tf.reduce_sum(row), lambda tf: tf.float32, floats(5), INNER, name="sum"),
    mapped(lambda tf, row: row[::-1], None, WORDS, INNER, name="reverse"),
    mapped(lambda tf, row: row * 2, None, ints(5, 2), OUTER, INNER, name="nested"),
    reduced("SparseReduceSum", [-1]),
    reduced("SparseReduceSum", [0, 1]),
    reduced("SparseReduceMax", [1], keep_dims=True),
    reduced("SparseReduceSumSparse", [0]),
    reduced("SparseReduceMaxSparse", [1], keep_dims=True),
    tf("SparseSoftmax", sp_indices=PLACES, sp_values=floats(4), sp_shape=SHAPE),
    tf("SparseSoftmax", sp_indices=SHUFFLED, sp_values=floats(4), sp_shape=SHAPE).unlike_tensorflow(),
    tf(
        "SparseAdd",
        a_indices=PLACES[:3],
        a_values=np.float32([0.1, 1, 2]),
        a_shape=SHAPE,
        b_indices=PLACES[1:],
        b_values=np.float32([-1.1, 2, 3]),
        b_shape=SHAPE,
        thresh=const(0.5),
    ),
    with_dense("Add", floats()),
    with_dense("Mul", floats(5, 1)),
    with_dense("Div", floats(4, low=1)),
    with_dense("Mul", floats(5)).fails("broadcast"),
    tf("SparseConcat", indices=[PLACES, PLACES[:2]], values=[WORDS[:4], WORDS[3:]], shapes=[SHAPE] * 2, concat_dim=-1),
    hashed(0),
    hashed(1000),
    tf(
        "SparseCross",
        indices=[PLACES],
        values=[WORDS[:4]],
        shapes=[SHAPE],
        dense_inputs=[WORDS[:, None]],
        hashed_output=False,
        num_buckets=0,
        hash_key=0,
        out_type="string",
        internal_type="string",
    ),
    crossed("SparseCrossV2", sep=const("+", object)),
    tf(
        "RaggedFillEmptyRows",
        value_rowids=np.array([1, 1, 3]),
        values=floats(3),
        nrows=const(5),
        default_value=floats(),
    ),
    tf("RaggedFillEmptyRowsGrad", reverse_index_map=np.array([0, 3]), grad_values=floats(5)),
    beams(floats(12, 8, 4), [12] * 7 + [5], beam_width=3, top_paths=3, merge_repeated=False),
    beams(floats(9, 3, 6), [9, 0, 2], beam_width=100, top_paths=1),
    beams(floats(2, 1, 3), [0], beam_width=2, top_paths=2).fails("only 1"),
]
