"""Variables and lookup tables. Each graph gives them their first value itself, so that it needs no checkpoint."""

import numpy as np

from tests.catalogue.case import const, floats, ints, tf_graph

SCATTERS = ("Update", "Add", "Sub", "Mul", "Div", "Max", "Min")
WORDS, ASKED = np.array([b"a", b"b", b""], object), np.array([[b"b", b"?"], [b"", b"a"]], object)


def on_ref(op, start, *inputs, variable="VariableV2", **attrs):
    def build(tf, first, *inputs):
        ref = getattr(tf.raw_ops, variable)(shape=start.shape, dtype=start.dtype)
        return raw(tf, op, tf.raw_ops.Assign(ref=ref, value=first, validate_shape=False), *inputs, **attrs)

    return tf_graph(build, start, *inputs, name=op)


def on_resource(op, start, *inputs, **attrs):
    """The op's results or, without any, what it leaves in the variable."""

    def build(tf, start, *inputs):
        handle = tf.raw_ops.VarHandleOp(shape=start.shape, dtype=start.dtype, shared_name="v")
        with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handle, value=start)]):
            result = raw(tf, op, handle, *inputs, **attrs)
        if not isinstance(result, tf.Operation):
            return result
        with tf.control_dependencies([result]):
            return tf.raw_ops.ReadVariableOp(resource=handle, dtype=start.dtype)

    return tf_graph(build, start, *inputs, name=op)


def raw(tf, op, *inputs, **attrs):
    function = getattr(tf.raw_ops, op)
    return function.__wrapped__(*inputs, **attrs)


def reads_between_assignments(tf, x):
    handle, reads, last = tf.raw_ops.VarHandleOp(shape=[2], dtype=x.dtype, shared_name="v"), [], []
    for op in ("AssignVariableOp", "AssignAddVariableOp", "AssignAddVariableOp"):
        with tf.control_dependencies(last), tf.control_dependencies([raw(tf, op, handle, x)]):
            reads += (last := [tf.raw_ops.ReadVariableOp(resource=handle, dtype=x.dtype) * 1.0])
    return reads[::-1]


def identity_of_a_ref(tf, x):
    """It shares the variable's memory, so it sees the assignment that follows it."""
    ref = tf.raw_ops.Assign(ref=tf.raw_ops.VariableV2(shape=[2], dtype=x.dtype), value=x)
    with tf.control_dependencies([before := tf.raw_ops.Identity(input=ref)]):
        update = tf.raw_ops.AssignAdd(ref=ref, value=x * x)
    with tf.control_dependencies([update]):
        return -before


def temporary(tf, x):
    ref = tf.raw_ops.TemporaryVariable(shape=[2], dtype=x.dtype, var_name="sum")
    ref = tf.raw_ops.AssignAdd(ref=tf.raw_ops.Assign(ref=ref, value=x), value=x * x)
    return tf.raw_ops.DestroyTemporaryVariable(ref=ref, var_name="sum")


def table(op, steps, asked, default, **attrs):
    """`steps` are ops on the table, each with its inputs. The results are what it then finds, and its size."""

    def build(tf, inputs, asked, default):
        suffix = "V2" if op.endswith("V2") or op.startswith("Anonymous") else ""
        handle, last = getattr(tf.raw_ops, op)(key_dtype=asked.dtype, value_dtype=default.dtype, **attrs), []
        for (step, *_), given in zip(steps, inputs):
            with tf.control_dependencies(last):
                last = [raw(tf, step + suffix, handle, *given)]
        with tf.control_dependencies(last):
            found = raw(tf, f"LookupTableFind{suffix}", handle, asked, default)
            return found, raw(tf, f"LookupTableSize{suffix}", handle)

    return tf_graph(build, [list(step[1:]) for step in steps], asked, default, name=op)


def from_file(op, version):
    def build(tf):
        handle = getattr(tf.raw_ops, f"HashTable{version}")(key_dtype=tf.string, value_dtype=tf.int64)
        return raw(tf, op + version, handle, "words.txt", -2, -1)

    return tf_graph(build, name=op + version)


ROWS, CELLS = np.array([2, 0], "int32"), np.array([[2, 1], [0, 0]], "int32")
SLICE = const([0, 1], "int32"), const([0, 2], "int32"), const([2, 1], "int32")
FILL = ("InitializeTable", const(WORDS), const([5, 6, 7]))
KEYS = np.array([3, 1, 3])


def dense_table(op, asked):
    def build(tf, asked):
        markers = {"empty_key": np.int64(-1), "deleted_key": np.int64(-2)}
        handle = getattr(tf.raw_ops, op)(**markers, value_dtype=tf.float32, initial_num_buckets=8)
        with tf.control_dependencies([raw(tf, "LookupTableInsertV2", handle, np.array([3, 5]), [1.0, 2.0])]):
            return raw(tf, "LookupTableFindV2", handle, asked, -1.0), raw(tf, "LookupTableSizeV2", handle)

    return tf_graph(build, np.array(asked), name=op)


