import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.tensorflow.write import kernels
from scripts import generate_tensorflow_kernels
from tests import oracles


def run_written(graph, path, feeds):
    names = graphlift.save(graph, path)
    given = {names[name]: x for name, x in feeds.items()}
    return names, oracles.run_tensorflow(path.read_bytes(), given, [names[name] for name in graph.outputs])


def test_names_are_kept_where_tensorflow_can_spell_them(tmp_path):
    def outputs(x):
        return {"a b": x + 1, "a_b": x + 2, "top:1": x + 3, "top:0": x + 4, "x:1": x + 5, "again": x}

    names, results = run_written(graphlift.build(outputs, {"x:0": ("int32", [])}), tmp_path / "m.pb", {"x:0": 0})
    assert results == [1, 2, 3, 4, 5, 0]
    assert [old for old, new in names.items() if old != new] == ["a b", "x:1"]


def test_a_loop_may_change_its_shapes_and_have_a_condition_that_is_not_a_scalar(tmp_path):
    def grow(x):
        (grown,) = ops.while_loop(lambda y: ops.shape(y) < 5, lambda y: [ops.concat(y, y)], [x])
        return ops.shape(grown), ops.cond(x > 0, lambda: x, lambda: -x)[0]

    _, results = run_written(graphlift.build(grow, x=("float32", [1])), tmp_path / "m.pb", {"x": np.float32([-2])})
    assert [result.tolist() for result in results] == [[8], [2]]


def test_assertions_fire_inside_branches_too(tmp_path):
    import tensorflow as tf

    def checked(x):
        ops.cond(x > 0, lambda: ops.assertion(x < 10, message="too large"), lambda: ())
        return -x

    graph = graphlift.build(checked, x=("int32", []))
    assert run_written(graph, tmp_path / "m.pb", {"x": 3})[1] == [-3]
    with pytest.raises(tf.errors.InvalidArgumentError, match="too large"):
        run_written(graph, tmp_path / "m.pb", {"x": 30})


def test_a_saved_model_serves_in_tensorflow_and_keeps_its_order(tmp_path):
    import tensorflow as tf

    graph = graphlift.build(lambda z, a: {"sum": z + a, "gap": z - a}, z=("float32", [None]), a=("float32", []))
    graphlift.save(graph, tmp_path / "model")
    results = tf.saved_model.load(str(tmp_path / "model")).signatures["serving_default"](z=[3.0], a=1.0)
    assert {name: x.numpy().tolist() for name, x in results.items()} == {"sum": [4], "gap": [2]}
    again = graphlift.load(tmp_path / "model")
    assert [*again.inputs, *again.outputs] == ["z", "a", "sum", "gap"]


def test_what_has_no_kernel_is_refused(tmp_path):
    graph = graphlift.build(lambda x: ops.bitcast(x, dtype="float8_e8m0fnu"), x=("uint8", [2]))
    with pytest.raises(UnsupportedError, match="float8_e8m0fnu"):
        graphlift.save(graph, tmp_path / "m.pb")
    assert not list(tmp_path.iterdir())


def test_every_listed_kernel_is_in_the_installed_tensorflow():
    assert set(kernels.DATA.read_text("utf-8").splitlines()) <= set(generate_tensorflow_kernels.generate().splitlines())


def test_a_negated_comparison_with_nan_survives_the_optimiser(tmp_path):
    import tensorflow.compat.v1 as tf

    graph = graphlift.build(lambda x: ops.where(~(x < 1), 2, x), {"x": ("float32", [None])})
    names = graphlift.save(graph, path := tmp_path / "model.pb")
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(tf.GraphDef.FromString(path.read_bytes()), name="")
        assert session.run(f"{names['output']}:0", {"x:0": [0, np.nan]}).tolist() == [0, 2]


def test_dropout_by_a_rate_without_a_shape_is_written(tmp_path):
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default() as graph:
        kept = tf.nn.dropout(
            tf.placeholder(tf.float32, [None, 2], "x"), keep_prob=tf.placeholder(tf.float32, None, "keep")
        )
        tf.matmul(kept, [[1.0], [2.0]], name="y")
        tf.image.resize_bilinear(kept[None, ..., None], [1, 1], name="z")
    graphlift.save(graphlift.load(graph.as_graph_def()), path := tmp_path / "model.pb")
    y, z = oracles.run_tensorflow(path.read_bytes(), {"x": [[3, 4]], "keep": 1}, ["y", "z"])
    assert (y.tolist(), z.tolist()) == ([[11]], [[[[3]]]])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ops.strided_slice(x, [-(2**63), -1], [2**63 - 1, -(2**63)], [1, 2], [1, -1]),
        lambda x: ops.non_max_suppression(x, ops.transpose(x, perm=(0, 2, 1)), 2**63 - 1, 0.3),
        lambda x: x * (ops.erf(x / 2**0.5) + 1) * 0.5,
        lambda x: ops.gru(ops.concat(x, x, x), np.full((1, 6, 4), 0.1, "f4"), np.full((1, 6, 2), 0.2, "f4"))[0],
    ],
    ids=["slice", "suppression", "gelu", "recurrent"],
)
def test_tensorflow_lite_takes_what_pytorch_exports(function, tmp_path):
    import tensorflow as tf

    graph = graphlift.build(function, x=("float32", [None, 9, 4]))
    graphlift.save(graph, tmp_path / "saved")
    lite = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved")).convert()
    feeds = {"x": np.random.default_rng(0).normal(size=(2, 9, 4)).astype("f4")}
    oracles.assert_same(oracles.run_litert(lite, feeds, graph.outputs), list(graph.run(feeds).values()))


def test_tensorflow_lite_takes_a_network_that_computes_its_padding(tmp_path):
    import tensorflow as tf

    def network(x):
        pooled = ops.max_pool(x, size=(2, 2), strides=(2, 2), ceil_mode=True)
        missing = ops.shape(x)[2:] - ops.shape(pooled)[2:]
        widths = ops.concat(np.zeros((2, 2), "i8"), ops.stack(missing // 2, ops.divide(missing, 2), axis=1))
        return ops.gelu(ops.conv(ops.pad(pooled, widths), np.full((2, 3, 3, 3), 0.1, "f4")))

    graph = graphlift.build(network, {"x": ("float32", [None, 3, None, None])})
    graphlift.save(graph, tmp_path / "saved")
    lite = tf.lite.Interpreter(
        model_content=tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved")).convert()
    )
    x = np.random.default_rng(0).normal(size=(2, 3, 7, 10)).astype("f4")
    oracles.assert_same(list(lite.get_signature_runner()(x=x).values()), list(graph.run({"x": x}).values()))
