"""The messages of xla_data.proto in which TensorFlow's older `Xla…` ops name their axes.

The fields have the names of StableHLO's attributes here, so that the same rows serve both.
"""

from __future__ import annotations

from typing import Any

from graphlift.formats import wire
from graphlift.formats.protos import message_classes

_MESSAGES = message_classes(
    "graphlift.xla",
    {
        "Dot": "lhs_contracting_dimensions=1:int64* rhs_contracting_dimensions=2:int64* "
        "lhs_batching_dimensions=3:int64* rhs_batching_dimensions=4:int64*",
        "Convolution": "kernel_input_feature_dimension=3:int64 kernel_output_feature_dimension=4:int64 "
        "kernel_spatial_dimensions=6:int64* input_batch_dimension=7:int64 input_feature_dimension=8:int64 "
        "output_batch_dimension=9:int64 output_feature_dimension=10:int64 input_spatial_dimensions=11:int64* "
        "output_spatial_dimensions=12:int64*",
        "Gather": "offset_dims=1:int64* collapsed_slice_dims=2:int64* start_index_map=3:int64* "
        "index_vector_dim=4:int64 operand_batching_dims=5:int64* start_indices_batching_dims=6:int64*",
        "Scatter": "update_window_dims=1:int64* inserted_window_dims=2:int64* scatter_dims_to_operand_dims=3:int64* "
        "index_vector_dim=4:int64 input_batching_dims=5:int64* scatter_indices_batching_dims=6:int64*",
    },
)


def named_axes(kind: str, attribute: str) -> dict[str, Any]:
    """The fields of a message, which a TensorFlow attribute holds as a string."""
    message = wire.parse(_MESSAGES[kind], memoryview(attribute.encode(errors="surrogateescape")), ())
    fields = {field.name: getattr(message, field.name) for field in message.DESCRIPTOR.fields}
    return {name: field if isinstance(field, int) else tuple(field) for name, field in fields.items()}
