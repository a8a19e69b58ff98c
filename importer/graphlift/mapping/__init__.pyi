"""The tables that users may add rows to. Each belongs to its format, and is imported when it is first used."""

from graphlift.formats.keras.tables import keras as keras
from graphlift.formats.onnx.tables import onnx as onnx, to_onnx as to_onnx
from graphlift.formats.stablehlo.tables import stablehlo as stablehlo
from graphlift.formats.tensorflow.tables import tensorflow as tensorflow, to_tensorflow as to_tensorflow
from graphlift.formats.tflite.tables import tflite as tflite, to_tflite as to_tflite
from graphlift.mapping.table import SourceNode as SourceNode
