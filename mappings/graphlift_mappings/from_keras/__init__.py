"""Keras's layers and operations in terms of graphlift's ops, one file per family."""

from graphlift.mapping import keras
from graphlift.mapping.table import load_on_demand

load_on_demand(keras, __name__)
