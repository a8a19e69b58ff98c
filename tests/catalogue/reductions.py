import numpy as np

from tests.catalogue.case import Case, Model, bools, const, floats, ints, onnx, tf

ONNX_REDUCTIONS = ["Sum", "Mean", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]
TIES = np.float32([[1, 3, 3, 0], [2, 0, 0, 2]])


def retired_top_k():
    """TensorFlow no longer builds this op."""
    from tensorflow.core.framework.graph_pb2 import GraphDef

    graph = GraphDef()
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = 1
    top = graph.node.add(name="top", op="TopK", input=["x"])
    top.attr["T"].type, top.attr["k"].i = 1, 2
    return Model("tensorflow", graph.SerializeToString(), {"x": TIES}, ["top", "top:1"])


CASES = [
    *(
        tf(op, input=floats(2, 3, 2), axis=const([0, -1]))
        for op in ["Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm"]
    ),
    *(tf(op, input=bools(2, 3), axis=const(1), keep_dims=True) for op in ("Any", "All")),
    *(tf(op, input=floats(2, 0), axis=const(-1)) for op in ("Mean", "Max")),
    *(tf(op, input=floats(1, 2, 2, 3), axis=const([2, 3]), keep_dims=True) for op in ("Mean", "Max")),
    tf("Sum", input=floats(2, 3), axis=np.int32([1]), keep_dims=True),
    tf("Sum", input=floats(2, 3), axis=const([], "int32")),
    tf("Sum", input=floats(2, 3), axis=np.int32([2])).fails("out of range"),
    tf("Mean", input=np.int32([[-3, -4], [3, 4]]), axis=const(1)),
    tf("Sum", input=np.int64([[2**62 + 1, 2], [2**63 - 1, 5]]), axis=const(1)),
    tf("Sum", input=np.int32([2**31 - 1, 5]), axis=const(0)),
    tf("Max", input=TIES, axis=const(1)).at_kink(),
    tf("Prod", input=TIES, axis=const(1)),
    tf("Cumsum", x=floats(2, 3), axis=np.int32(-1), exclusive=True, reverse=True),
    tf("Cumprod", x=floats(3, 2), axis=const(0), exclusive=True),
    tf("Cumprod", x=TIES, axis=const(1), reverse=True).unlike_tensorflow(),
    tf("CumulativeLogsumexp", x=floats(2, 5), axis=const(1)),
    tf("CumulativeLogsumexp", x=floats(3, 2), axis=const(0), exclusive=True, reverse=True),
    tf("ArgMax", input=TIES, dimension=const(1)),
    tf("ArgMax", input=np.float32([1, np.nan, 2]), dimension=const(0)),
    tf("ArgMin", input=ints(3, 2), dimension=const(-2), output_type="int32"),
    tf("ArgMin", input=floats(2, 0), dimension=const(1)).fails("empty"),
    tf("TopKV2", input=floats(2, 40), k=np.int32(2)),
    tf("TopKV2", input=TIES, k=const(3, "int32"), index_type="int64").at_kink(),
    tf("TopKV2", input=floats(2), k=np.int32(3)).fails("k must be at most 2"),
    Case("tf-TopK", retired_top_k).expect(np.float32([[3, 3], [2, 2]]), np.int32([[1, 2], [0, 3]])).at_kink().static(),
    tf("NthElement", input=floats(2, 5), n=np.int32(1), reverse=True),
    tf("InTopK", predictions=TIES, targets=np.int32([2, 1]), k=1),
    tf("InTopKV2", predictions=np.float32([[1, 2], [np.nan, 2], [1, 2]]), targets=np.int64([1, 1, 5]), k=np.int64(1)),
    *(onnx(f"Reduce{op}", floats(2, 3, low=0.2), axes=[-1], keepdims=0, opset=11) for op in ONNX_REDUCTIONS),
    *(onnx(f"Reduce{op}", floats(2, 3, low=0.2), const([0])) for op in ONNX_REDUCTIONS),
    *(onnx(f"Reduce{op}", floats(2, 0), const([1])) for op in ("Mean", "L2", "LogSumExp")),
    onnx("ReduceMean", floats(2, 3), np.int64([1])),
    onnx("ReduceL1", ints(2, 3), const([1])),
    onnx("ReduceLogSumExp", np.float32([[-np.inf, -200], [np.inf, 1]]), const([1])).expect(
        np.float32([[-200], [np.inf]])
    ),
    onnx("ReduceSum", floats(2, 3), keepdims=0),
    onnx("ReduceSum", floats(2, 3), np.int64([])),
    onnx("ReduceSumSquare", floats(2, 3), noop_with_empty_axes=1),
    onnx("CumSum", ints(2, 3), const(1), exclusive=1),
    onnx("CumSum", np.ones(4000, "f2"), const(0)).expect(np.arange(1, 4001).astype("f2")),
    onnx("CumProd", floats(2, 3), const(1), reverse=1, opset=26),
    onnx("LogCumSumExp", floats(3, 2), opset=29).expect(np.logaddexp.accumulate),
    onnx("ArgMax", TIES, axis=1, select_last_index=1),
    onnx("ArgMin", TIES, axis=-1, keepdims=0),
    onnx("TopK", floats(4, 2), np.int64([2]), axis=0, largest=0, outputs=2),
    onnx("TopK", ints(2, 5), const([3]), largest=0, outputs=2),
    onnx("TopK", floats(2, 4), k=2, opset=9, outputs=2),
    tf("ArgMax", input=floats(2, 3, 4), dimension=np.int32(-2)),
    tf("Cumprod", x=floats(2, 3), axis=np.int32(1)),
]
