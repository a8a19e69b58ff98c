"""TensorFlow's ops in terms of graphlift's, one file per family."""

from graphlift.mapping import tensorflow
from graphlift.mapping.table import load_on_demand

load_on_demand(tensorflow, __name__)
