"""A MetaGraph beside its checkpoint."""

import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import graphlift
from graphlift.errors import GraphliftError, InputError, ModelError
from graphlift.formats.tensorflow.read.checkpoint import Checkpoint
from graphlift.formats.tensorflow.read.sorted_table import _unsnappy
from tests import oracles

X = np.float32([[1, 2, 3, 4]])
SHARD = "model-7.data-00000-of-00001"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, 4], "x")
        weights = tf.get_variable("weights", [4, 200], partitioner=tf.fixed_size_partitioner(3, 1), use_resource=False)
        bias = tf.get_variable("bias", [200], use_resource=True)
        y = tf.add(tf.matmul(x, weights), bias, "y")
        step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y * y))
        session.run(tf.global_variables_initializer())
        session.run(step, {x: X})
        # The checkpoint's keys are not the variables' names.
        tf.train.Saver({"old/w": weights, "old/b": bias}).save(session, str(folder / "model"), global_step=7)
        return folder, session.run(y, {x: X})


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "moved")


@pytest.mark.parametrize("name", ["model-7.meta", "model-7", "model-7.index", SHARD, "."])
def test_any_name_for_the_checkpoint_loads_it(name, folder, trained):
    oracles.assert_same(graphlift.load(folder / name, outputs="y").run({"x": X})["y"], trained[1])


def test_without_the_checkpoint_the_weights_are_missing(folder):
    (folder / "model-7.index").unlink()
    with pytest.raises(InputError, match="weights are missing"):
        graphlift.load(folder / "model-7.meta")


@pytest.mark.parametrize("name", ["model-7", "model-7.index"])
def test_without_the_meta_file_there_is_no_graph(name, folder):
    (folder / "model-7.meta").unlink()
    with pytest.raises(ModelError, match=r"no graph, and there is no model-7\.meta"):
        graphlift.load(folder / name)


def test_a_folder_of_several_checkpoints_lists_them(folder):
    shutil.copy(folder / "model-7.meta", folder / "model-8.meta")
    with pytest.raises(ModelError, match=r"model-7\.meta, model-8\.meta"):
        graphlift.load(folder)


def flip(data):
    return data[:20] + bytes([data[20] ^ 1]) + data[21:]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (SHARD, flip, "the tensor does not match its checksum"),
        (SHARD, lambda data: data[:-1], "cut short"),
        (SHARD, lambda data: b"", "empty"),
        ("model-7.index", flip, "a block does not match its checksum"),
        ("model-7.index", lambda data: data[:-1], "cut short"),
    ],
)
def test_a_damaged_file_is_named(name, change, cause, folder):
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(ModelError, match=f"{name}: .*{cause}"):
        graphlift.load(folder)


def test_no_changed_byte_of_the_index_changes_the_result(folder, trained):
    whole = (path := folder / "model-7.index").read_bytes()
    for position in range(0, len(whole), 5):
        path.unlink()
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0x10]) + whole[position + 1 :])
        try:
            result = graphlift.load(folder, outputs="y").run({"x": X})["y"]
        except GraphliftError:
            continue
        oracles.assert_same(result, trained[1])


def test_a_shard_outside_the_folder_is_not_read(folder):
    (folder / SHARD).rename(outside := folder.parent / "elsewhere")
    (folder / SHARD).symlink_to(outside)
    with pytest.raises(ModelError, match="outside the model's folder"):
        graphlift.load(folder)


def test_every_dtype_across_shards(tmp_path):
    names = ["bool", "int8", "uint16", "int64", "float16", "float64", "complex64", tf.bfloat16.as_numpy_dtype]
    arrays = [np.arange(6).reshape(2, 3).astype(name) for name in names]
    arrays += [np.array([b"", b"a" * 300, b"\0"], object), np.zeros((0, 2), "f4"), np.array(2.5)]
    prefixes = [str(tmp_path / f"part{i}") for i in range(len(arrays))]
    for i, (prefix, array) in enumerate(zip(prefixes, arrays)):
        tf.raw_ops.SaveV2(prefix=prefix, tensor_names=[f"t{i}"], shape_and_slices=[""], tensors=[array])
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=prefixes, destination_prefix=str(tmp_path / "all"))
    checkpoint = Checkpoint(tmp_path / "all.meta", "all")
    oracles.assert_same([checkpoint.read(b"t%d" % i) for i in range(len(arrays))], arrays)


def test_a_compressed_block():
    literal, overlapping_copy, far_copy = b"\x08abc", b"\x05\x02", b"\x0a\x08\x00"
    assert _unsnappy(b"\x0b" + literal + overlapping_copy + far_copy) == b"abc" + b"bcbcb" + b"abc"
    with pytest.raises(ModelError, match="before its start"):
        _unsnappy(b"\x05" + overlapping_copy)
