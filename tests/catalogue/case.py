"""The vocabulary of the case catalogue. Each file beside this one lists its family's `CASES`:

    tf("Conv2D", input=floats(1, 5, 5, 2), filter=const(floats(3, 3, 2, 4)), strides=[1] * 4, padding="SAME")
    tf_graph(lambda tf, x: tf.cond(x > 0, lambda: x, lambda: -x), floats())
    onnx("Softmax", floats(2, 3, 4), axis=1, opset=11)
    onnx("ConstantFill", shape=[2], value=1.0, opset=1).expect(np.ones(2, "f4"))
    onnx_model(lambda: "<ir_version: 8, opset_import: ...> g (float[2] x) => ...", x=floats(2))
    built(lambda x: ops.bias(x, [0], mean=1.0), floats(2, 3)).expect(lambda x: (x - 1).sum(0))

An array is fed to the model, and one in `const` is part of it. Nothing is built until a test asks for it.
"""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

_rng = np.random.default_rng(0)


def reseed():
    """Called before each family is imported, so that its numbers don't depend on the others."""
    global _rng
    _rng = np.random.default_rng(0)


def floats(*shape, low=-2.0, high=2.0, dtype="float32"):
    values = np.asarray(_rng.uniform(low, high, shape))
    if np.dtype(dtype).kind == "c":
        values = values + 1j * _rng.uniform(low, high, shape)
    return np.asarray(values).astype(dtype)


def ints(*shape, low=-5, high=6, dtype="int32"):
    """From low up to, but without, high."""
    return np.asarray(_rng.integers(low, high, shape)).astype(dtype)


def bools(*shape):
    return np.asarray(_rng.random(shape) < 0.5)


@dataclasses.dataclass(frozen=True)
class Const:
    array: np.ndarray


def const(data, dtype=None):
    """Without a dtype, Python floats become float32 and integers int64."""
    array = np.asarray(data, dtype)
    is_python_float = dtype is None and array.dtype == np.float64 and not isinstance(data, np.ndarray | np.generic)
    return Const(array.astype("float32") if is_python_float else array)


@dataclasses.dataclass(frozen=True)
class Model:
    format: str  # tensorflow, onnx or built
    source: Any  # serialised, or a graphlift.Graph
    feeds: dict[str, Any]
    outputs: list[str]


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    make: Callable[[], Model]
    expected: Any = None
    error: str | None = None
    refusing: tuple[str, ...] = ()
    rtol: float | None = None
    gradient: str = "smooth"
    needs_sizes: bool = False

    def expect(self, *results):
        """For what no engine runs: the results by the spec, as arrays or as one function of the fed arrays."""
        return dataclasses.replace(self, expected=results)

    def fails(self, pattern):
        """Loading or running must raise one of graphlift's errors, which matches `pattern`."""
        return dataclasses.replace(self, error=pattern)

    def refused(self, *targets):
        """These targets ("onnx", "tf") cannot express it, so saving must refuse."""
        return dataclasses.replace(self, refusing=targets)

    def tolerance(self, rtol):
        return dataclasses.replace(self, rtol=rtol)

    def at_kink(self):
        """Finite differences don't apply (a tie, a straight-through estimate); TensorFlow's gradient still does."""
        return dataclasses.replace(self, gradient="kink")

    def unlike_tensorflow(self):
        """TensorFlow's gradient is known to be wrong or approximate here; finite differences still apply."""
        return dataclasses.replace(self, gradient="unlike")

    def no_gradient(self):
        """`grad` must refuse, though no opaque op is to blame."""
        return dataclasses.replace(self, gradient="refused")

    def static(self):
        """Export it for the fed sizes only. Other cases are exported with just their ranks known."""
        return dataclasses.replace(self, needs_sizes=True)


def _is_array(x):
    return isinstance(x, np.ndarray | np.generic)


