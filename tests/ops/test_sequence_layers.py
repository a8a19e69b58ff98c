"""What the catalogue cannot see of recurrent layers, attention and quantisation: the nodes that are written."""

import numpy as np
import onnx
import pytest

import graphlift
from graphlift import ops
from tests import oracles
from tests.catalogue import case
from tests.quantized import codes, quantized


def written(example, path, opset=None):
    """The ops of the ONNX file that a case is saved as, with its sizes known."""
    model = example.make()
    shapes = {name: x.shape for name, x in model.feeds.items()}
    graphlift.save(graphlift.load(model.source, list(model.feeds), model.outputs, shapes), path, opset)
    oracles.assert_same(
        oracles.run_onnxruntime(path.read_bytes(), model.feeds, model.outputs),
        list(graphlift.load(model.source).run(model.feeds, model.outputs).values()),
    )
    return [node.op_type for node in onnx.load(path).graph.node]


def weights(*shape):
    return case.const(case.floats(*shape))


SINGLE_NODES = {
    "RNN": lambda: (case.floats(4, 1, 2), weights(1, 3, 2), weights(1, 3, 3)),
    "GRU": lambda: (case.floats(4, 1, 2), weights(1, 9, 2), weights(1, 9, 3)),
    "LSTM": lambda: (case.floats(4, 1, 2), weights(1, 12, 2), weights(1, 12, 3)),
    "Attention": lambda: tuple(case.floats(3, 1, 2, 3, 4)),
    "RotaryEmbedding": lambda: (case.floats(1, 2, 3, 4), weights(1, 3, 2), weights(1, 3, 2)),
    "QuantizeLinear": lambda: (case.floats(3), case.const(0.1)),
    "DequantizeLinear": lambda: (case.const(codes(3)), case.const(0.1)),
    "MatMulInteger": lambda: (codes(2, 3), case.const(codes(3, 2))),
    "ConvInteger": lambda: (codes(1, 1, 3, 3), case.const(codes(1, 1, 2, 2))),
    "QLinearMatMul": lambda: (*quantized(2, 3), *quantized(3, 2), *quantized(1)[1:]),
    "QLinearConv": lambda: (*quantized(1, 1, 3, 3), *quantized(1, 1, 2, 2), *quantized(1)[1:]),
}


@pytest.mark.parametrize("op", SINGLE_NODES)
def test_one_node_stays_one_node(op, tmp_path):
    case.reseed()
    asked = 23 if op in ("Attention", "RotaryEmbedding") else None
    assert written(case.onnx(op, *SINGLE_NODES[op](), opset=23), tmp_path / "out.onnx", opset=asked) == [op]


@pytest.mark.parametrize("op", ["Attention", "RotaryEmbedding"])
@pytest.mark.parametrize("opset", [13, None])
def test_an_older_opset_gets_the_body(op, opset, tmp_path):
    case.reseed()
    assert op not in written(case.onnx(op, *SINGLE_NODES[op](), opset=23), tmp_path / "out.onnx", opset=opset)


def test_block_lstm_needs_no_loop_unless_its_cells_are_read(tmp_path):
    def layer(tf, x):
        state, hole = tf.zeros([1, 3]), tf.zeros([3])
        arguments = {"cs_prev": state, "h_prev": state, "wci": hole, "wcf": hole, "wco": hole, "b": tf.ones([12])}
        return tf.raw_ops.BlockLSTMV2(seq_len_max=4, x=x, w=case.floats(5, 12), **arguments).h

    case.reseed()
    nodes = written(case.tf_graph(layer, case.floats(4, 1, 2)), tmp_path / "out.onnx")
    assert nodes.count("LSTM") == 1
    assert "Loop" not in nodes


@pytest.mark.parametrize("terms", [258, 259, 4001])
def test_integer_products_are_exact_on_both_sides_of_what_float32_holds(terms):
    a, b = np.full((2, terms), 255, "uint8"), np.full((terms, 2), 255, "uint8")
    a[1, 0], b[-1, 1] = 254, 0
    np.testing.assert_array_equal(ops.integer_matmul(a, b), a.astype("int64") @ b)
    filters = b.T.reshape(2, terms, 1)
    np.testing.assert_array_equal(ops.integer_conv(a[..., None], filters)[..., 0], a.astype("int64") @ b)
