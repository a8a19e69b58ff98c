"""Branches, loops and calls: each graph as TensorFlow 1's frames, and as TensorFlow 2's functions."""

import numpy as np

from tests.catalogue.case import floats, ints, tf, tf_graph

YES, NO = np.array(True), np.array(False)


def with_frames(function):
    def build(tf, *inputs):
        tf.compat.v1.disable_control_flow_v2()
        try:
            return function(tf, *inputs)
        finally:
            tf.compat.v1.enable_control_flow_v2()

    return build


def both(function, *inputs):
    return [
        tf_graph(with_frames(function), *inputs, name=f"{function.__name__}-frames"),
        tf_graph(function, *inputs, name=f"{function.__name__}-functions"),
    ]


def branch(tf, p, x):
    return tf.cond(p, lambda: (x * x, tf.constant(1)), lambda: (-x, tf.constant(2)))


def branches_of_two_shapes(tf, p, x):
    return tf.cond(p, lambda: x[:1], lambda: tf.concat([x, x], 0))


def nested_branches(tf, p, q, x):
    def inner():
        return tf.cond(q, lambda: x * 2.0, lambda: tf.cond(p, lambda: x * 3.0, lambda: x * 4.0))

    return tf.cond(p, inner, lambda: x * 5.0)


def branch_not_taken(tf, p, x, index):
    return tf.cond(p, lambda: tf.gather(x, index), lambda: x[0])


def assertion_in_branch(tf, p, x):
    def checked():
        with tf.control_dependencies([tf.debugging.Assert(x[0] > 9, ["too small"])]):
            return tf.identity(x)

    return tf.cond(p, checked, lambda: -x)


def numbered_branch(tf, index, x):
    return tf.switch_case(index, [lambda: x + 1.0, lambda: x * x, lambda: -x])


def loop(tf, n, x):
    return tf.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, y * x + 1.0), [0, x])


def growing_loop(tf, n, x):
    shapes = [tf.TensorShape([]), tf.TensorShape([None])]
    return tf.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, tf.concat([y, x], 0)), [0, x[:1]], shapes)


def swapping_loop(tf, n, x, y):
    return tf.while_loop(lambda i, *_: i < n, lambda i, a, b: (i + 1, b, a), [0, x, y])


def nested_loops(tf, n, x):
    def inner(j, y):
        return j + 1, tf.cond(j % 2 > 0, lambda: y * x, lambda: y + x)

    def outer(i, y):
        return i + 1, tf.while_loop(lambda j, _: j <= i, inner, [0, y])[1]

    return tf.while_loop(lambda i, _: i < n, outer, [0, x])[1]


def loop_in_branch(tf, p, n, x):
    return tf.cond(p, lambda: loop(tf, n, x)[1], lambda: x)


def nested_arrays(tf, x):
    return tf.map_fn(lambda row: tf.scan(lambda total, item: total * 0.5 + item, row), x)


def calls_in_loop(tf, n, x):
    step = tf.function(lambda y: y * tf.constant(0.5) + 1.0, autograph=False)
    return tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, step(y)), [0, x])[1]


def variable_in_loop(tf, n, x):
    handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[None], shared_name="total")

    def step(i):
        def add():
            with tf.control_dependencies([tf.raw_ops.AssignAddVariableOp(resource=handle, value=x * x)]):
                return i + 1

        return tf.cond(i > 0, add, lambda: i + 1)

    with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handle, value=x)]):
        count = tf.while_loop(lambda i: i < n, lambda i: [step(i)], [tf.constant(0)])
    with tf.control_dependencies(tf.nest.flatten(count)):
        return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)


def variable_in_case(tf, index, x):
    handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[None], shared_name="chosen")
    with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handle, value=x)]):
        return tf.switch_case(index, [lambda: -x, lambda: tf.raw_ops.ReadVariableOp(resource=handle, dtype=x.dtype)])


def loop_over_a_ref(tf, n, x):
    start = tf.raw_ops.Assign(ref=tf.raw_ops.VariableV2(shape=[2], dtype=x.dtype), value=x)

    def step(i, ref):
        return i + 1, tf.raw_ops.AssignAdd(ref=tf.raw_ops.RefIdentity(input=ref), value=x)

    return tf.while_loop(lambda i, _: i < n, step, [0, start], parallel_iterations=1)[1]


