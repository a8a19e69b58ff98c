import numpy as np

from tests.catalogue.case import const, floats, ints, onnx, tf

i32 = np.int32

CASES = [
    tf("SpaceToDepth", input=floats(2, 4, 2, 3), block_size=2),
    tf("SpaceToDepth", input=ints(1, 2, 2, 2), block_size=2, data_format="NCHW").expect(
        lambda x: x.transpose(0, 2, 3, 1).reshape(1, 8, 1, 1)
    ),
    tf("SpaceToDepth", input=ints(1, 1, 2, 2, 4), block_size=2, data_format="NCHW_VECT_C").expect(
        lambda x: x.reshape(1, 4, 1, 1, 4)
    ),
    tf("SpaceToDepth", input=floats(1, 3, 2, 1), block_size=2).fails("cannot reshape"),
    tf("DepthToSpace", input=floats(1, 2, 3, 8), block_size=2),
    tf("SpaceToBatch", input=floats(2, 3, 2, 1), paddings=const([[1, 0], [1, 1]]), block_size=2),
    tf("BatchToSpace", input=floats(8, 2, 1, 2), crops=const([[1, 0], [0, 1]]), block_size=2),
    tf("SpaceToBatchND", input=floats(2, 4, 3, 2), block_shape=const([3]), paddings=i32([[1, 1]])),
    tf("SpaceToBatchND", input=ints(1, 2, 3), block_shape=const([2, 3]), paddings=i32([[0, 2], [0, 0]])),
    tf("BatchToSpaceND", input=floats(12, 2, 1, 2), block_shape=const([2, 3]), crops=i32([[1, 1], [0, 1]])),
    onnx("SpaceToDepth", floats(1, 2, 4, 2), blocksize=2),
    onnx("SpaceToDepth", ints(1, 2, 2, 2), blocksize=2, mode="CRD", opset=28).expect(lambda x: x.reshape(1, 8, 1, 1)),
    onnx("DepthToSpace", floats(1, 8, 2, 3), blocksize=2),
    onnx("DepthToSpace", floats(2, 8, 1, 2), blocksize=2, mode="CRD"),
]
