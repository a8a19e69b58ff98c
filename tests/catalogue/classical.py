"""The domains ai.onnx.ml and ai.onnx.preview.training."""

from functools import partial

import numpy as np

from tests.catalogue.case import const, floats, ints, onnx, onnx_model

ml = partial(onnx, domain="ai.onnx.ml")
training = partial(onnx, domain="ai.onnx.preview.training")

WORDS = np.array([["b", "z"], ["a", "b"]], object)
# Rows below, at and above each threshold, and missing.
FEATURES = np.array([[0, 0], [0.5, 1], [1, 2], [0.5, -1], [np.nan, 1], [0, np.nan], [2, 1]], "f4")


def numbers(count):
    return floats(count).tolist()


def trees(prefix, targets, weights=(0.25, -1.0, 2.0, 0.5, 0.125), modes=("BRANCH_LEQ", "BRANCH_GT")):
    """A tree of two tests, whose ids are out of order, and one of a single leaf."""
    nodes = {
        "treeids": [0, 0, 0, 0, 0, 3],
        "nodeids": [0, 2, 1, 3, 4, 0],
        "modes": [modes[0], modes[1], "LEAF", "LEAF", "LEAF", "LEAF"],
        "featureids": [0, 1, 0, 0, 0, 0],
        "values": [0.5, 1.0, 0.0, 0.0, 0.0, 0.0],
        "truenodeids": [2, 3, 0, 0, 0, 0],
        "falsenodeids": [1, 4, 0, 0, 0, 0],
        "missing_value_tracks_true": [1, 0, 0, 0, 0, 0],
    }
    votes = {"treeids": [0, 0, 0, 3, 3], "nodeids": [1, 3, 4, 0, 0], "ids": targets, "weights": weights}
    votes = {name: list(column[: len(targets)]) for name, column in votes.items()}
    return {f"nodes_{k}": v for k, v in nodes.items()} | {f"{prefix}_{k}": v for k, v in votes.items()}


def regressor(x=FEATURES, targets=(0, 1, 0, 0, 1), modes=("BRANCH_LEQ", "BRANCH_GT"), **attributes):
    given = trees("target", targets, modes=modes) | attributes
    return ml("TreeEnsembleRegressor", x, n_targets=max(targets) + 1, **given)


def classifier(targets, weights=(0.25, -1.0, 2.0, 0.5, 0.125), **attributes):
    return ml("TreeEnsembleClassifier", FEATURES, outputs=2, **trees("class", targets, weights), **attributes)


def ensemble(x, modes, **attributes):
    nodes = {
        "modes": np.array(modes, "u1"),
        "featureids": [0, 1],
        "splits": np.array([0.5, 1], x.dtype),
        "truenodeids": [1, 0],
        "trueleafs": [0, 1],
        "falsenodeids": [2, 1],
        "falseleafs": [1, 1],
    }
    leaves = {"leaf_targetids": [0, 1, 0], "leaf_weights": np.array([1, 2, 3], x.dtype)}
    given = {f"nodes_{k}": v for k, v in nodes.items()} | leaves | attributes
    return ml("TreeEnsemble", x, version=5, n_targets=2, tree_roots=[0], **given)


def machine(classes, kernel, **attributes):
    pairs, vectors = classes * (classes - 1) // 2, [2, 1, 3][:classes]
    return ml(
        "SVMClassifier",
        floats(6, 2),
        outputs=2,
        kernel_type=kernel,
        kernel_params=[0.5, 0.25, 3.0],
        vectors_per_class=vectors,
        support_vectors=numbers(2 * sum(vectors)),
        coefficients=numbers((classes - 1) * sum(vectors)),
        rho=numbers(pairs),
        classlabels_ints=[7, 8, 9][:classes],
        **attributes,
    )


def from_map(node, kinds, result, x):
    imports = '<ir_version: 10, opset_import: ["": 18, "ai.onnx.ml": 1]>'
    text = f"{imports} g (map({kinds}) x) => ({result}[1, n] y) {{ y = ai.onnx.ml.{node}(x) }}"
    return onnx_model(lambda: text, name=node.split("<")[0], x=x).refused("tf")


def adagrad(rate, step, x, g, h):
    g = 0.1 * x + g
    return x - rate / np.float32(1 + step * 0.5) * g / (np.sqrt(h + g * g) + 1e-6), h + g * g