def merge_index(tf, p, x):
    otherwise, then = tf.raw_ops.Switch(data=x, pred=p)
    return tf.raw_ops.Merge(inputs=[then * 2.0, otherwise])


def switch_n(tf, index, x):
    """What freezing makes of a Case."""
    sides = tf.compat.v1.get_default_graph().create_op(
        "_SwitchN", [x, index], name="sides", attrs={"num_outs": tf.compat.v1.AttrValue(i=3)}
    )
    return tf.raw_ops.Merge(inputs=[side * (i + 2.0) for i, side in enumerate(sides.outputs)])


def result_in_branch(tf, p, x):
    return tf.raw_ops.Switch(data=x, pred=p)[1] * 2.0


def calls(tf, x):
    inner = tf.function(lambda y: (y * y, y), autograph=False)
    outer = tf.function(lambda y: inner(inner(y)[0] + y), autograph=False)
    return outer(x), outer(-x)[0]


def stateful_call(tf, x):
    return tf.function(lambda y: tf.debugging.check_numerics(y, "y") + 1.0, autograph=False)(x)


def truth(tf, flag, x):
    then, otherwise = (tf.function(f).get_concrete_function(x) for f in (tf.negative, tf.square))
    for function in (then, otherwise):
        function.add_to_graph()
    chosen = tf.raw_ops.If(cond=flag, input=[x], Tout=[x.dtype], then_branch=then, else_branch=otherwise)
    return chosen[0]


def placeholder_in_function(tf, p, x):
    return tf.cond(p, lambda: tf.raw_ops.Placeholder(dtype=x.dtype), lambda: x)


CASES = [
    *both(branch, YES, floats(3)),
    *both(branch, NO, floats(0)),
    *both(branches_of_two_shapes, NO, floats(2)),
    *both(nested_branches, YES, NO, floats(2)),
    *both(branch_not_taken, NO, floats(2), np.int32(7)),
    *both(assertion_in_branch, NO, floats(2)),
    *(case.fails("too small") for case in both(assertion_in_branch, YES, floats(2))),
    *(case for index in (1, -1, 3) for case in both(numbered_branch, np.int32(index), floats(2))),
    *both(loop, np.int32(3), floats(2)),
    *both(loop, np.int32(0), floats(2)),
    *both(growing_loop, np.int32(2), floats(2)),
    *both(swapping_loop, np.int32(3), floats(2), floats(2)),
    *both(nested_loops, np.int32(3), floats(2)),
    *both(loop_in_branch, YES, np.int32(2), floats(2)),
    *both(nested_arrays, floats(2, 3)),
    *both(calls_in_loop, np.int32(2), floats(2)),
    *both(variable_in_loop, np.int32(3), floats(2)),
    *both(variable_in_case, np.int32(1), floats(2)),
    tf_graph(with_frames(loop_over_a_ref), np.int32(3), floats(2), name="loop_over_a_ref"),
    tf_graph(merge_index, YES, floats(2), name="merge_index"),
    tf_graph(merge_index, NO, floats(2), name="merge_index"),
    *(tf_graph(switch_n, np.int32(index), floats(2), name="SwitchN") for index in (1, -1)),
    tf("Merge", inputs=[floats(2)]),
    tf_graph(result_in_branch, YES, floats(2), name="result_in_branch"),
    tf_graph(result_in_branch, NO, floats(2), name="result_in_branch").fails("a branch that was not taken"),
    tf_graph(calls, floats(2), name="calls"),
    tf_graph(stateful_call, floats(2), name="stateful_call"),
    *(tf_graph(truth, flag, floats(2), name="truth") for flag in (np.int32(0), np.array([0]), np.array(b"no"))),
    tf("ToBool", input=ints(0, 2)),
    tf_graph(placeholder_in_function, YES, floats(2), name="placeholder_in_function").fails("must be fed"),
    tf_graph(
        lambda tf, x, y: tf.nondifferentiable_batch_function(1, 8, 10)(lambda x: x * y)(x),
        floats(2, 3),
        floats(3),
        name="BatchFunction",
    ),
]
