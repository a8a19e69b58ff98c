"""Whole models of text and tables, as scikit-learn's and Keras' own exporters write them."""

import numpy as np
import pytest

import graphlift
from graphlift.errors import UnsupportedError
from tests import oracles

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 5)).astype("f4")
Y = X[:, 0] - X[:, 1] * X[:, 2]
CLASSES = {2: np.where(Y > 0, "yes", "no"), 3: np.digitize(Y, [-0.5, 0.5]), None: Y}
SENTENCES = ["The cat sat on the mat.", "Dogs, cats and more dogs!", "", "a mat is not a café"]


def exported(model, example, **options):
    from skl2onnx import to_onnx

    return to_onnx(model, example, options=options or None).SerializeToString()


def assert_like_onnxruntime(model, feeds, targets, tmp_path):
    graph = graphlift.load(model)
    outputs = list(graph.outputs)
    expected = oracles.run_onnxruntime(model, feeds, outputs)
    oracles.assert_same(list(graph.run(feeds).values()), expected)
    for suffix in targets:
        names = graphlift.save(graph, path := tmp_path / f"out.{suffix}")
        engine = oracles.run_onnxruntime if suffix == "onnx" else oracles.run_tensorflow
        renamed = {names[name]: x for name, x in feeds.items()}
        oracles.assert_same(engine(path.read_bytes(), renamed, [names[name] for name in outputs]), expected)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
def test_pipeline_with_a_random_forest(classes, zipmap, tmp_path):
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x = np.where(np.arange(X.size).reshape(X.shape) % 13, X, np.nan)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), RandomForestClassifier(11, random_state=0))
    model = exported(pipeline.fit(x[:80], CLASSES[classes][:80]), x[:1], zipmap=zipmap)
    assert_like_onnxruntime(model, {"X": x[80:]}, ["onnx"] if zipmap else ["onnx", "pb"], tmp_path)


@pytest.mark.parametrize(
    ("path", "classes", "arguments"),
    [
        ("ensemble.GradientBoostingClassifier", 2, {"n_estimators": 5, "random_state": 0}),
        ("ensemble.GradientBoostingClassifier", 3, {"n_estimators": 5, "random_state": 0}),
        ("ensemble.ExtraTreesRegressor", None, {"n_estimators": 5, "random_state": 0}),
        ("linear_model.LogisticRegression", 2, {}),
        ("linear_model.Ridge", None, {}),
        ("svm.SVC", 2, {}),
        ("svm.SVC", 3, {"kernel": "poly"}),
        ("svm.SVR", None, {}),
    ],
)
def test_estimator(path, classes, arguments, tmp_path):
    module, name = path.split(".")
    estimator = getattr(pytest.importorskip(f"sklearn.{module}"), name)(**arguments).fit(X[:80], CLASSES[classes][:80])
    model = exported(estimator, X[:1], **({"zipmap": False} if classes else {}))
    assert_like_onnxruntime(model, {"X": X[80:]}, ["onnx", "pb"], tmp_path)


def test_tf_idf_vectorizer(tmp_path):
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = np.array(SENTENCES, object)
    model = exported(TfidfVectorizer(ngram_range=(1, 2)).fit(texts), texts[:, None].astype(str), locale="C")
    assert_like_onnxruntime(model, {"X": texts[::-1, None]}, [], tmp_path)


@pytest.mark.parametrize(
    ("layer", "arguments", "lacking_in_onnx"),
    [
        ("TextVectorization", {"output_sequence_length": 5}, None),
        ("TextVectorization", {"ngrams": 2, "output_mode": "tf_idf"}, None),
        ("TextVectorization", {"split": "character", "output_mode": "multi_hot"}, "code_points"),
        ("StringLookup", {"num_oov_indices": 3}, "hash_bucket"),
        ("Hashing", {"num_bins": 7, "salt": 5}, "hash_bucket"),
    ],
)
def test_keras_layer(layer, arguments, lacking_in_onnx, tmp_path):
    import tensorflow as tf

    module = tf.Module()
    module.layer = getattr(tf.keras.layers, layer)(**arguments)
    if layer != "Hashing":
        module.layer.adapt(SENTENCES[:2])
    module.serve = tf.function(
        lambda x: {"y": module.layer(x)}, input_signature=[tf.TensorSpec([None], tf.string, "x")]
    )
    tf.saved_model.save(module, tmp_path / "model", module.serve)
    x = np.array(SENTENCES, object)
    expected, graph = module.serve(x)["y"].numpy(), graphlift.load(tmp_path / "model")
    oracles.assert_same(graph.run({"x": x})["y"], expected)

    graphlift.save(graph, path := tmp_path / "out.pb")
    oracles.assert_same(oracles.run_tensorflow(path.read_bytes(), {"x": x}, ["y"]), [expected])
    if lacking_in_onnx:
        with pytest.raises(UnsupportedError, match=lacking_in_onnx):
            graphlift.save(graph, tmp_path / "out.onnx")
    else:
        graphlift.save(graph, path := tmp_path / "out.onnx")
        oracles.assert_same(oracles.run_onnxruntime(path.read_bytes(), {"x": x}, ["y"]), [expected])
