"""graphlift's ops in terms of TensorFlow Lite's, one file per family."""

from graphlift._lazy import import_all

import_all(__name__)
