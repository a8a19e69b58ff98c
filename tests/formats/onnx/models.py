"""Small ONNX models for the tests beside this file."""

import numpy as np
from onnx import helper, parser

import graphlift

X = np.array([1.0, -2.0], "f4")


def parse(graph, opset=18):
    return parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> {graph}')


def of_nodes(nodes, outputs=("y",), initializers=(), opset=18):
    """A model that takes `x`, two floats."""
    declared = [helper.make_tensor_value_info("x", 1, [2])], [helper.make_empty_tensor_value_info(y) for y in outputs]
    graph = helper.make_graph(nodes, "g", *declared, initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def holding(tensor):
    """A model whose output is `tensor`."""
    model = of_nodes([helper.make_node("Identity", ["w"], ["y"])], initializers=[tensor])
    del model.graph.input[:]
    return model


def only_result(source, **feeds):
    (result,) = graphlift.load(source).run(feeds).values()
    return result
