"""Finding the inputs and outputs of a graph that does not name them."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import graphlift
from graphlift.api.summary import summarize
from graphlift.formats.opening import open_source
from tests.formats.tensorflow.graphs import binary, constant, node, placeholder


def way_in(model):
    found = open_source(model).select(None, None)
    return list(found.inputs), list(found.outputs)


def classifier(features, labels, use_resource):
    weights = tf.get_variable("weights", [4, 3], use_resource=use_resource)
    kept = tf.nn.dropout(features, rate=1 - tf.placeholder(tf.float32, [], "keep_prob"))
    logits = tf.matmul(kept, weights)
    tf.nn.softmax(logits, name="scores")
    loss = tf.reduce_mean(tf.square(logits - labels)) + tf.nn.l2_loss(weights)
    tf.summary.scalar("loss", loss)
    tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), tf.argmax(labels, 1)), tf.float32), name="accuracy")
    rate = tf.placeholder(tf.float32, [], "learning_rate")
    tf.train.AdamOptimizer(rate).minimize(loss, tf.train.create_global_step())
    tf.summary.merge_all(), tf.global_variables_initializer(), tf.report_uninitialized_variables(), tf.train.Saver()


@pytest.mark.parametrize("use_resource", [False, True])
def test_training_and_saver_nodes_are_left_out(use_resource):
    with tf.Graph().as_default() as graph:
        features, labels = tf.placeholder(tf.float32, [None, 4], "x"), tf.placeholder(tf.float32, [None, 3], "labels")
        classifier(features, labels, use_resource)
    assert way_in(graph.as_graph_def()) == (["x", "keep_prob"], ["scores"])
    summary = summarize(open_source(graph.as_graph_def()), None, None, {}, with_tensors=False)
    assert (list(summary["outputs"]), summary["unsupported"]) == (["scores"], {})
    assert "weights are missing" in summary["problem"]


def from_queue():
    features, labels = tf.train.batch([tf.random_normal([4]), tf.random_normal([3])], 32, name="batch")
    return features, labels


def from_dataset():
    dataset = tf.data.Dataset.from_tensors((tf.ones([4]), tf.ones([3]))).batch(32, drop_remainder=True)
    return tf.data.make_initializable_iterator(dataset).get_next("batch")


@pytest.mark.parametrize("pipeline", [from_queue, from_dataset])
def test_a_pipeline_is_cut_at_what_it_delivers(pipeline):
    with tf.Graph().as_default() as graph:
        classifier(*pipeline(), use_resource=False)
    assert way_in(graph.as_graph_def()) == (["keep_prob", "batch"], ["scores"])
    feeds = {"batch": np.ones((32, 4)), "keep_prob": 1.0, "weights": np.zeros((4, 3))}
    scores = graphlift.load(graph.as_graph_def(), list(feeds)).run(feeds)["scores"]
    np.testing.assert_allclose(scores, np.full((32, 3), 1 / 3), rtol=1e-6)


def test_what_is_only_waited_for_asserted_or_assigned_is_no_output():
    nodes = [placeholder("x"), constant("w", "float_val: 1"), node("read", "Identity", "w")]
    nodes += [node("wait", "NoOp", "^read"), node("step", "Abs", "x"), node("update", "AssignSub", "w", "step")]
    nodes += [node("odd", "IsNan", "x"), node("check", "Assert", "odd", "x")]
    assert way_in(binary(*nodes, node("y", "Neg", "x", "^wait"))) == (["x"], ["y"])


def test_loops_and_branches_add_no_outputs():
    tf.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            x = tf.placeholder(tf.float32, [], "x")
            _, doubled = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * 2), [0, x])
            tf.identity(tf.cond(x > 0, lambda: doubled, lambda: -x), "y")
    finally:
        tf.enable_control_flow_v2()
    assert way_in(graph.as_graph_def()) == (["x"], ["y"])


def with_metrics(x, logits, scores):
    labels = tf.placeholder(tf.int64, [None], "labels")
    tf.metrics.accuracy(labels, tf.argmax(logits, 1))
    return tf.losses.sparse_softmax_cross_entropy(labels, logits)


def spelled_out(x, logits, scores):
    labels = tf.placeholder(tf.float32, [None, 4], "labels")
    tf.reduce_mean(tf.cast(tf.equal(tf.argmax(scores, 1), tf.argmax(labels, 1)), tf.float32))
    return -tf.reduce_sum(labels * tf.log(tf.clip_by_value(scores, 1e-9, 1)))


@pytest.mark.parametrize(
    "loss",
    [
        spelled_out,
        lambda x, logits, scores: tf.nn.softmax_cross_entropy_with_logits_v2(tf.placeholder(tf.float32), scores),
        with_metrics,
        lambda x, logits, scores: tf.reduce_mean(tf.square(scores - x)),
        lambda x, logits, scores: tf.losses.sparse_softmax_cross_entropy([0, 1], logits) + tf.nn.l2_loss(logits),
    ],
    ids=["spelled out", "reshaped for the loss", "metrics", "autoencoder", "constant labels"],
)
def test_the_prediction_is_told_from_the_loss(loss):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 4], "x")
        logits = tf.matmul(x, tf.get_variable("weights", [4, 4], use_resource=False))
        tf.train.GradientDescentOptimizer(0.1).minimize(loss(x, logits, tf.nn.softmax(logits, name="scores")))
    assert way_in(graph.as_graph_def()) == (["x"], ["scores"])


def test_a_flag_without_a_shape_is_a_scalar():
    with tf.Graph().as_default() as graph:
        tf.raw_ops.Switch(data=1.0, pred=tf.identity(tf.placeholder(tf.bool, None, "training")), name="switch")
    assert graphlift.load(graph.as_graph_def(), outputs=["switch:1"]).inputs["training"].shape == ()
