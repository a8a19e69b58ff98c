"""Writing small graphs as TensorFlow Lite files, and looking into those."""

import numpy as np

import graphlift
from graphlift.formats.tflite import flatbuffer
from tests import oracles


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype("float32")


class Written:
    def __init__(self, path):
        self.bytes = path.read_bytes()
        self.model = flatbuffer.decode(memoryview(self.bytes))
        self.main = self.model["subgraphs"][0]
        self.operators = [operator for subgraph in self.model["subgraphs"] for operator in subgraph["operators"]]
        self.codes = [self.model["operator_codes"][operator["opcode_index"]] for operator in self.operators]
        self.ops = [code["builtin_code"] for code in self.codes]

    def types(self, indices):
        return [self.main["tensors"][index]["type"] for index in indices]

    def run(self, feeds, delegate=True):
        outputs = [output["name"] for output in self.model["signature_defs"][0]["outputs"]]
        return oracles.run_litert(self.bytes, feeds, outputs, delegate)


def written(function, tmp_path, open_axes=(), atol=None, **feeds):
    """The file for `function`, once LiteRT has agreed with graphlift on it, with its delegate and without."""
    types = {
        name: (x.dtype, [None if axis in open_axes else n for axis, n in enumerate(x.shape)])
        for name, x in feeds.items()
    }
    graph = graphlift.build(function, types)
    graphlift.save(graph, path := tmp_path / "model.tflite")
    file, expected = Written(path), list(graph.run(feeds).values())
    for delegate in (True, False):
        if atol is None:
            oracles.assert_same(file.run(feeds, delegate), expected)
        else:
            for found, wanted in zip(file.run(feeds, delegate), expected, strict=True):
                np.testing.assert_allclose(found.astype(float), wanted, atol=atol)
    return file
