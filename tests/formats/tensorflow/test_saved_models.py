"""SavedModels of TensorFlow 1, TensorFlow 2 and Keras."""

import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import graphlift
from graphlift.errors import InputError, ModelError
from tests import oracles

v1 = tf.compat.v1
X, WORDS = np.float32([1, 2]), np.array([b"pear", b"fig", b"apple"], object)


def vocabulary(folder):
    (path := folder / "words.txt").write_bytes(b"apple\t0.5\r\npear\t1.5\r\n")
    return str(path)


def scores_by_word(path):
    return tf.lookup.TextFileInitializer(path, tf.string, 0, tf.float32, 1)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    with tf.Graph().as_default(), v1.Session() as session:
        words, scale = v1.placeholder(tf.string, [None], "words"), v1.get_variable("scale", [], use_resource=False)
        scores = v1.lookup.StaticHashTable(scores_by_word(vocabulary(folder)), -1).lookup(words) * scale
        session.run(scale.assign(2))
        signature = v1.saved_model.predict_signature_def({"text": words}, {"scores": scores})
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder = v1.saved_model.Builder(str(folder / "model"))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"predict": signature},
            assets,
            main_op=v1.tables_initializer(),
            strip_default_attrs=True,
        )
        builder.add_meta_graph(
            ["train", "gpu"], {"scale": v1.saved_model.predict_signature_def({"text": words}, {"scale": scale})}
        )
        builder.save()
        builder.save(as_text=True)
    (folder / "words.txt").unlink()
    return folder / "model"


class Module(tf.Module):
    def __init__(self, path):
        self.scale, self.count = tf.Variable([2.0, 3.0], name="same"), tf.Variable([1.0, 1.0], name="same")
        self.scores = tf.lookup.StaticHashTable(scores_by_word(path), -1)
        self.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0)
        self.seen.insert([b"fig"], [10.0])

    @tf.function(input_signature=[tf.TensorSpec([2])], autograph=False)
    def step(self, x):
        before = self.count + 0

        def body(i):
            tf.cond(x[0] > 0, lambda: self.count.assign_add(x * self.scale), lambda: self.count.assign(x))
            return [i + 1]

        tf.while_loop(lambda i: i < 3, body, [0])
        return {"before": before, "x": self.count + 0}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def score(self, words):
        return {"scores": self.scores.lookup(words) + self.seen.lookup(words)}


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    module = Module(vocabulary(folder := tmp_path_factory.mktemp("second")))
    tf.saved_model.save(module, folder / "model", {"step": module.step, "score": module.score})
    (folder / "words.txt").unlink()
    return folder / "model"


@pytest.mark.parametrize("name", [".", "saved_model.pb", "saved_model.pbtxt"])
def test_tensorflow_1_with_variables_and_assets(name, first):
    assert graphlift.load(first / name).run({"text": WORDS})["scores"].tolist() == [3, -2, 1]


def test_a_tensor_has_its_key_and_its_own_name(first):
    assert graphlift.load(first).run({"words:0": WORDS[:1]}, ["mul", "scale"]) == {"mul": 3, "scale": 2}


def test_tags_choose_the_graph(first):
    assert list(graphlift.load(first, tags="gpu, train").outputs) == ["scale"]
    with pytest.raises(InputError, match="choose 'serve' or 'gpu,train'"):
        graphlift.load(first, tags="train")


def test_a_signature_must_be_chosen_among_several(second):
    with pytest.raises(InputError, match="choose a signature: 'score', 'step'"):
        graphlift.load(second)
    with pytest.raises(InputError, match="no signature 'stop'"):
        graphlift.load(second, signature="stop")


def test_tensorflow_2_tables_come_from_assets_and_from_the_checkpoint(second):
    assert graphlift.load(second, signature="score").run({"words": WORDS})["scores"].tolist() == [1.5, 9, 0.5]


def test_every_run_starts_from_the_saved_values(second):
    graph, expected = graphlift.load(second, signature="step"), tf.saved_model.load(second).signatures["step"](x=X)
    for _ in range(2):
        results = graph.run({"x": X})
        oracles.assert_same([results["before"], results["x"]], [expected["before"].numpy(), expected["x"].numpy()])


