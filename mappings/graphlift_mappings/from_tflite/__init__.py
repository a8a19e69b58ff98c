"""TensorFlow Lite's ops in terms of graphlift's, one file per family."""

from graphlift.mapping import tflite
from graphlift.mapping.table import load_on_demand

load_on_demand(tflite, __name__)