def tf_graph(function, *inputs, name="graph"):
    """`function(tf, *tensors)` builds the graph. Inputs may be nested in lists and dicts."""

    def make():
        import tensorflow as tf

        feeds = {}

        def place(x):
            if isinstance(x, Const):
                return tf.constant(x.array)
            if _is_array(x):
                feeds[name := f"in{len(feeds)}"] = array = np.asarray(x)
                return tf.compat.v1.placeholder(tf.as_dtype(array.dtype), [None] * array.ndim, name)
            if isinstance(x, dict):
                return {key: place(item) for key, item in x.items()}
            return [place(item) for item in x] if isinstance(x, list) else x

        with tf.Graph().as_default() as graph:
            results = [x for x in tf.nest.flatten(function(tf, *map(place, inputs))) if x is not None]
            effects = [x for x in results if isinstance(x, tf.Operation)]
            with tf.control_dependencies(effects):
                tensors = [x for x in results if not isinstance(x, tf.Operation)] or [tf.constant(True)]
                outputs = [tf.identity(x, f"out{i}").op.name for i, x in enumerate(tensors)]
        return Model("tensorflow", graph.as_graph_def().SerializeToString(), feeds, outputs)

    return Case(f"tf-{name}", make)


def tf(op, /, outputs=None, **arguments):
    """One node, with the arguments of `tf.raw_ops`. `outputs` keeps only that many of its results."""

    def build(tf, arguments):
        return tf.nest.flatten(getattr(tf.raw_ops, op)(**arguments))[:outputs]

    return tf_graph(build, arguments, name=op)


def _value_info(name, data):
    from onnx import helper

    if isinstance(data, list):
        return helper.make_tensor_sequence_value_info(name, _code(data[0].dtype), None)
    return helper.make_tensor_value_info(name, _code(data.dtype), [None] * data.ndim)


def _code(dtype):
    from onnx import TensorProto, helper

    return TensorProto.STRING if dtype.kind in "OSU" else helper.np_dtype_to_tensor_dtype(dtype)


def onnx(op, /, *inputs, opset=18, outputs=1, domain="", version=1, **attributes):
    """One node. None omits an input, a list of arrays is a sequence, and `version` is that of another `domain`."""

    def make():
        from onnx import ValueInfoProto, helper, numpy_helper

        def tensor(array, name=None):
            return numpy_helper.from_array(array.astype(object) if array.dtype.kind in "SU" else array, name)

        names = ["" if x is None else f"in{i}" for i, x in enumerate(inputs)]
        weights = [tensor(x.array, name) for name, x in zip(names, inputs) if isinstance(x, Const)]
        fed = {name: x for name, x in zip(names, inputs) if name and not isinstance(x, Const)}
        feeds = {name: x if isinstance(x, list) else np.asarray(x) for name, x in fed.items()}
        results = [f"out{i}" for i in range(outputs)]
        attrs = {key: tensor(x) if isinstance(x, np.ndarray) else x for key, x in attributes.items()}
        attrs = {key: _code(x) if isinstance(x, np.dtype) else x for key, x in attrs.items()}
        node = helper.make_node(op, names, results, "node", domain=domain, **attrs)
        declared = list(itertools.starmap(_value_info, feeds.items())), [ValueInfoProto(name=name) for name in results]
        opsets = [helper.make_opsetid(*pair) for pair in {domain: version, "": opset}.items()]
        model = helper.make_model(
            helper.make_graph([node], "case", *declared, weights), opset_imports=opsets, ir_version=10
        )
        return Model("onnx", model.SerializeToString(), feeds, results)

    return Case(f"onnx-{op}-{version if domain else opset}", make)


def onnx_model(function, /, name="model", **feeds):
    """`function()` gives a ModelProto, or its text in ONNX's own syntax."""

    def make():
        from onnx import parser

        model = parser.parse_model(made) if isinstance(made := function(), str) else made
        return Model("onnx", model.SerializeToString(), feeds, [output.name for output in model.graph.output])

    return Case(f"onnx-{name}", make)


def built(function, *arrays, name="built"):
    """A graph of graphlift's own ops. It needs `.expect`."""

    def make():
        import graphlift

        feeds = {f"in{i}": np.asarray(array) for i, array in enumerate(arrays)}
        graph = graphlift.build(function, {name: (x.dtype, [None] * x.ndim) for name, x in feeds.items()})
        return Model("built", graph, feeds, list(graph.outputs))

    return Case(name, make)