def test_saving_freezes(second, tmp_path):
    names = graphlift.save(graphlift.load(second, "x", "before", signature="step"), path := tmp_path / "frozen.pb")
    (result,) = oracles.run_tensorflow(path.read_bytes(), {names["x"]: X}, [names["before"]])
    assert result.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "words.txt': no such file"),
        (b"apple\t1\n\npear\t2\n", "line 2 of .* is empty"),
        (b"apple\t1\npear\n", "not every line"),
        (b"apple\t1\napple\t2\n", "two values for the key b'apple'"),
    ],
)
def test_a_damaged_vocabulary(content, cause, second, tmp_path):
    asset = shutil.copytree(second, tmp_path / "model") / "assets" / "words.txt"
    asset.unlink() if content is None else asset.write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        graphlift.load(tmp_path / "model", signature="score")


def test_a_signature_whose_input_is_not_in_the_graph(second, tmp_path):
    path = shutil.copytree(second, tmp_path / "model") / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(path.read_bytes())
    saved.meta_graphs[0].signature_def["score"].inputs["lost"].name = "nowhere:0"
    path.write_bytes(saved.SerializeToString())
    with pytest.raises(ModelError, match="'nowhere:0' as an input, but the graph has no such tensor"):
        graphlift.load(tmp_path / "model", signature="score")


def test_an_asset_outside_the_folder_is_not_read(second, tmp_path):
    path = shutil.copytree(second, tmp_path / "model") / "saved_model.pb"
    vocabulary(tmp_path)
    saved = saved_model_pb2.SavedModel.FromString(path.read_bytes())
    saved.meta_graphs[0].asset_file_def[0].filename = "../../words.txt"
    path.write_bytes(saved.SerializeToString())
    with pytest.raises(ModelError, match="outside the model's folder"):
        graphlift.load(path, signature="score")


def test_without_its_variables_nothing_takes_a_default(second, tmp_path):
    shutil.rmtree(shutil.copytree(second, tmp_path / "model") / "variables")
    with pytest.raises(InputError, match="weights are missing"):
        graphlift.load(tmp_path / "model", signature="step")
    with pytest.raises(ModelError, match="checkpoint is missing"):
        graphlift.load(tmp_path / "model", signature="score")


def test_without_a_signature_there_is_nothing_to_run(tmp_path):
    tf.saved_model.save(tf.train.Checkpoint(v=tf.Variable(1.0)), tmp_path)
    with pytest.raises(ModelError, match="no signature"):
        graphlift.load(tmp_path)


@pytest.mark.parametrize("name", ["exported", "model.keras", "model.h5"])
def test_keras(name, tmp_path):
    model = keras.Sequential([keras.Input([2], name="x"), keras.layers.Dense(3, "relu"), keras.layers.Dropout(0.5)])
    model.save(tmp_path / name) if "." in name else model.export(tmp_path / name, verbose=False)
    graph = graphlift.load(tmp_path / name)
    oracles.assert_same(list(graph.run({"x": X[None]}).values()), [model(X[None]).numpy()])
    with pytest.raises(InputError, match=f"{name}.*no feed"):
        graph.run({})


def test_a_dense_table_is_restored_without_its_empty_places(tmp_path):
    module = tf.Module()
    module.table = tf.lookup.experimental.DenseHashTable(tf.string, tf.float32, [0.0, 0.0], "empty", "deleted", 8)
    module.table.insert(tf.constant(["fig", "pear"]), tf.constant([[1.0, 2.0], [3.0, 4.0]]))
    module.table.remove(tf.constant(["pear"]))
    find = tf.function(lambda words: (module.table.lookup(words), module.table.size()), autograph=False)
    tf.saved_model.save(module, tmp_path, find.get_concrete_function(tf.TensorSpec([None], tf.string)))
    found, size = graphlift.load(tmp_path).run({"words": ["pear", "fig"]}).values()
    assert (found.tolist(), size) == ([[0, 0], [1, 2]], 1)


def test_a_model_that_prints_can_be_validated(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec([2])], autograph=False)
    def double(x):
        tf.print("x is", x)
        return x * 2

    tf.saved_model.save(tf.Module(), tmp_path, double)
    assert graphlift.validate(tmp_path).ok