def adam(rate, step, x, g, v, h):
    v, h = 0.9 * v + 0.1 * g, 0.5 * h + 0.5 * g * g
    corrected = rate * np.float32(np.sqrt(1 - 0.5**step) / (1 - 0.9**step))
    return 0.75 * (x - corrected * v / (np.sqrt(h) + 1e-6)), v, h


def nesterov(rate, step, *tensors):
    weights, gradients, velocities = tensors[:2], tensors[2:4], tensors[4:]
    velocities = [0.5 * v + 0.25 * g for g, v in zip(gradients, velocities)]
    return *(x - rate * (g + 0.5 * v) for x, g, v in zip(weights, gradients, velocities)), *velocities


RATE, STEP = np.float32(0.1), np.int64(3)

CASES = [
    ml("ArrayFeatureExtractor", floats(2, 4), np.array([[3], [0]])),
    ml("ArrayFeatureExtractor", WORDS[0], const([1, 1, 0])),
    ml("FeatureVectorizer", ints(2, 3), ints(2, 1), inputdimensions=[2, 2]),
    ml("Binarizer", floats(2, 3), threshold=0.5),
    ml("Scaler", floats(2, 3), offset=numbers(3), scale=numbers(3)),
    ml("Scaler", ints(2, 3), offset=[0.5], scale=[2.0]),
    *(ml("Normalizer", floats(3, 4), norm=norm) for norm in ("MAX", "L1", "L2")),
    ml("Normalizer", np.array([[0, 0], [-3, -4]]), norm="MAX"),
    ml("Imputer", FEATURES, imputed_value_floats=[7.0, 8.0], replaced_value_float=np.nan),
    ml("Imputer", np.array([[1, 2], [2, 3]]), imputed_value_int64s=[9], replaced_value_int64=2),
    ml("OneHotEncoder", WORDS, cats_strings=["a", "b", "c"]),
    ml("OneHotEncoder", const([1.9, 4.0]), cats_int64s=[4, 1], zeros=0),
    ml("OneHotEncoder", WORDS, cats_strings=["a", "b"], zeros=0).fails("not one of the categories"),
    ml("CategoryMapper", WORDS, cats_strings=["a", "b"], cats_int64s=[5, 6]),
    ml("CategoryMapper", np.array([6, 0]), cats_strings=["a", "b"], cats_int64s=[5, 6], default_string="?"),
    ml("LabelEncoder", WORDS, classes_strings=["a", "b"], default_int64=9),
    ml("LabelEncoder", np.array([1, 2, -1]), classes_strings=["a", "b"]),
    ml("LabelEncoder", WORDS, version=2, keys_strings=["b", "a"], values_floats=[0.5, 1.5]),
    ml("LabelEncoder", FEATURES, version=4, keys_floats=[np.nan, 0.5], values_strings=["none", "half"]),
    ml(
        "LabelEncoder",
        WORDS,
        version=4,
        keys_strings=["a", "b"],
        values_tensor=np.array([1, 2], "int16"),
        default_tensor=np.array([42], "int16"),
    ),
    ml("LabelEncoder", np.array([1]), version=2, keys_int64s=[1, 1], values_int64s=[5, 6]),
    ml("LabelEncoder", np.array([1]), version=4, keys_int64s=[1, 1], values_int64s=[5, 6]).expect(np.array([6])),
    ml("ZipMap", floats(2, 2), classlabels_strings=["no", "yes"]).refused("tf"),
    ml("ZipMap", floats(3), classlabels_int64s=[4, 5, 6]).refused("tf"),
    from_map('DictVectorizer<string_vocabulary=["a", "b", "c"]>', "string, float", "float", {"c": 1.5, "x": 2.0}),
    from_map("DictVectorizer<int64_vocabulary=[5, 2]>", "int64, float", "float", {2: 0.5}),
    from_map('CastMap<cast_to="TO_INT64">', "int64, float", "int64", {7: 1.5, 2: -3.0}),
    from_map('CastMap<map_form="SPARSE", max_map=4>', "int64, float", "float", {3: 1.5, 1: -3.0}),
    ml("LinearRegressor", floats(3, 2), coefficients=numbers(4), intercepts=numbers(2), targets=2),
    ml("LinearRegressor", floats(2), coefficients=numbers(2), post_transform="LOGISTIC").fails("ambiguous"),
    *(
        ml(
            "LinearClassifier",
            floats(4, 2),
            outputs=2,
            coefficients=numbers(6),
            intercepts=numbers(3),
            classlabels_strings=["a", "b", "c"],
            post_transform=transform,
        )
        for transform in ("LOGISTIC", "SOFTMAX")
    ),
    ml("LinearClassifier", ints(4, 2), outputs=2, coefficients=numbers(2), intercepts=[0.5], classlabels_ints=[3, 4]),
    ml("SVMRegressor", floats(3, 2), coefficients=numbers(2), rho=[0.5], one_class=1, kernel_params=[0.0] * 3),
    ml(
        "SVMRegressor",
        floats(3, 2),
        coefficients=numbers(3),
        rho=[0.5],
        n_supports=3,
        support_vectors=numbers(6),
        kernel_type="SIGMOID",
        kernel_params=[0.5, 0.25, 0.0],
    ),
    machine(2, "LINEAR"),
    machine(2, "SIGMOID", post_transform="LOGISTIC"),
    machine(3, "POLY"),
    machine(3, "RBF", prob_a=numbers(3), prob_b=numbers(3)),
    machine(2, "RBF", prob_a=[-2.0], prob_b=[0.1]),
    regressor(base_values=[1.0, 2.0], aggregate_function="AVERAGE"),
    regressor(modes=("BRANCH_LT", "BRANCH_GTE"), aggregate_function="MIN", version=3),
    regressor(modes=("BRANCH_EQ", "BRANCH_NEQ"), aggregate_function="MAX", post_transform="SOFTMAX"),
    regressor(FEATURES.astype("f8"), targets=(0, 1, 2, 0), post_transform="SOFTMAX_ZERO"),
    regressor(FEATURES[:4] + 0.1, targets=(0, 0, 0), target_weights=[0.3, 0.6, 0.7], post_transform="PROBIT").tolerance(
        1e-2  # ONNX Runtime approximates the probit
    ),
    regressor(FEATURES[:, :1]).fails("out of range"),
    regressor(nodes_truenodeids=[2, 0, 0, 0, 0, 0]).fails("cycle"),
    regressor(nodes_truenodeids=[2, 9, 0, 0, 0, 0]).fails("tree 0 has no node 9"),
    classifier((0, 1, 2, 0, 1), classlabels_strings=["a", "b", "c"], base_values=numbers(3), post_transform="SOFTMAX"),
    classifier((0, 0, 0, 0), classlabels_int64s=[4, 5], base_values=[-0.6], post_transform="LOGISTIC"),
    classifier((0, 1, 0), (-1.0, -2.0, -3.0), classlabels_int64s=[4, 5, 6]),
    classifier((0, 0, 0), (0.1, 0.7, 0.3), classlabels_int64s=[4, 5], post_transform="LOGISTIC"),
    classifier((1, 1, 1), classlabels_int64s=[4, 5]).fails("ambiguous"),
    # For two classes that both have weights, ONNX Runtime's label is 0 or 1, and not that of the top score.
    classifier((0, 1, 1, 0, 1), (1.0, 3.0, 2.0, 0.5, 0.25), classlabels_int64s=[4, 5]).expect(
        np.array([5, 5, 4, 5, 5, 5, 4]), np.float32([[0.5, 2.25], [1.5, 0.25]])[[0, 0, 1, 0, 0, 0, 1]]
    ),
    classifier((0, 0, 0, 0), classlabels_strings=["no", "yes"]),
    classifier((0, 0, 0, 0), (0.1, 0.5, 0.25, 0.25), classlabels_int64s=[4, 5]),
    ensemble(FEATURES.astype("f8"), [0, 2], nodes_missing_value_tracks_true=[0, 1]),
    ensemble(FEATURES, [6, 6], membership_values=np.array([0, 0.5, 2, np.nan, 1, np.nan], "f4"), post_transform=3),
    # ONNX Runtime swaps the numbers of softmax and logistic.
    ensemble(FEATURES[:1], [0, 2], post_transform=1).expect(np.float32([[1, np.e**2]]) / np.float32(1 + np.e**2)),
    training(
        "Adagrad", RATE, STEP, floats(2), floats(2), floats(2, low=0), outputs=2, decay_factor=0.5, norm_coefficient=0.1
    ).expect(adagrad),
    training(
        "Adam",
        RATE,
        STEP,
        floats(2),
        floats(2),
        floats(2),
        floats(2, low=0),
        outputs=3,
        beta=0.5,
        norm_coefficient_post=0.25,
    ).expect(adam),
    training(
        "Momentum",
        RATE,
        STEP,
        *(floats(n) for n in (1, 2) * 3),
        outputs=4,
        alpha=0.5,
        beta=0.25,
        mode="nesterov",
        norm_coefficient=0.0,
    ).expect(nesterov),
]
