"""Running models in their own engines, and comparing results."""

from contextlib import contextmanager

import numpy as np

from graphlift.ir import dtypes


def _tensor(name):
    return name if ":" in name else f"{name}:0"


@contextmanager
def tensorflow_session(serialized):
    import tensorflow as tf

    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(serialized), name="")
        yield session


def run_tensorflow(serialized, feeds, outputs):
    with tensorflow_session(serialized) as session:
        return session.run([_tensor(name) for name in outputs], {_tensor(name): x for name, x in feeds.items()})


def tensorflow_gradients(serialized, feeds, weights, wrt):
    """Of the sum of the outputs times their `weights`. None where TensorFlow has no gradient, or no kernel for it."""
    import tensorflow as tf

    with tensorflow_session(serialized) as session:
        ys, xs = ([session.graph.get_tensor_by_name(_tensor(name)) for name in names] for names in (weights, wrt))
        try:
            found = tf.gradients(ys, xs, [tf.constant(w) for w in weights.values()])
            fetches = {name: tf.convert_to_tensor(g) for name, g in zip(wrt, found) if g is not None}
            return session.run(fetches, {_tensor(name): x for name, x in feeds.items()})
        # An AttributeError is what it raises for a TensorFlow 1 loop that was imported.
        except (LookupError, ValueError, TypeError, AttributeError, NotImplementedError, tf.errors.OpError):
            return None


def run_onnxruntime(model, feeds, outputs):
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    used = {value.name for value in session.get_inputs() + session.get_overridable_initializers()}
    return session.run(outputs, {name: _as_text(x) for name, x in feeds.items() if name in used})


def run_litert(serialized, feeds, outputs, delegate=True):
    """By the names in the signature. Its Python interface passes no empty array, so those go by their shapes."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = OpResolverType.AUTO if delegate else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    lite = Interpreter(model_content=serialized, num_threads=1, experimental_op_resolver_type=kernels)
    signature = lite._get_full_signature_list()["serving_default"]
    for name, x in feeds.items():
        lite.resize_tensor_input(signature["inputs"][name], np.shape(x), strict=True)
    lite.allocate_tensors()
    for name, x in feeds.items():
        if x.size:
            lite.set_tensor(signature["inputs"][name], np.asarray(x))
    lite.invoke()
    details = {tensor["index"]: tensor for tensor in lite.get_output_details()}
    results = [details[signature["outputs"][name]] for name in outputs]
    return [np.empty(t["shape"], t["dtype"]) if 0 in t["shape"] else lite.get_tensor(t["index"]) for t in results]


def _as_text(x):
    if not isinstance(x, np.ndarray) or x.dtype.kind not in "OSU":
        return x
    return np.array([item.decode() for item in dtypes.as_array(x).flat], object).reshape(x.shape)


def assert_same(got, want, rtol=None):
    """Equal dtypes and shapes, and values that are equal or, for floats, as close as the dtype allows."""
    if want is None or isinstance(want, dict):
        assert (got is None) if want is None else list(got) == list(want)
        for key in want or ():
            assert_same(np.float32(got[key]), np.float32(want[key]), rtol)
        return
    if isinstance(want, list | tuple):
        assert len(got) == len(want)
        for pair in zip(got, want):
            assert_same(*pair, rtol)
        return
    got, want = dtypes.as_array(got), dtypes.as_array(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if dtypes.kind(want.dtype) not in "fc":
        np.testing.assert_array_equal(got, want)
        return
    rtol = rtol or {1: 1e-6, 2: 1e-2, 4: 1e-4, 8: 1e-6}[dtypes.real_part(want.dtype).itemsize]
    got, want = (x.astype(np.complex128 if x.dtype.kind == "c" else np.float64) for x in (got, want))
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=rtol, atol=rtol * max(min(scale, 100) / 10, 1e-3))
