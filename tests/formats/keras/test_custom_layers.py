"""Layers that are not Keras's own: refused, given a row, or registered with Keras."""

import keras
import numpy as np
import pytest

import graphlift
from graphlift import ops
from graphlift.errors import ModelError, UnsupportedError
from graphlift.mapping import keras as table
from tests import oracles
from tests.formats.keras.models import VERSIONS, predict, randomize, save
from tests.safety.specimens import FIXTURES, X

SUFFIXES = [".keras", ".h5"]


def test_a_custom_layer_is_refused_with_the_row_to_write(own_rows):
    with pytest.raises(
        UnsupportedError, match=r"(?s)Gain \(1 layer, such as 'gain'\).*@keras.op\('Gain'\).*\*, limit, layer"
    ):
        graphlift.load(FIXTURES / "custom_layer.keras")
    table.op("Gain")(lambda x, *, limit, layer: ops.minimum(x * layer.weights[0], limit))
    oracles.assert_same(graphlift.load(FIXTURES / "custom_layer.keras")(X), np.minimum(X * np.float32([1, 2, 3]), 4))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("version", VERSIONS)
def test_a_lambda_never_runs(version, suffix, own_rows, tmp_path, monkeypatch):
    keras = VERSIONS[version]
    layers = [keras.Input([3]), keras.layers.Lambda(lambda x, by: x + by, arguments={"by": 2}, name="shift")]
    path = save(keras.Sequential([*layers, keras.layers.ReLU(name="relu")]), tmp_path / f"model{suffix}")
    with pytest.raises(UnsupportedError, match=r"(?s)'shift'\): it holds Python code.*'shift', domain='Lambda'"):
        graphlift.load(path)
    oracles.assert_same(graphlift.load(path, inputs="shift")(X), X.clip(0))
    table.op("shift", domain="Lambda")(lambda x, *, by: x + by)
    oracles.assert_same(graphlift.load(path)(X), X + 2)
    monkeypatch.setattr(keras.models, "load_model", lambda *_, **__: pytest.fail("Keras was given the file"))
    report = graphlift.convert(path, tmp_path / "model.onnx")
    assert "holds Python code" in str(report)


def test_a_custom_class_that_is_named_like_a_built_in_one(tmp_path):
    class Softmax(keras.layers.Layer):
        def call(self, x):
            return x

    with pytest.raises(UnsupportedError, match="Softmax"):
        graphlift.load(save(keras.Sequential([keras.Input([3]), Softmax()]), tmp_path / "model.keras"))


def test_an_h5_file_does_not_say_whose_class_it_is(own_rows, tmp_path):
    class Attention(keras.layers.Layer):
        def build(self, shape):
            self.gain = self.add_weight(shape[-1:])

        def call(self, x):
            return x * self.gain

    path = save(model := keras.Sequential([keras.Input([3]), Attention()]), tmp_path / "model.h5")
    with pytest.raises(ModelError, match="a custom one of that name"):
        graphlift.load(path)
    with keras.utils.custom_object_scope({"Attention": Attention}):
        oracles.assert_same(graphlift.load(path)(X), model(X).numpy())
    table.op("Attention")(lambda x, *, layer: x * layer.weights[0])
    oracles.assert_same(graphlift.load(path)(X), model(X).numpy())


def test_a_custom_activation(own_rows, tmp_path):
    def cube(x):
        return x * x * x

    model = randomize(keras.Sequential([keras.Input([3]), keras.layers.Dense(2, cube)]))
    with pytest.raises(UnsupportedError, match=r"@keras.op\('cube'\)"):
        graphlift.load(path := save(model, tmp_path / "model.keras"))
    table.op("cube")(cube)
    oracles.assert_same(graphlift.load(path)(X), predict(model, {"x": X})[0])


@pytest.mark.parametrize(("version", "suffix"), [(2, ".h5"), (3, ".keras")])
def test_a_registered_layer_is_traced_by_keras_outside_training(version, suffix, tmp_path):
    keras = VERSIONS[version]

    class Block(keras.layers.Layer):
        def __init__(self, **named):
            super().__init__(**named)
            self.dense, self.dropout = keras.layers.Dense(2), keras.layers.Dropout(0.5)
            self.supports_masking = True

        def build(self, shape):
            self.dense.build(shape)

        def call(self, x, training=True):
            return self.dropout(self.dense(x), training=training)

    layers = [keras.layers.Embedding(4, 3, mask_zero=True), Block(), keras.layers.GlobalAveragePooling1D()]
    inner = keras.Sequential([keras.layers.BatchNormalization(), Block()])
    model = randomize(keras.Sequential([keras.Input([None], dtype="int32", name="x"), *layers, inner]))
    path, feeds = save(model, tmp_path / f"model{suffix}"), {"x": np.int32([[1, 2, 0], [3, 0, 0]])}
    with keras.utils.custom_object_scope({"Block": Block}):
        oracles.assert_same(graphlift.load(path)(feeds["x"]), predict(model, feeds)[0])


def test_a_registered_model_class(tmp_path):
    class Net(keras.Model):
        def __init__(self, **named):
            super().__init__(**named)
            self.dense = keras.layers.Dense(2)

        def call(self, x):
            return self.dense(x) * 2

    (model := Net())(X)
    with pytest.raises(UnsupportedError, match="Net"):
        graphlift.load(path := save(model, tmp_path / "model.keras"))
    with keras.utils.custom_object_scope({"Net": Net}):
        oracles.assert_same(graphlift.load(path).run({"args_0": X})["output_0"], model(X).numpy())
        assert graphlift.validate(path).ok


def test_what_the_table_lacks_of_keras_3_is_traced_too(tmp_path):
    x = keras.Input([3])
    model = randomize(keras.Model(x, keras.ops.median(keras.layers.Dense(3)(x), 1)))
    model.quantize("int8")
    oracles.assert_same(graphlift.load(save(model, tmp_path / "model.keras"))(X), predict(model, {"x": X})[0])
