"""Write TensorFlow Lite's schema from the installed ai_edge_litert, so that reading and writing need not import it."""

from __future__ import annotations

import inspect
import json
import re
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as generated

TARGET = Path(__file__).parents[1] / "importer/graphlift/formats/tflite/schema.json"
CLASSES = {name: found for name, found in vars(generated).items() if inspect.isclass(found)}

# The generated Python keeps neither which enum a field holds nor which options an op has. These are from schema.fbs.
ENUM_FIELDS = {
    "ActivationFunctionType": "fused_activation_function",
    "BuiltinOperator": "builtin_code",
    "CombinerType": "combiner",
    "CustomOptionsFormat": "custom_options_format composite_attributes_format",
    "DimensionType": "DimensionMetadata.format",
    "FullyConnectedOptionsWeightsFormat": "weights_format",
    "LSHProjectionType": "LSHProjectionOptions.type",
    "LSTMKernelType": "kernel_type",
    "MirrorPadMode": "MirrorPadOptions.mode",
    "Padding": "padding",
    "ReduceWindowFunction": "reduce_function",
    "RngAlgorithm": "algorithm",
    "StablehloComparisonDirection": "comparison_direction",
    "StablehloComparisonType": "compare_type",
    "TensorType": "Tensor.type VariantSubType.type quantized_bias_type in_data_type out_data_type output_type out_type "
    "idx_out_type key_dtype value_dtype",
}
UNION_FIELDS = {
    "details": "QuantizationDetails",
    "array_segments": "SparseIndexVector",
    "array_indices": "SparseIndexVector",
    "builtin_options": "BuiltinOptions",
    "builtin_options_2": "BuiltinOptions2",
}
# Any other op's options are named after it.
SHARED_OPTIONS = {
    "Conv3DOptions": "CONV_3D_TRANSPOSE",
    "L2NormOptions": "L2_NORMALIZATION",
    "MaximumMinimumOptions": "MAXIMUM MINIMUM",
    "Pool2DOptions": "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
    "RandomOptions": "MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM",
    "ReducerOptions": "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM",
    "SequenceRNNOptions": "UNIDIRECTIONAL_SEQUENCE_RNN",
}


def members(enum: str) -> list[str]:
    numbers = {name: number for name, number in vars(CLASSES[enum]).items() if not name.startswith("_")}
    assert sorted(numbers.values()) == list(range(len(numbers)))
    return sorted(numbers, key=numbers.get)


def kind(table: str, field: str, reader: str, is_scalar: bool) -> str:
    """A field's type as schema.fbs would spell it, from the source of the method that reads it."""
    if field in UNION_FIELDS or field.removesuffix("_type") in UNION_FIELDS:
        return UNION_FIELDS[field.removesuffix("_type")] if is_scalar else "union"
    if inner := re.search(r"obj = (\w+)\(\)", reader):
        element = inner[1]
    elif "_tab.String(" in reader:
        element = "string"
    else:
        element = re.search(r"Get\(flatbuffers.number_types.(\w+)Flags", reader)[1].lower()
    if "(self, j)" in reader:
        return f"[{element}]"
    enums = [enum for enum, fields in ENUM_FIELDS.items() if {field, f"{table}.{field}"} & set(fields.split())]
    return enums[0] if enums and is_scalar else element


def fields(table: str) -> dict[str, list[Any]]:
    """For each field: its slot, its type, how a scalar is stored, and a scalar's default."""
    found = {}
    for method, reader in vars(CLASSES[table]).items():
        if adder := getattr(generated, f"{table}Add{method}", None):
            stored, slot, default = re.search(r"Prepend(\w+)Slot\((\d+), .*, (.*)\)", inspect.getsource(adder)).groups()
            field = re.sub(r"(?<=.)(?=[A-Z])|(?<=Options)(?=2)", "_", method).lower()
            is_scalar = stored != "UOffsetTRelative"
            found[field] = [int(slot), kind(table, field, inspect.getsource(reader), is_scalar)]
            found[field] += [stored.lower(), json.loads(default)] if is_scalar else []
    return found


def generate() -> str:
    """JSON with one line for each enum and table."""
    tables = {name: fields(name) for name, found in CLASSES.items() if hasattr(found, "GetRootAs")}
    enums = {name: members(name) for name in sorted({*ENUM_FIELDS, *UNION_FIELDS.values()})}
    by_spelling = {name.lower(): name for name in tables}
    options = {op: by_spelling.get(op.replace("_", "").lower() + "options") for op in enums["BuiltinOperator"]}
    options |= {op: table for table, ops in SHARED_OPTIONS.items() for op in ops.split()}
    parts = {"enums": enums, "tables": tables, "options": {op: table for op, table in options.items() if table}}

    def lines(part: dict[str, Any]) -> str:
        return ",\n".join(f'"{name}":{json.dumps(entry, separators=(",", ":"))}' for name, entry in part.items())

    return "{" + ",\n".join(f'"{name}":{{\n{lines(part)}\n}}' for name, part in parts.items()) + "}\n"


if __name__ == "__main__":
    TARGET.write_text(generate(), encoding="utf-8")