def generator(tf, state):
    handle = tf.raw_ops.VarHandleOp(dtype=tf.int64, shape=[3], shared_name="generator")
    with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handle, value=state)]):
        before = tf.raw_ops.RngReadAndSkip(resource=handle, alg=1, delta=tf.constant(3, tf.uint64))
    with tf.control_dependencies([before]):
        return before, tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.int64)


CASES = [
    dense_table("MutableDenseHashTableV2", [5, 4, 3]),
    dense_table("AnonymousMutableDenseHashTable", [3]),
    dense_table("MutableDenseHashTableV2", [-2]).fails("marks an empty"),
    tf_graph(generator, np.array([-5, 1, 9]), name="RngReadAndSkip"),
    on_ref("Assign", floats(2), floats(2)),
    on_ref("Assign", floats(2), floats(3, 1), validate_shape=False),
    on_ref("AssignAdd", ints(2), ints(2), variable="Variable"),
    on_ref("AssignSub", floats(2), floats(2), use_locking=True),
    on_ref("Assign", floats(2), floats(1)).fails("differ"),
    on_ref("AssignAdd", floats(2), floats(1)).fails("differ"),
    on_ref("IsVariableInitialized", floats(2)),
    *(on_resource(f"Assign{kind}VariableOp", floats(2), floats(2)) for kind in ("", "Add", "Sub")),
    on_resource("AssignAddVariableOp", floats(2), floats(1)).fails("differ"),
    *(on_resource(op, floats(2, 3)) for op in ("VarIsInitializedOp", "VariableShape", "DisableCopyOnRead")),
    tf_graph(reads_between_assignments, floats(2), name="reads_between_assignments"),
    tf_graph(identity_of_a_ref, floats(2), name="identity_of_a_ref"),
    tf_graph(temporary, floats(2), name="TemporaryVariable"),
    tf_graph(lambda tf: tf.raw_ops.VariableV2(shape=[2], dtype=tf.int32), name="unset").fails("weights are missing"),
    *(on_ref(f"Scatter{kind}", floats(3, 2), ROWS, floats(2, 2, low=0.5)) for kind in SCATTERS),
    *(on_resource(f"ResourceScatter{kind}", floats(3, 2), ROWS, floats(2, 2, low=0.5)) for kind in SCATTERS),
    on_ref("ScatterAdd", ints(3), np.array([[1, 1], [0, 1]]), np.int32(2)),
    on_ref("ScatterDiv", np.int32([-7, 7, 9]), np.array([0, 1, 1]), np.int32([2, -2, 2])),
    on_ref("ScatterUpdate", floats(3, 2), np.int32(1), floats(2)),
    on_ref("ScatterUpdate", floats(3, 2), ints(0), floats(0, 2)),
    on_ref("ScatterUpdate", floats(3), np.array([-1]), floats(1)).fails("-1"),
    *(
        on(f"{prefix}ScatterNd{kind}", floats(3, 2), const(CELLS), floats(2))
        for on, prefix in ((on_ref, ""), (on_resource, "Resource"))
        for kind in ("Update", "Add", "Sub", "Max", "Min")
    ),
    on_ref("StridedSliceAssign", floats(3, 2), *SLICE, floats(2), end_mask=1, shrink_axis_mask=2),
    on_resource("ResourceStridedSliceAssign", floats(3, 2), *SLICE, floats(2, 1), end_mask=1),
    on_resource("ResourceGather", floats(3, 2), CELLS, dtype="float32"),
    on_resource("ResourceGather", floats(2, 3, 2), CELLS, dtype="float32", batch_dims=1),
    on_resource("ResourceGatherNd", floats(3, 2), CELLS, dtype="float32"),
    *(table(op, [FILL], ASKED, const(-1)) for op in ("HashTable", "HashTableV2", "AnonymousHashTable")),
    table("HashTableV2", [("LookupTableImport", const([4, 2, 4]), const([b"x", b"y", b"x"]))], KEYS - 1, const(b"")),
    table("HashTableV2", [("LookupTableImport", const([4, 4]), const([1, 2]))], KEYS, const(0)).fails("two values"),
    table("HashTableV2", [], KEYS, const(0)).fails("nothing fills the table"),
    table("MutableHashTableV2", [], KEYS, const(0.5)),
    table("MutableHashTableV2", [("LookupTableInsert", KEYS, floats(3))], KEYS, floats()),
    *(
        table(
            op,
            [("LookupTableImport", const([1, 2]), floats(2)), ("LookupTableInsert", const(KEYS), floats(3))],
            KEYS - 1,
            floats(),
        )
        for op in ("MutableHashTable", "MutableHashTableV2", "AnonymousMutableHashTable")
    ),
    table(
        "MutableHashTableV2",
        [("LookupTableInsert", const(KEYS), floats(3)), ("LookupTableRemove", const([3]))],
        KEYS,
        floats(),
    ),
    *(
        table(op, [("LookupTableInsert", const(KEYS), floats(3, 2))], KEYS - 2, floats(2), value_shape=[2])
        for op in ("MutableHashTableOfTensors", "MutableHashTableOfTensorsV2", "AnonymousMutableHashTableOfTensors")
    ),
    *(from_file("InitializeTableFromTextFile", version).fails("'words.txt' cannot be found") for version in ("", "V2")),
]
