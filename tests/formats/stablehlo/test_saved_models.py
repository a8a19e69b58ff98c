"""XlaCallModule, as users meet it."""

import jax
import numpy as np
import pytest

import graphlift
from fixtures import make_jax
from graphlift.errors import ModelError
from tests import oracles
from tests.catalogue.case import floats, tf_graph
from tests.conftest import FIXTURES
from tests.formats.stablehlo.texts import serialized

TOKENS = np.int32([[1, 2, 3, 4, -1], [0, 9, 9, 12, 5]])


def test_a_saved_model_runs_as_jax_does():
    graph = graphlift.load(FIXTURES / "jax_model")
    expected = make_jax.classify(*map(jax.numpy.asarray, make_jax.weights()), TOKENS)
    oracles.assert_same(graph.run({"tokens": TOKENS})["probabilities"], np.asarray(expected))
    assert graph.outputs["probabilities"].shape == (None, 3)


def test_the_gradient_of_a_weight_is_that_of_jax():
    """The model was saved without one for TensorFlow."""
    graph = graphlift.load(FIXTURES / "jax_model")
    loss = graphlift.build(lambda tokens: graph(tokens)[0, 1], graph.inputs)
    table, recurrent, dense = map(jax.numpy.asarray, make_jax.weights())
    expected = jax.grad(lambda w: make_jax.classify(table, w, dense, TOKENS)[0, 1])(recurrent)
    (name,) = [name for name, array in loss.weights.items() if array.shape == (8, 8)]
    (found,) = graphlift.grad(loss, wrt=[name]).run({"tokens": TOKENS}).values()
    oracles.assert_same(found, np.asarray(expected))


def test_inspect_shows_what_the_module_holds(command):
    outcome = command("inspect fixtures/jax_model")
    assert outcome.code == 0
    assert "stablehlo.while ×1" in outcome.out


def ran(function, *inputs):
    model = tf_graph(function, *inputs).make()
    return list(graphlift.load(model.source, list(model.feeds), model.outputs).run(model.feeds).values())


def test_a_module_for_several_platforms_takes_the_branch_for_the_cpu():
    def build(tf, x):
        from jax.experimental import jax2tf

        def function(y):
            return jax.lax.platform_dependent(y, cpu=lambda y: y + 1, default=lambda y: y - 1)

        return jax2tf.convert(function, polymorphic_shapes=["n"], native_serialization_platforms=["cuda", "cpu"])(x)

    oracles.assert_same(ran(build, x := floats(3)), [x + 1])


def test_a_module_may_call_back_into_tensorflow_ops():
    def build(tf, x):
        from jax.experimental import jax2tf

        return jax2tf.convert(jax2tf.call_tf(tf.sin, call_tf_graph=True, ordered=True))(tf.ensure_shape(x, [3]))

    oracles.assert_same(ran(build, x := floats(3)), [np.sin(x)])


def with_module(module, **attrs):
    def build(tf, x):
        from tensorflow.compiler.tf2xla.ops import gen_xla_ops

        return gen_xla_ops.xla_call_module([x], version=4, module=module, Tout=["int32"], Sout=[()], **attrs)

    return build


def test_early_modules_take_their_open_sizes_as_inputs():
    main = "func.func @main(%n: tensor<i32>, %x: tensor<2x?xf32>) -> tensor<i32> { return %n : tensor<i32> }"
    assert ran(with_module(serialized(main, "0.9.0"), dim_args_spec=["0.1"]), floats(2, 5)) == [5]


def test_a_module_that_is_text_is_refused_with_advice():
    with pytest.raises(ModelError, match=r"XlaCallModule.*not MLIR bytecode.*export the model again"):
        ran(with_module("module @jit_f {}"), floats(2))
