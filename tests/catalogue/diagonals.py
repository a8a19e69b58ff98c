import numpy as np

from tests.catalogue.case import bools, const, floats, ints, onnx, tf, tf_graph

i32, i64 = np.int32, np.int64


def k(*numbers):
    return const(numbers, "i4")


def sized(rows, columns):
    return {"num_rows": i32(rows), "num_cols": i32(columns), "padding_value": const(9.0)}


def with_fed_diagonals(tf, x, diagonals, k):
    """Unless its rank is hidden, TensorFlow's shape inference takes `diagonals` for a batch of single ones."""
    return tf.linalg.set_diag(x, tf.compat.v1.placeholder_with_default(diagonals, None), k=k)


CASES = [
    tf("Diag", diagonal=floats(2, 3)),
    tf("DiagPart", input=floats(2, 3, 2, 3)),
    tf("DiagPart", input=floats(2, 3)).fails("halves"),
    tf("MatrixDiag", diagonal=floats(2, 3)),
    tf("MatrixDiag", diagonal=ints(2, 0)),
    tf("MatrixDiagV2", diagonal=const(floats(2, 2, 2)), k=k(1, 2), **sized(-1, -1)),
    tf("MatrixDiagV3", diagonal=const(floats(4, 3)), k=k(-2, 1), **sized(3, 4)),
    tf("MatrixDiagV3", diagonal=floats(2), k=k(-1), **sized(-1, 4)),
    tf("MatrixDiagV3", diagonal=floats(2), k=k(0), **sized(3, 3)).fails("do not fit"),
    tf("MatrixDiagPart", input=floats(2, 3, 4)),
    tf("MatrixDiagPartV2", input=floats(3, 4), k=k(-1, 2), padding_value=const(9.0)),
    tf("MatrixDiagPartV3", input=floats(2, 4, 3), k=k(-2, 2), padding_value=const(9.0), align="LEFT_RIGHT"),
    tf("MatrixDiagPartV3", input=floats(2, 2), k=k(2), padding_value=const(0.0)).fails("no diagonal 2"),
    tf("MatrixSetDiag", input=bools(2, 3, 2), diagonal=bools(2, 2)),
    tf("MatrixSetDiagV2", input=floats(3, 4), diagonal=floats(2), k=k(2)),
    tf("MatrixSetDiagV3", input=const(floats(2, 3, 3)), diagonal=floats(2, 4, 3), k=k(-2, 1), align="RIGHT_RIGHT"),
    tf("MatrixSetDiag", input=floats(3, 3), diagonal=floats(2)).fails("do not fit"),
    tf("MatrixBandPart", input=floats(2, 3, 4), num_lower=const(-1), num_upper=const(0)),
    tf("MatrixBandPart", input=floats(4, 4), num_lower=i32(1), num_upper=i32(-1)),
    onnx("Trilu", floats(2, 3, 4)),
    onnx("Trilu", ints(3, 3, dtype="i8"), i64(-1), upper=0),
    onnx("EyeLike", ints(3, 4), k=1, dtype=11),
    onnx("EyeLike", floats(3, 2), k=-1),
    *(
        tf("MatrixDiagPartV3", input=floats(2, 3, 4), k=fed, padding_value=const(9.0))
        for fed in (i32(-1), i32([1]), i32([1, 1]), i32([-1, 2]))
    ),
    tf("MatrixDiagPartV3", input=floats(3, 4), k=i32([1, 0]), padding_value=const(0.0)).fails("low <= high"),
    tf("MatrixDiagV3", diagonal=floats(2, 3), k=i32(1), **sized(-1, -1)),
    tf("MatrixDiagV3", diagonal=const(floats(2, 3)), k=i32([1, 1]), **sized(-1, -1)),
    tf("MatrixDiagV3", diagonal=const(floats(2, 3)), k=i32([-1, 0]), **sized(3, 4)),
    tf("MatrixSetDiagV3", input=floats(2, 3, 4), diagonal=floats(2, 2), k=i32([2, 2])),
    tf_graph(with_fed_diagonals, floats(2, 3, 4), floats(2, 3, 3), i32([-1, 1]), name="MatrixSetDiagV3"),
    tf("MatrixSetDiag", input=floats(2, 2, 4), diagonal=floats(2, 2)),
    tf_graph(lambda tf, rows, columns: tf.eye(rows, columns), i32(3), i32(4), name="eye"),
    tf_graph(lambda tf, rows, columns: tf.eye(rows, columns, [2]), i32(0), i32(2), name="eye"),
]
