from tests.catalogue.case import floats, ints, onnx, tf

CASES = [
    tf("MatMul", a=floats(3, 2), b=floats(4, 3), transpose_a=True, transpose_b=True),
    tf("MatMul", a=ints(2, 0), b=ints(0, 3)),
    tf("MatMul", a=floats(2, 3), b=floats(2, 3)).fails("inner dimensions"),
    tf("SparseMatMul", a=floats(2, 3), b=floats(3, 2), a_is_sparse=True),
    tf("BatchMatMul", x=floats(2, 3, 2), y=floats(2, 3, 4), adj_x=True),
    tf("BatchMatMulV2", x=floats(2, 1, 2, 3), y=floats(3, 4, 3), adj_y=True),
    tf("BatchMatMulV3", x=ints(2, 2, 3, dtype="int8"), y=ints(3, 2, dtype="int8"), Tout="int32").expect(
        lambda x, y: x.astype("int32") @ y
    ),
    tf("Cross", a=floats(2, 3), b=floats(2, 3)),
    tf("Einsum", inputs=[floats(2, 3, 4), floats(4, 2, 2)], equation="abc,cde->abde"),
    tf("Einsum", inputs=[floats(2, 1, 2, 3), floats(4, 3, 2)], equation="...ij,...jk->i...k"),
    tf("Einsum", inputs=[floats(3, 2, 3)], equation="iji->i"),
    onnx("MatMul", floats(2, 2, 3), floats(3, 4)),
    onnx("MatMul", floats(3), floats(2, 3, 4)),
    onnx("MatMul", floats(2, 4, 3), floats(3)),
    onnx("Gemm", floats(3, 2), floats(4, 3), floats(4), alpha=0.5, beta=2.0, transA=1, transB=1),
    onnx("Gemm", floats(2, 3), floats(3, 4)),
    onnx("Gemm", floats(2, 3), floats(3, 2), floats(2), broadcast=1, opset=6).expect(lambda a, b, c: a @ b + c),
    onnx("Einsum", floats(2, 3), floats(3, 4), floats(4, 2), equation="zj, jk, ka"),
    onnx("Einsum", floats(2, 3, 2), floats(2), equation="i...j,k->...k"),
    onnx("Einsum", ints(3, 3), equation="ii"),
    onnx("Einsum", floats(2, 1), floats(2, 3), equation="ij,ij->i").static(),
    onnx("Einsum", floats(2, 3), equation="ij->ik").fails("no operand has"),
    onnx("Einsum", floats(2, 3), equation="ijk").fails("does not match the rank"),
]
