"""What graphlift knows of TensorFlow's formats agrees with the installed TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2, tensor_bundle_pb2

from graphlift.formats.tensorflow import op_defs, protos
from graphlift.formats.tensorflow.read.checksum import masked_crc32c
from graphlift.formats.tensorflow.tensors import decode_dtype
from graphlift.formats.wire import SPAN_FIELDS
from graphlift.ir import dtypes
from scripts import generate_tensorflow_data


def test_the_op_definitions_are_up_to_date():
    """Run scripts/generate_tensorflow_data.py after upgrading TensorFlow."""
    assert set(generate_tensorflow_data.lines()) - set(op_defs.DATA.read_text("utf-8").splitlines(True)) == set()


def compare(ours, theirs, is_whole, seen):
    if (ours, theirs) in seen:
        return
    seen.add((ours, theirs))
    fields = [field for field in ours.fields if f"{field.name}={field.number}:" not in SPAN_FIELDS]
    if is_whole:
        assert {field.name for field in fields} == set(theirs.fields_by_name), ours.name
    for field in fields:
        twin = theirs.fields_by_name[field.name]
        assert (field.number, field.is_repeated) == (twin.number, twin.is_repeated), field.full_name
        assert field.type == twin.type or (twin.enum_type and field.type == field.TYPE_INT32), field.full_name
        if field.enum_type:
            assert {x.name: x.number for x in twin.enum_type.values}.items() <= {
                x.name: x.number for x in field.enum_type.values
            }.items()
        if field.message_type:
            compare(field.message_type, twin.message_type, is_whole, seen)


@pytest.mark.parametrize(
    ("theirs", "is_whole"),
    [
        (tf.compat.v1.GraphDef, True),
        (saved_model_pb2.SavedModel, False),
        (tensor_bundle_pb2.BundleEntryProto, False),
        (tensor_bundle_pb2.BundleHeaderProto, False),
    ],
)
def test_the_messages_have_tensorflows_fields(theirs, is_whole):
    compare(getattr(protos, theirs.DESCRIPTOR.name).DESCRIPTOR, theirs.DESCRIPTOR, is_whole, set())


def test_the_dtypes_are_tensorflows():
    for number in range(1, 34):
        if (theirs := tf.as_dtype(number)) not in (tf.resource, tf.variant):
            stored = theirs.name.removeprefix("q") if theirs.is_quantized else theirs.name
            assert dtypes.name(decode_dtype(number)) == stored


@pytest.mark.parametrize("length", [0, 1, 9, 1672, 1673, 15_000, 300_000])
def test_the_checksum_is_that_of_tensorflows_records(length, tmp_path):
    data = np.random.default_rng(length).bytes(length)
    with tf.io.TFRecordWriter(str(path := tmp_path / "record")) as writer:
        writer.write(data)
    assert masked_crc32c(data[:7], data[7:]) == int.from_bytes(path.read_bytes()[-4:], "little")
