"""The domain ai.onnx.ml: classical models, and what prepares their features."""

from graphlift.mapping.table import import_modules

import_modules(__name__, __path__)
