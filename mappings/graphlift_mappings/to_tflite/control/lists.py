"""The lists that are left when the writer has turned all that it can into tensors."""

from __future__ import annotations

from typing import Any

from graphlift import ops
from graphlift.errors import NotStaticError
from graphlift.ir import Value
from graphlift.mapping import to_tflite


@to_tflite.op(ops.list_reserve, ops.list_unstack, ops.list_split, ops.list_get, ops.list_set, ops.list_push)
@to_tflite.op(ops.list_resize, ops.list_length, ops.list_stack, ops.list_concat, ops.list_add, ops.list_element_shape)
def ragged_list(*_: Any, **__: Any) -> Value:
    raise NotStaticError("TensorFlow Lite has no lists, so a list's items must be numbers of one known shape")
