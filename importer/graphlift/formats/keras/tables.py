"""The table from Keras. Its rows are in `graphlift_mappings`."""

from graphlift.mapping.table import ImportTable

keras = ImportTable("from_keras")

# The domains of what is not a layer's class.
OPERATION = "ops"  # Keras 3's operations, by their class
TF_FUNCTION = "tf"  # the function in one of Keras 2's op layers, by its name under `tf.`
LAMBDA = "Lambda"  # a Lambda layer, by the layer's name
