"""What jax2tf writes. tests/formats/stablehlo has the cases for StableHLO's own table."""

import numpy as np

from tests.catalogue.case import floats, ints, tf_graph


def compiled(name, function, *inputs):
    """`function(xla, tf, *tensors)`, marked so that TensorFlow runs it in XLA, which alone has these ops."""

    def build(tf, *tensors):
        from tensorflow.compiler.tf2xla.ops import gen_xla_ops

        return tf.function(lambda *inner: function(gen_xla_ops, tf, *inner), jit_compile=True)(*tensors)

    return tf_graph(build, *inputs, name=name)


def axes(kind, **fields):
    from tensorflow.compiler.xla import xla_data_pb2

    return getattr(xla_data_pb2, f"{kind}DimensionNumbers")(**fields).SerializeToString()


def region(tf, function, *dtypes):
    return tf.function(function, autograph=False).get_concrete_function(*(tf.TensorSpec((), x) for x in dtypes))


def binary(tf, function):
    return region(tf, lambda a, b: function(a, b), "float32", "float32")


def dot_axes():
    summed = {"lhs_contracting_dimensions": [2], "rhs_contracting_dimensions": [2]}
    return axes("Dot", lhs_batch_dimensions=[0], rhs_batch_dimensions=[1], **summed)


def conv_arguments(tf, x):
    numbers = axes(
        "Convolution",
        input_feature_dimension=2,
        input_spatial_dimensions=[1],
        kernel_spatial_dimensions=[0],
        kernel_input_feature_dimension=1,
        kernel_output_feature_dimension=2,
        output_feature_dimension=1,
        output_spatial_dimensions=[2],
    )
    return x, tf.constant(FILTERS), [1], [[2, 1]], [2], [1], 2, numbers, ""


def take(xla, tf, x, indices):
    numbers = axes("Gather", offset_dims=[1], collapsed_slice_dims=[0], start_index_map=[0], index_vector_dim=2)
    return xla.xla_gather(x, indices[..., None], [1, 2], numbers, False)


def put(xla, tf, x, indices, updates):
    fields = {"update_window_dims": [1], "inserted_window_dims": [0], "scatter_dims_to_operand_dims": [0]}
    numbers = axes("Scatter", index_vector_dim=1, **fields)
    return xla.xla_scatter(x, indices[:, None], updates, binary(tf, tf.add), numbers, False)


def sum_and_max(tf):
    return region(tf, lambda a, b, c, d: (a + c, tf.maximum(b, d)), *["float32"] * 4)


def unpool(xla, tf, x, source):
    select, scatter = binary(tf, tf.greater_equal), binary(tf, tf.add)
    return xla.xla_select_and_scatter(x, [1, 2], [1, 2], [[0, 0], [0, 0]], source, 0.0, select, scatter)


def descending(xla, tf, x, y):
    comparator = region(tf, lambda a, b, c, d: a > b, "float32", "float32", "int32", "int32")
    return xla.xla_variadic_sort([x, y], 1, comparator, True)


def from_jax(tf, x):
    import jax
    from jax.experimental import jax2tf

    return jax2tf.convert(lambda y: jax.nn.softmax(y @ y.T), polymorphic_shapes=["b, n"], with_gradient=True)(x)


FILTERS = floats(3, 2, 6)

CASES = [
    tf_graph(from_jax, floats(3, 4), name="XlaCallModule"),
    compiled("XlaDot", lambda xla, tf, *x: xla.xla_dot(*x, dot_axes(), ""), floats(2, 3, 4), floats(5, 2, 4)),
    compiled(
        "XlaDotV2",
        lambda xla, tf, *x: xla.xla_dot_v2(*x, dot_axes(), "", "int32"),
        ints(2, 3, 4, low=-99, dtype="int8"),
        ints(5, 2, 4, low=-99, dtype="int8"),
    ),
    compiled("XlaEinsum", lambda xla, tf, *x: xla.xla_einsum(*x, "ab,cb->ca"), floats(2, 3), floats(4, 3)),
    compiled("XlaConv", lambda xla, tf, x: xla.xla_conv(*conv_arguments(tf, x)), floats(2, 5, 4)),
    compiled("XlaConvV2", lambda xla, tf, x: xla.xla_conv_v2(*conv_arguments(tf, x), "float32"), floats(2, 5, 4)),
    compiled("XlaGather", take, floats(5, 3), ints(2, 4, low=-1, high=7)),
    compiled("XlaScatter", put, floats(5, 3), np.int32([1, 7, 1, -1]), floats(4, 2)),
    compiled("XlaDynamicSlice", lambda xla, tf, *x: xla.xla_dynamic_slice(*x, [2, 2]), floats(4, 5), np.int32([3, 1])),
    compiled("XlaPad", lambda xla, tf, x: xla.xla_pad(x, 2.0, [1, -1], [0, 2], [0, 2]), floats(2, 3)),
    compiled("XlaReduce", lambda xla, tf, x: xla.xla_reduce(x, 0.0, [1], binary(tf, tf.add)), floats(2, 3)),
    *(
        compiled(
            name,
            lambda xla, tf, x, op=op: getattr(xla, op)([x, -x], [0.0, -np.inf], [1], sum_and_max(tf)),
            floats(2, 3),
        ).static()
        for name, op in {
            "XlaVariadicReduce": "xla_variadic_reduce",
            "XlaVariadicReduceV2": "xla_variadic_reduce_v2",
        }.items()
    ),
    compiled(
        "XlaReduceWindow",
        lambda xla, tf, x: xla.xla_reduce_window(
            x, -np.inf, [1, 3], [1, 2], [1, 1], [1, 1], [[0, 0], [1, 1]], binary(tf, tf.maximum)
        ),
        floats(2, 7),
    ),
    compiled("XlaSelectAndScatter", unpool, floats(2, 6), floats(2, 3)),
    compiled("XlaVariadicSort", descending, floats(2, 5), ints(2, 5)),
    compiled("XlaSort", lambda xla, tf, x: xla.xla_sort(x), ints(2, 5)),
    compiled("XlaKeyValueSort", lambda xla, tf, *x: xla.xla_key_value_sort(*x), np.int32([3, -1, 2]), floats(3)),
    compiled(
        "XlaRngBitGenerator", lambda xla, tf, x: xla.xla_rng_bit_generator(1, x, [5], "uint32"), np.uint64([1, 2, 3])
    ).static(),
    compiled("XlaReducePrecision", lambda xla, tf, x: xla.xla_reduce_precision(x, 5, 3), floats(5)),
    compiled("XlaSharding", lambda xla, tf, x: xla.xla_sharding(x), floats(5)),
    compiled("XlaOptimizationBarrier", lambda xla, tf, x: xla.xla_optimization_barrier([x, -x]), floats(5)),
]
