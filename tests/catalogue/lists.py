"""Sequences, TensorLists, TensorArrays and optionals."""

import dataclasses
import inspect

import numpy as np

from tests.catalogue.case import const, floats, ints, onnx, onnx_model, tf_graph


def text(signature, nodes, opset=18):
    return lambda: f'<ir_version: 8, opset_import: ["": {opset}]> g {signature} {{ {nodes} }}'


def ragged():
    return [floats(2, 3), floats(1, 3), floats(4, 3)]


def lists(function, *inputs, name):
    """`function(raw, *inputs)` gets `tf.raw_ops`' list ops by their short names, with `element_dtype` filled in."""

    def build(tf, *tensors):
        class Raw:
            def __getattr__(self, op):
                def call(*arguments, **attributes):
                    function = getattr(tf.raw_ops, "EmptyTensorList" if op == "Empty" else f"TensorList{op}")
                    names = list(inspect.signature(function).parameters)
                    attributes |= {"element_dtype": tensors[0].dtype} if "element_dtype" in names else {}
                    return function(**dict(zip(names, arguments)), **attributes)

                return call

        return function(Raw(), *tensors)

    return tf_graph(build, *inputs, name=f"TensorList-{name}")


def with_holes(raw, x, element_shape=-1):
    return raw.SetItem(raw.Reserve(element_shape, 3), 1, x)


def popped(raw, x):
    rest, last = raw.PopBack(raw.PushBack(raw.PushBack(raw.Empty(-1, -1), x), x[:1] * 2), -1)
    return last, raw.Stack(rest, -1), raw.Length(rest)


def running_sums(tf, x):
    return tf.scan(lambda total, row: tf.tanh(total + row), x)


def version_1(function):
    def build(tf, *inputs):
        tf.compat.v1.disable_control_flow_v2()
        try:
            return function(tf, *inputs)
        finally:
            tf.compat.v1.enable_control_flow_v2()

    return build


def gradient_of(function):
    return lambda tf, x: tf.gradients(tf.square(function(tf, x)), x)


def nested_sums(tf, x):
    return tf.map_fn(lambda rows: running_sums(tf, rows), x)


def twice_read(tf, x):
    array = tf.TensorArray(x.dtype, 2).unstack(x)
    return array.read(0) * array.read(1)


def array_in_parts(tf, x):
    array = tf.TensorArray(x.dtype, 0, dynamic_size=True, infer_shape=False).split(x, [1, 2])
    results = array.concat(), array.size()
    with tf.control_dependencies(results):
        return *results, array.close()


def with_gradient(function):
    def build(tf, x):
        return tf.gradients(tf.reduce_sum(tf.sin(tf.nest.flatten(function(tf, x))[0])), x)

    return version_1(build)


def gathered_twice(tf, x):
    array = tf.TensorArray(x.dtype, 3, clear_after_read=False).unstack(x)
    return array.gather([2, 0, 2]) * array.read(0)


def joined_again(tf, x):
    array = tf.TensorArray(x.dtype, 0, dynamic_size=True, infer_shape=False, clear_after_read=False).split(x, [1, 2])
    return array.concat() * array.read(0)


def first_part(tf, x):
    return tf.TensorArray(x.dtype, 2, infer_shape=False).split(x, [1, 2]).read(0)


def differentiated_twice(tf, x):
    y = twice_read(tf, x)
    return tf.gradients(y, x) + tf.gradients(y * y, x)


def in_version_2(case):
    """The same graph with the TensorArray ops of TensorFlow 0.12, whose first flow is a constant."""

    def make():
        import tensorflow as tf

        model = case.make()
        graph = tf.compat.v1.GraphDef.FromString(model.source)
        graph.versions.producer = 21
        flows = {f"{node.name}:1": "flow" for node in graph.node if node.op == "TensorArrayV3"}
        flows |= {f"{node.name}:1": node.input[1] for node in graph.node if node.op == "TensorArrayGradV3"}
        for node in graph.node:
            node.input[:] = [flows.get(name, name) for name in node.input]
            if node.op.startswith("TensorArray"):
                node.op = node.op.replace("V3", "V2")
                node.attr.pop("identical_element_shapes", None)
            if node.op == "Enter" and node.attr["T"].type == tf.resource.as_datatype_enum:
                node.attr["T"].type = tf.string.as_datatype_enum
        zero = graph.node.add(name="flow", op="Const")
        zero.attr["dtype"].type = tf.float32.as_datatype_enum
        zero.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(0.0))
        return dataclasses.replace(model, source=graph.SerializeToString())

    return dataclasses.replace(case, name=f"{case.name}-V2", make=make)


