"""Greyscale dilation and its gradients."""

from __future__ import annotations

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import tensorflow
from graphlift.ops.helpers import Ints, dilate_gradients
from graphlift_mappings.from_tensorflow.nn.convolution import nhwc_motion


@tensorflow.op("Dilation2D", to=ops.dilate)
def dilation(x: Value, w: Value, *, strides: Ints, rates: Ints, padding: str) -> Value:
    return ops.dilate(x, w, **nhwc_motion(strides, padding, rates))


@tensorflow.op("Dilation2DBackpropInput")
def dilation_input_gradient(x: Value, w: Value, g: Value, *, strides: Ints, rates: Ints, padding: str) -> Value:
    return dilate_gradients(g, x, w, **nhwc_motion(strides, padding, rates))[0]


@tensorflow.op("Dilation2DBackpropFilter")
def dilation_filter_gradient(x: Value, w: Value, g: Value, *, strides: Ints, rates: Ints, padding: str) -> Value:
    return dilate_gradients(g, x, w, **nhwc_motion(strides, padding, rates))[1]
