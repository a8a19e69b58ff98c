"""TensorFlow.js's model.json. A graph model is read as a TensorFlow graph, and a layers model as a Keras one."""

import re

from graphlift._lazy import deferred
from graphlift.formats import keras, tensorflow
from graphlift.formats.record import Fit, Format, Glimpse

MODEL = "model.json"
_KEYS = rb'(?s)\s*\{.*"(modelTopology|weightsManifest|convertedBy|generatedBy|(graph|layers)-model)"'


def _recognize(glimpse: Glimpse) -> Fit:
    if re.match(_KEYS, glimpse.head):
        return Fit.CERTAIN
    return Fit.LIKELY if glimpse.path and (glimpse.path / MODEL).is_file() else Fit.NO


FORMAT = Format(
    "tfjs",
    "TensorFlow.js",
    _recognize,
    deferred("graphlift.formats.tfjs.reader:read"),
    file_names=(MODEL,),
    engines=(*keras.FORMAT.engines, *tensorflow.FORMAT.engines),  # a graph model suits only the last
)