def optional(tf, x, flag):
    held = tf.cond(flag, lambda: tf.raw_ops.OptionalFromValue(components=[x]), tf.raw_ops.OptionalNone)
    has = tf.raw_ops.OptionalHasValue(optional=held)

    def content():
        return tf.raw_ops.OptionalGetValue(optional=held, output_types=[x.dtype], output_shapes=[[None]])[0]

    return has, tf.cond(has, content, lambda: -x)


EDITED = text(
    "(float[N, 3] x, float[M, 3] y, int64 at) => (float[K, 3] joined, float[L, 3] one, int64 n)",
    """a = SequenceConstruct(x, y, x)  b = SequenceInsert(a, y, at)  c = SequenceErase(b, at)  d = SequenceErase(b)
    joined = ConcatFromSequence<axis=0>(d)  one = SequenceAt(c, at)  n = SequenceLength(c)""",
)
COLUMNS = text(
    "(float[N, M] x) => (float[A, B, C] y, float[D, E] z)",
    """rows = SplitToSequence<axis=-1, keepdims=0>(x)  e = SequenceEmpty()  first = Constant<value_int=0>()
    row = SequenceAt(rows, first)  three = SequenceInsert(e, x)  y = ConcatFromSequence<axis=-1, new_axis=1>(three)
    two = Constant<value_int=2>()  parts = SplitToSequence<axis=1>(x, two)  back = SequenceErase(parts, first)
    rest = ConcatFromSequence<axis=1>(back)  t = Transpose(rest)  z = Mul(t, row)""",
)
MAYBE = text(
    "(float[N] x, bool flag) => (bool has, float[N] y)",
    """held = If(flag) <then_branch = a() => (optional(float[N]) o) { o = Optional(x) },
        else_branch = b() => (optional(float[N]) o) { o = Optional<type = float[N]>() }>
    has = OptionalHasElement(held)
    y = If(has) <then_branch = c() => (float[N] v) { v = OptionalGetElement(held) },
        else_branch = d() => (float[N] v) { v = Neg(x) }>""",
)

# TensorFlow cannot differentiate these once they are read back from a GraphDef.
ARRAYS = [
    tf_graph(version_1(running_sums), floats(4, 3), name="TensorArray-loop").unlike_tensorflow(),
    tf_graph(version_1(array_in_parts), floats(3, 2), name="TensorArray-parts").unlike_tensorflow(),
]
ARRAY_GRADIENTS = [
    tf_graph(with_gradient(function), floats(3, 2), name="TensorArrayGrad").unlike_tensorflow()
    for function in (gathered_twice, joined_again, first_part)
]

