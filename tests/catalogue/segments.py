import numpy as np

from tests.catalogue.case import const, floats, ints, tf, tf_graph

f32, i32, i64 = np.float32, np.int32, np.int64
SORTED, SHUFFLED = i32([0, 0, 2, 2, 2]), i64([3, -1, 0, 3, 0])
PICKS = {"indices": i32([1, 1, 0, 3, 1]), "segment_ids": SORTED}
COUNTED = {"data": const([[1, 2], [3, -4]]), "segment_ids": i32([1, 1]), "num_segments": const(2)}
LOW, HIGH = np.iinfo("i8").min, np.iinfo("i8").max


def of_unknown_rank(name):
    return lambda tf, x, dims, ids: getattr(tf.math, name)(tf.reshape(x, dims), ids)


CASES = [
    *(tf(f"Segment{name}", data=floats(5, 2), segment_ids=SORTED) for name in ("Sum", "Prod", "Mean", "Max", "Min")),
    tf("SegmentMean", data=ints(5), segment_ids=SORTED),
    tf("SegmentMax", data=f32([-np.inf, 1]), segment_ids=i32([1, 2])),
    tf("SegmentSum", data=floats(0, 2), segment_ids=i32([])),
    tf("SegmentSum", data=floats(2), segment_ids=i32([1, 0])).fails("ascend"),
    tf("SegmentSumV2", **COUNTED).expect(i64([[0, 0], [4, -2]])),
    tf("SegmentProdV2", **COUNTED).expect(i64([[1, 1], [3, -8]])),
    tf("SegmentMaxV2", **COUNTED).expect(i64([[LOW, LOW], [3, 2]])),
    tf("SegmentMinV2", **COUNTED).expect(i64([[HIGH, HIGH], [1, -4]])),
    tf("UnsortedSegmentSum", data=floats(2, 2, 3), segment_ids=i32([[1, -2], [1, 0]]), num_segments=i32(3)),
    tf("UnsortedSegmentProd", data=floats(5, 2), segment_ids=SHUFFLED, num_segments=const(4)),
    tf("UnsortedSegmentMax", data=floats(5), segment_ids=SHUFFLED, num_segments=const(4)).at_kink(),
    tf("UnsortedSegmentMin", data=ints(5, dtype="i1"), segment_ids=SHUFFLED, num_segments=const(4)),
    tf("UnsortedSegmentSum", data=floats(1), segment_ids=i32([2]), num_segments=i32(2)).fails("out of range"),
    *(
        case
        for name in ("SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN")
        for case in (
            tf(name, data=floats(4, 2), **PICKS),
            tf(f"{name}WithNumSegments", data=floats(4), **PICKS, num_segments=i32(5)),
            tf(f"{name}Grad", grad=floats(3, 2), **PICKS, output_dim0=i32(5)),
            tf(f"{name}GradV2", grad=floats(3, 2), **PICKS, dense_output_dim0=i32(5)),
        )
    ),
    tf("Bincount", arr=i32([[1, 1], [5, 0]]), size=i32(3), weights=floats(2, 2)),
    tf("Bincount", arr=i32([1, 1, 2]), size=const(4, "i4"), weights=i64([])),
    tf("Bincount", arr=i32([-1]), size=i32(3), weights=f32([])).fails("negative"),
    tf("DenseBincount", input=i64([[1, 1], [3, 0]]), size=i64(3), weights=floats(2, 2)),
    tf("DenseBincount", input=i32([1, 1, 0]), size=i32(3), weights=i32([]), binary_output=True),
    tf("HistogramFixedWidth", values=f32([[-9, 0, 1.5], [2, 5, np.inf]]), value_range=f32([0, 5]), nbins=i32(5)),
    tf("HistogramFixedWidth", values=np.arange(-9, 9) * 0.1, value_range=const([-0.1, 0.5], "f8"), nbins=i32(6)),
    tf("HistogramFixedWidth", values=ints(9), value_range=i32([-2, 5]), nbins=const(3, "i4"), dtype="int64"),
    *(
        tf_graph(of_unknown_rank(name), floats(10), i32([5, 2]), SORTED, name=f"{name}-rank")
        for name in ("segment_sum", "segment_mean", "segment_max", "segment_prod")
    ),
    tf_graph(
        lambda tf, x, dims, ids: tf.sparse.segment_sqrt_n(tf.reshape(x, dims), [1, 1, 0, 3, 1], ids),
        const(floats(10)),
        i32([5, 2]),
        SORTED,
        name="SparseSegmentSqrtN-rank",
    ),
]
