import numpy as np
import onnx

import graphlift
from tests import oracles
from tests.formats.onnx.models import X, parse


def test_a_loops_scan_output_is_written_as_one(tmp_path):
    model = parse("""g (float[N] x, int64 n) => (float[T, N] y) {
        h, y = Loop(n, , x) <body = b(i, go, a) => (go, c, float[N] c) { c = Neg(a) }> }""")
    graphlift.save(graphlift.load(model), path := tmp_path / "out.onnx")
    (loop,) = (node for node in onnx.load(path).graph.node if node.op_type == "Loop")
    assert "SequenceInsert" not in [node.op_type for node in loop.attribute[0].g.node]
    (y,) = oracles.run_onnxruntime(path.read_bytes(), {"x": X, "n": np.array(2)}, ["y"])
    assert y.tolist() == [[-1, 2], [1, -2]]