CASES = [
    *(onnx_model(EDITED, name="edited", x=floats(2, 3), y=floats(1, 3), at=np.array(at)) for at in (1, -3)),
    onnx_model(EDITED, name="edited", x=floats(2, 3), y=floats(1, 3), at=np.array(-4)).fails("out of range"),
    onnx_model(COLUMNS, name="columns", x=floats(2, 5)),
    *(onnx_model(MAYBE, name="maybe", x=floats(2), flag=np.array(flag)) for flag in (True, False)),
    onnx("SequenceAt", ragged(), np.array(-1, "i4")).refused("tf"),
    onnx("SequenceAt", ragged(), np.array(3)).fails("index 3 is out of range for a list of 3"),
    onnx("SequenceInsert", ragged(), floats(2), const(3)).refused("tf"),
    onnx("SequenceInsert", ragged(), ints(2)).fails("cannot hold"),
    onnx("SequenceEmpty", dtype=np.dtype("i8")).refused("tf"),
    onnx("SplitToSequence", floats(2, 3), np.array([1, 0, 2]), axis=1).refused("tf"),
    onnx("SplitToSequence", np.array([["a", "b"], ["c", "d"]], object)).refused("tf"),
    onnx("SplitToSequence", ints(3, 2, dtype="i1"), const([2, 1])).expect(lambda x: [x[:2], x[2:]]).refused("tf"),
    onnx("SplitToSequence", floats(2, 3), np.array([1, 2])).fails("sum of the sizes"),
    onnx("ConcatFromSequence", ragged(), axis=0, new_axis=1).fails("shapes of the list's items differ"),
    onnx("OptionalHasElement", floats(2)),
    onnx("OptionalGetElement", floats(2)),
    lists(lambda raw, x: raw.Stack(with_holes(raw, x), -1, num_elements=3), floats(2), name="Stack"),
    lists(lambda raw, x: raw.Stack(raw.FromTensor(x, [2]), [-1]), floats(0, 2), name="Stack-empty"),
    lists(lambda raw, x: raw.Stack(with_holes(raw, x, [2]), -1), ints(2, dtype="i1"), name="Stack-int8"),
    lists(lambda raw, x, i: raw.GetItem(with_holes(raw, x), i, [-1]), floats(2), np.int32(2), name="GetItem"),
    lists(lambda raw, x, i: raw.GetItem(raw.FromTensor(x, -1), i, -1), floats(2), np.int32(-1), name="GetItem").fails(
        "out of range"
    ),
    lists(lambda raw, x: raw.GetItem(raw.Reserve([-1], 2), 0, -1), floats(2), name="unset").fails("never set"),
    lists(lambda raw, x: raw.Length(with_holes(raw, x, [3])), floats(2), name="SetItem").fails("differ"),
    lists(
        lambda raw, x: raw.Stack(raw.SetItem(raw.Empty([2], -1), 2, x, resize_if_index_out_of_bounds=True), -1),
        floats(2),
        name="SetItem-grow",
    ),
    lists(popped, floats(2), name="PopBack"),
    lists(
        lambda raw, x: [raw.Stack(raw.Resize(raw.FromTensor(x, [2]), n), -1) for n in (1, 5)],
        floats(3, 2),
        name="Resize",
    ),
    lists(
        lambda raw, x: raw.ElementShape(raw.FromTensor(x, [-1, 2]), np.int32), floats(1, 3, 2), name="ElementShape"
    ).refused("onnx"),
    # TensorFlow's gradient overwrites for an index that repeats, where it should add.
    lists(
        lambda raw, x: raw.Gather(raw.Scatter(x, [3, 0], -1), [0, 1, 3, 3], -1), floats(2, 2), name="Scatter"
    ).unlike_tensorflow(),
    lists(
        lambda raw, x: raw.Stack(raw.ScatterIntoExistingList(raw.ScatterV2(x, [1, 0], [2], 3), -x, [3, 1]), -1),
        floats(2, 2),
        name="ScatterV2",
    ),
    lists(lambda raw, x: raw.ConcatV2(raw.Split(x, [-1, 2], [1, 0, 2]), -1, []), floats(3, 2), name="Split"),
    lists(lambda raw, x: raw.ConcatV2(with_holes(raw, x), [-1, 2], [1, 3, 2]), floats(3, 2), name="ConcatV2"),
    lists(lambda raw, x: raw.Concat(with_holes(raw, x)), floats(3, 2), name="Concat"),
    tf_graph(running_sums, floats(4, 3), name="scan"),
    tf_graph(gradient_of(running_sums), floats(4, 3), name="scan-gradient").refused("onnx"),
    tf_graph(gradient_of(nested_sums), floats(2, 3, 2), name="lists-of-lists").refused("onnx").no_gradient(),
    tf_graph(gradient_of(twice_read), floats(2, 3), name="AddN-of-lists").refused("onnx"),
    *ARRAYS,
    *ARRAY_GRADIENTS,
    in_version_2(ARRAY_GRADIENTS[0]),
    tf_graph(with_gradient(running_sums), floats(4, 3), name="Stack").unlike_tensorflow(),
    tf_graph(with_gradient(nested_sums), floats(2, 3, 2), name="Stack").fails("a stack holds only tensors"),
    tf_graph(version_1(differentiated_twice), floats(2, 3), name="TensorArrayGrad").fails("two calls of tf.gradients"),
    *map(in_version_2, ARRAYS),
    tf_graph(
        version_1(lambda tf, x: tf.TensorArray(x.dtype, 2).write(0, x).write(0, x).stack()), floats(2), name="twice"
    ).fails("written to already"),
    *(tf_graph(optional, floats(2), np.array(flag), name="Optional").refused("onnx") for flag in (True, False)),
]
