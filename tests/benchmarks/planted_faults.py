"""Plant seeded faults, one at a time, in converted models, and see what `validate` makes of each.

usage: python tests/benchmarks/planted_faults.py [COUNT]

Three Keras models are frozen and converted to ONNX. Whether a fault changes an output is decided apart from `validate`,
by running the sound and the faulty file in ONNX Runtime.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

import graphlift

ACTIVATIONS = {"Relu": "Softplus", "Tanh": "Sigmoid", "Sigmoid": "Tanh", "Softmax": "Sigmoid", "Erf": "Tanh"}


def cnn(keras):
    layers, x = keras.layers, (image := keras.Input((32, 32, 3)))
    x = layers.Conv2D(16, 3, padding="same", activation="relu")(x)
    for channels in (16, 24, 32):
        branch = layers.ReLU()(layers.BatchNormalization()(layers.DepthwiseConv2D(3, padding="same")(x)))
        branch = layers.BatchNormalization()(layers.Conv2D(x.shape[-1], 1)(branch))
        x = layers.Concatenate()([x + branch, layers.MaxPool2D(3, 1, "same")(x)])
        x = layers.Conv2D(channels, 3, 2, "same", activation="relu")(x)
    return keras.Model(image, layers.Dense(10, activation="softmax")(layers.GlobalAveragePooling2D()(x)))


def lstm(keras):
    layers, tokens = keras.layers, keras.Input((12,), dtype="int32")
    x = layers.Conv1D(12, 3, padding="same", activation="relu")(layers.Embedding(50, 12)(tokens))
    x = layers.LayerNormalization()(layers.Bidirectional(layers.LSTM(6, return_sequences=True))(x))
    x = layers.Dense(8, activation="tanh")(layers.LSTM(8)(x))
    return keras.Model(tokens, layers.Dense(4, activation="softmax")(x))


def transformer(keras):
    layers, tokens = keras.layers, keras.Input((16,), dtype="int32")
    x = layers.Embedding(50, 16)(tokens)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 8)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(16)(layers.Dense(32, activation="gelu")(x)))
    return keras.Model(tokens, layers.Dense(4)(x))


def converted(architecture, folder, rng):
    """The frozen graph's path, its conversion, and feeds."""
    import keras

    model = architecture(keras)
    for weight in model.weights:
        scale = np.prod(weight.shape[:-1]) ** -0.5 if len(weight.shape) > 1 else 0.2
        is_positive = "variance" in weight.name or "gamma" in weight.name
        weight.assign(rng.uniform(0.5, 1.5, weight.shape) if is_positive else rng.normal(0, scale, weight.shape))
    name = architecture.__name__
    model.export(folder / name, verbose=False)
    graph = graphlift.load(folder / name)
    graphlift.save(graph, folder / f"{name}.onnx")
    ((key, value),) = graph.inputs.items()
    shape = (2, *value.shape[1:])
    feed = rng.normal(size=shape) if value.dtype.kind == "f" else rng.integers(50, size=shape)
    return folder / name, onnx.load(folder / f"{name}.onnx"), {key: feed.astype(value.dtype)}


def walk(node):
    """A node, and those inside it."""
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from walk(inner)


def with_own_constant(model, node, position, change):
    """Change one input of one node, and no other node that shares it."""
    old = numpy_helper.to_array(next(t for t in model.graph.initializer if t.name == node.input[position]))
    node.input[position] = "planted"
    model.graph.initializer.append(numpy_helper.from_array(np.asarray(change(old.copy()), old.dtype), "planted"))


def faults(model, rng):
    """Each possible fault: its kind, the top-level node that holds it, and a function that plants it."""
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}

    def one_element(array):
        array.flat[rng.integers(array.size)] += rng.choice([-1, 1]) * rng.uniform(0.2, 2) * (array.std() or 1)
        return array

    for top in model.graph.node:
        for node in walk(top):
            attributes = {attribute.name: attribute for attribute in node.attribute}
            for position, array in enumerate(map(constants.get, node.input)):

                def plant(change, node=node, position=position):
                    return lambda: with_own_constant(model, node, position, change)

                if array is not None and array.dtype.kind == "f" and array.size > 1:
                    yield "weight", top, plant(one_element)
                elif array is not None and array.dtype.kind == "f" and array.size and 0 < array.item() < 0.01:
                    yield "epsilon", top, plant(lambda epsilon: epsilon * rng.choice([10, 100]))
                elif array is not None and node.op_type == "ReduceMean" and array.size == 1:
                    yield "axis", top, plant(lambda axes: axes - 1)
            if any(pads := getattr(attributes.get("pads"), "ints", ())):
                half = len(pads) // 2
                moved = [0] * half + [a + b for a, b in zip(pads, pads[half:])]
                moved = moved if moved != list(pads) else moved[half:] + moved[:half]
                yield "padding", top, lambda pads=pads, moved=moved: pads.__setitem__(slice(None), moved)
            if "epsilon" in attributes:
                yield "epsilon", top, lambda a=attributes["epsilon"]: setattr(a, "f", a.f * rng.choice([10, 100]))
            if node.op_type == "Softmax":
                yield "axis", top, lambda node=node: replace(node, "Softmax", axis=-2)
            if node.op_type in ACTIVATIONS:
                yield "activation", top, lambda node=node: replace(node, ACTIVATIONS[node.op_type])


def replace(node, op, **attributes):
    node.CopyFrom(onnx.helper.make_node(op, node.input, node.output, node.name, **attributes))


def output_of(model, feeds):
    onnxruntime.set_default_logger_severity(4)
    try:
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)[0]
    except Exception:
        return None  # such a fault announces itself, so another is drawn


def experiment(count, architectures=(cnn, lstm, transformer), seed=0):
    """How many faults of each kind were planted, changed an output, were caught, and were pinned."""
    rng, tally = np.random.default_rng(seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        subjects = [converted(architecture, Path(folder), rng) for architecture in architectures]
        for source, sound, feeds in subjects:
            graphlift.validate(source, feeds, converted=sound).raise_for_mismatch()
        while tally["all", "planted"] < count:
            source, sound, feeds = subjects[tally["all", "planted"] % len(subjects)]
            (model := onnx.ModelProto()).CopyFrom(sound)
            possible = list(faults(model, rng))
            kind = str(rng.choice(sorted({kind for kind, _, _ in possible})))
            _, node, plant = (choices := [fault for fault in possible if fault[0] == kind])[rng.integers(len(choices))]
            plant()
            got, want = output_of(model, feeds), output_of(sound, feeds)
            if got is None or got.shape != want.shape:
                continue
            outcomes = ["planted"]
            if not np.allclose(got, want, rtol=1e-3, atol=1e-4 * np.abs(want).max()):
                report = graphlift.validate(source, feeds, converted=model)
                first = report.first_divergence
                is_exact, is_covered = first and first.node == node.name, first and node.name in first.nodes
                outcomes += ["changed an output", *["caught"] * (not report.ok), *["pinned"] * bool(is_exact)]
                outcomes += ["pinned or among the nodes named"] * bool(is_exact or is_covered)
                if not is_exact:
                    print(f"{kind} in {node.name} ({node.op_type}): {first}")
            tally.update((group, outcome) for group in (kind, "all") for outcome in outcomes)
    return tally


if __name__ == "__main__":
    tally = experiment(int(sys.argv[1]) if sys.argv[1:] else 100)
    for group in sorted({group for group, _ in tally}):
        print(f"{group}: " + ", ".join(f"{n} {outcome}" for (name, outcome), n in tally.items() if name == group))
