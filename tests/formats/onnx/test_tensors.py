"""Every way that a file stores a tensor."""

import mmap
import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import graphlift
from graphlift.api.graph import cut_of
from graphlift.errors import LimitError, ModelError
from graphlift.ir import dtypes
from tests.formats.onnx.models import holding, of_nodes, only_result

CODES = [code for code in TensorProto.DataType.values() if code not in (TensorProto.UNDEFINED, TensorProto.STRING)]


@pytest.mark.parametrize("code", CODES, ids=TensorProto.DataType.Name)
@pytest.mark.parametrize("is_raw", [True, False])
def test_dtypes(code, is_raw):
    dtype = helper.tensor_dtype_to_np_dtype(code)
    low, high = (-1j, 2.5) if dtype.kind == "c" else dtypes.bounds(dtype)
    array = np.array([low, high, 1, high, low], dtype)  # an odd count leaves a packed byte half full
    tensor = numpy_helper.from_array(array, "w") if is_raw else helper.make_tensor("w", code, [5], array)
    result = only_result(holding(tensor))
    assert (result.dtype, result.tolist()) == (dtype, array.tolist())


def test_strings_and_empty_tensors():
    assert only_result(holding(helper.make_tensor("w", TensorProto.STRING, [2], ["é", ""]))).tolist() == ["é", ""]
    assert only_result(holding(TensorProto(name="w", data_type=TensorProto.INT64, dims=[2, 0]))).shape == (2, 0)


def sparse(indices):
    values = numpy_helper.from_array(np.array([5, 7], "f4"), "w")
    model = holding(values)
    del model.graph.initializer[:]
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 2])
    )
    return model


@pytest.mark.parametrize("indices", [[1, 2], [[0, 1], [1, 0]]])
def test_sparse_initializer(indices):
    assert only_result(sparse(indices)).tolist() == [[0, 5], [7, 0]]


@pytest.mark.parametrize("indices", [[1, 4], [-1, 2], [[0, 2], [1, 0]]])
def test_sparse_index_out_of_range(indices):
    with pytest.raises(ModelError, match="initializer 'w': a sparse index lies outside"):
        graphlift.load(sparse(indices))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, r"holds 8 bytes, but float32\[3\] takes 12"),
        ({"dims": [1], "float_data": [1, 2]}, "holds 8 bytes"),
        ({"dims": [2]}, "holds 0 bytes"),
        ({"dims": [-2]}, "is not a shape"),
    ],
)
def test_damaged_tensor(fields, message):
    with pytest.raises(ModelError, match=f"initializer 'w': .*{message}"):
        graphlift.load(holding(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields)))


def test_a_declared_size_is_checked_before_anything_is_allocated():
    model = sparse([1, 2])
    model.graph.sparse_initializer[0].dims[:] = [1 << 40, 1 << 40]
    with pytest.raises(LimitError, match="bytes in one tensor"):
        graphlift.load(model)


def external(dims=(2,), **entries):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=dims, data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def saved(model, folder):
    (folder / "model").mkdir(exist_ok=True)
    (folder / "model/w.bin").write_bytes(np.arange(4, dtype="f4").tobytes())
    (path := folder / "model/model.onnx").write_bytes(model.SerializeToString())
    return path


def test_external_data(tmp_path):
    path = saved(holding(external(location="w.bin", offset=4, length=8)), tmp_path)
    assert only_result(path).tolist() == [1, 2]
    with pytest.raises(ModelError, match="must be loaded by its path"):
        graphlift.load(path.read_bytes())


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../outside.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "gone.bin"}, "gone.bin: no such file"),
        ({"location": "w.bin", "offset": 12}, "8 bytes at offset 12 are not in 'w.bin'"),
        ({"location": "w.bin", "offset": -8}, "offset -8"),
        ({"location": "w.bin", "length": 12}, "holds 12 bytes"),
        ({"location": "w.bin", "offset": "four"}, "must be numbers"),
    ],
)
def test_bad_external_data(entries, message, tmp_path):
    path = saved(holding(external(**entries)), tmp_path)
    (tmp_path / "outside.bin").write_bytes(bytes(8))
    (tmp_path / "model/link.bin").symlink_to(tmp_path / "outside.bin")
    with pytest.raises(ModelError, match=f"model.onnx: initializer 'w': .*{message}"):
        graphlift.load(path)


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", array), mmap.mmap)


def test_weights_are_mapped_not_copied(tmp_path):
    model = holding(numpy_helper.from_array(np.ones(1 << 18, "f4"), "w"))
    onnx.save(model, tmp_path / "inline.onnx")
    onnx.save(model, tmp_path / "split.onnx", save_as_external_data=True)
    for name in ("inline.onnx", "split.onnx"):
        assert is_mapped(cut_of(graphlift.load(tmp_path / name)).graph.names["w"].static)


def test_a_model_over_2_gb(tmp_path):
    count = 3 << 28
    nodes = [
        helper.make_node("Cast", ["x"], ["i"], to=TensorProto.INT64),
        helper.make_node("Gather", ["w", "i"], ["y"]),
    ]
    path = saved(of_nodes(nodes, initializers=[external([count], location="w.bin")]), tmp_path)
    os.truncate(path.with_name("w.bin"), 4 * count - 4)  # a hole, which takes no disk
    with path.with_name("w.bin").open("ab") as file:
        file.write(np.float32(7).tobytes())
    assert only_result(path, x=[3, -1]).tolist() == [3, 7]
