"""Small models for tests, and ways to damage them."""

import numpy as np
import onnx
from onnx import numpy_helper


def onnx_text(signature, body, opset=18, weights=""):
    header = f'<ir_version: 9, opset_import: ["" : {opset}]> g {signature}'
    return onnx.parser.parse_model(f"{header} {f'<{weights}>' if weights else ''} {{ {body} }}")


def change_weight(path, node_op, occurrence=0):
    """Add 1 to one weight of a node in an ONNX file. Returns the node."""
    model = onnx.load(path)
    node = [node for node in model.graph.node if node.op_type == node_op][occurrence]
    tensor = next(tensor for tensor in model.graph.initializer if tensor.name == node.input[1])
    weights = np.array(numpy_helper.to_array(tensor))
    weights.flat[0] += 1
    tensor.CopyFrom(numpy_helper.from_array(weights, tensor.name))
    onnx.save(model, path)
    return node


def graph_def(function):
    """The graph that `function(tf.compat.v1)` builds."""
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        function(tf.compat.v1)
    return graph.as_graph_def()
