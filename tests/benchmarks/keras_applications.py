"""Save models of keras.applications, with random weights, and compare graphlift's results with Keras's.

    python -m tests.benchmarks.keras_applications [NAME...]

Without names, one model of each family in each version of Keras. Exits with 1 if any differs by more than 1e-4.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import graphlift
from tests.formats.keras.models import VERSIONS, predict, save

FAMILIES = {
    2: "ConvNeXtTiny EfficientNetB0 EfficientNetV2B0 InceptionResNetV2 MobileNetV3Small RegNetY002 ResNetRS50",
    3: "ConvNeXtTiny DenseNet121 EfficientNetB0 EfficientNetV2B0 InceptionResNetV2 InceptionV3 MobileNet MobileNetV2"
    " MobileNetV3Small NASNetMobile ResNet50 ResNet50V2 VGG16 Xception",
}
SUFFIXES = {2: ".h5", 3: ".keras"}
SHAPE = (75, 75, 3)  # the least that every family takes


def difference(version, name, folder):
    """The largest difference in the logits, as a share of the largest logit."""
    random, keras = np.random.default_rng(0), VERSIONS[version]
    keras.backend.clear_session()
    model = getattr(keras.applications, name)(weights=None, input_shape=SHAPE, classifier_activation=None)
    for weight in (weight for weight in model.weights if len(weight.shape) == 1):  # zeros and ones would hide a mix-up
        is_scale = "gamma" in weight.name or "variance" in weight.name
        weight.assign(random.uniform(*(0.9, 1.3) if is_scale else (-0.2, 0.2), weight.shape).astype("float32"))
    for layer in (layer for layer in model.layers if type(layer).__name__ == "Normalization"):
        layer.finalize_state()
    x = random.uniform(0, 2, (1, *SHAPE)).astype("float32")
    (expected,) = predict(model, {"x": x})
    result = graphlift.load(save(model, folder / f"model{SUFFIXES[version]}"))(x)
    return np.abs(result - expected).max() / np.abs(expected).max()


if __name__ == "__main__":
    differences = []
    with tempfile.TemporaryDirectory() as scratch:
        for version, names in FAMILIES.items():
            for name in sys.argv[1:] or names.split():
                if hasattr(VERSIONS[version].applications, name):
                    differences.append(difference(version, name, Path(scratch)))
                    print(f"Keras {version}  {name:20} {differences[-1]:.1e}", flush=True)
    sys.exit(not all(found <= 1e-4 for found in differences))
