"""TensorFlow's ops in terms of graphlift's, one file per family."""

from graphlift.mapping.table import import_modules

import_modules(__name__, __path__)
