"""Modules written in StableHLO's own syntax, for what JAX does not emit. jaxlib only serialises them."""

from typing import NamedTuple

import numpy as np

X = np.float32([[3, -1, 2], [0.5, 4, -2]])
DEFINITE = np.float32([[4, 2], [2, 5]])


class Text(NamedTuple):
    body: str  # which computes %y from %x. X is the type of %x, and Y that of %y
    expected: np.ndarray
    x: np.ndarray = X


def spelled(array):
    element = {"float32": "f32", "int32": "i32"}[array.dtype.name]
    return f"tensor<{'x'.join([*map(str, array.shape), element])}>"


def serialized(module, version=None):
    from jax.interpreters import mlir
    from jaxlib.mlir import ir
    from jaxlib.mlir.dialects import stablehlo

    with mlir.make_ir_context():
        return stablehlo.serialize_portable_artifact(
            ir.Module.parse(module), version or stablehlo.get_current_version()
        )


def module_of(text):
    main = f"func.func @main(%x: X) -> Y {{\n{text.body}\nreturn %y : Y }}"
    return serialized(
        main.replace("X", spelled(text.x)).replace("Y", spelled(text.expected)).replace("F", "tensor<f32>")
    )


def _standardized(x):
    return (x - x.mean(0)) / np.sqrt(x.var(0) + 0.5)


_ROW = "%v = stablehlo.constant dense<[1., 2., 3.]> : tensor<3xf32>\n"
_V = "tensor<3xf32>"

TEXTS = {
    "dot": Text(_ROW + f"%y = stablehlo.dot %x, %v : (X, {_V}) -> Y", X @ np.float32([1, 2, 3])),
    "broadcast": Text("%y = stablehlo.broadcast %x, sizes = [2] : (X) -> Y", np.stack([X, X])),
    "an open size that stretches": Text(
        "%s = stablehlo.constant dense<[2, 3]> : tensor<2xi32>\n"
        "%y = stablehlo.dynamic_broadcast_in_dim %x, %s, dims = [0, 1] {known_expanding_dimensions = array<i64: 0>}"
        " : (X, tensor<2xi32>) -> Y",
        X[[0, 0]],
        X[:1],
    ),
    "cholesky": Text("%y = stablehlo.cholesky %x, lower = false : X", np.linalg.cholesky(DEFINITE).T, DEFINITE),
    "triangular_solve": Text(
        '%y = "stablehlo.triangular_solve"(%x, %x) {left_side = true, lower = true, unit_diagonal = false,'
        " transpose_a = #stablehlo<transpose ADJOINT>} : (X, X) -> Y",
        np.linalg.solve(np.triu(DEFINITE), DEFINITE),
        DEFINITE,
    ),
    "batch_norm_inference": Text(
        _ROW + '%y = "stablehlo.batch_norm_inference"(%x, %v, %v, %v, %v) {epsilon = 0.5 : f32, feature_index = 1}'
        f" : (X, {_V}, {_V}, {_V}, {_V}) -> Y",
        (X - (v := np.float32([1, 2, 3]))) / np.sqrt(v + 0.5) * v + v,
    ),
    "batch_norm_training": Text(
        _ROW + '%y, %m, %s = "stablehlo.batch_norm_training"(%x, %v, %v) {epsilon = 0.5 : f32, feature_index = 1}'
        f" : (X, {_V}, {_V}) -> (Y, {_V}, {_V})",
        _standardized(X) * v + v,
    ),
    "tuple": Text(
        "%n = stablehlo.negate %x : X\n%t = stablehlo.tuple %x, %n : tuple<X, X>\n"
        "%y = stablehlo.get_tuple_element %t[1] : (tuple<X, X>) -> Y",
        -X,
    ),
    "token": Text(
        "%t = stablehlo.create_token : !stablehlo.token\n%y = stablehlo.logistic %x : X", 1 / (1 + np.exp(-X))
    ),
    "if": Text(
        "%z = stablehlo.constant dense<0.> : F\n%c = stablehlo.compare LT, %x, %z : (F, F) -> tensor<i1>\n"
        '%y = "stablehlo.if"(%c) ({ stablehlo.return %z : F }, { stablehlo.return %x : F }) : (tensor<i1>) -> Y',
        np.array(0, "f4"),
        np.array(-2, "f4"),
    ),
    "case out of range": Text(
        "%a = stablehlo.constant dense<7> : X\n"
        '%y = "stablehlo.case"(%x) ({ stablehlo.return %x : X }, { stablehlo.return %a : X }) : (X) -> Y',
        np.array(7, "i4"),
        np.array(-1, "i4"),
    ),
    "map": Text(
        '%y = "stablehlo.map"(%x) ({ ^bb0(%a: F): %b = stablehlo.multiply %a, %a : F\n stablehlo.return %b : F })'
        " {dimensions = array<i64: 0, 1>} : (X) -> Y",
        X * X,
    ),
    "sort by another order": Text(
        '%y = "stablehlo.sort"(%x) ({ ^bb0(%a: F, %b: F): %c = stablehlo.abs %a : F\n %d = stablehlo.abs %b : F\n'
        "%e = stablehlo.compare LT, %c, %d : (F, F) -> tensor<i1>\n stablehlo.return %e : tensor<i1> })"
        " {dimension = -1} : (X) -> Y",
        np.float32([[-1, 2, 3], [0.5, -2, 4]]),
    ),
    "sort in total order": Text(
        '%y = "stablehlo.sort"(%x) ({ ^bb0(%a: F, %b: F): %e = stablehlo.compare GT, %a, %b, TOTALORDER'
        " : (F, F) -> tensor<i1>\n stablehlo.return %e : tensor<i1> }) {dimension = 0} : (X) -> Y",
        np.float32([np.nan, np.inf, 1, -2]),
        np.float32([1, np.nan, -2, np.inf]),
    ),
    "a reversed window": Text(
        "%w = stablehlo.constant dense<[[[1.]], [[10.]]]> : tensor<2x1x1xf32>\n"
        "%y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {reverse = [true]}"
        " {batch_group_count = 1, feature_group_count = 1} : (X, tensor<2x1x1xf32>) -> Y",
        np.float32([[[12], [23]]]),
        np.float32([[[1], [2], [3]]]),
    ),
    "mhlo.topk": Text(
        "%y, %i = stablehlo.custom_call @mhlo.topk(%x) {mhlo.attributes = {k = 1, largest = true}, mhlo.version = 1}"
        " : (X) -> (Y, tensor<2x1xi32>)",
        X.max(1, keepdims=True),
    ),
    "mhlo.tan": Text("%y = stablehlo.custom_call @mhlo.tan(%x) {mhlo.attributes = {}} : (X) -> Y", np.tan(X)),
    "Sharding": Text('%y = stablehlo.custom_call @Sharding(%x) {mhlo.sharding = "{replicated}"} : (X) -> Y', X),
    "AllocateBuffer": Text("%y = stablehlo.custom_call @AllocateBuffer() : () -> Y", 0 * X),
}
