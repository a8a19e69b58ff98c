"""TensorFlow Lite files made by hand, and LiteRT's reference kernels to run them.

    lite("ADD", floats(2, 3), const(floats(3)), fused_activation_function="RELU")
    lite("MUL", coded(codes(4), 0.1, 3), coded(codes(4), 0.2), results=[Spec("int8", scale=0.5)])

An array is fed, one in `const` is stored, and None omits an input.
"""

import dataclasses
import struct
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from graphlift.formats.tflite import flatbuffer, schema
from graphlift.ir import dtypes


@dataclasses.dataclass(frozen=True)
class Spec:
    """A tensor. `fields` are further ones of its table, and `data` is stored in place of its array."""

    dtype: Any = "float32"
    scale: Any = None
    zero: Any = 0
    axis: int = 0
    array: Any = None
    is_stored: bool = False
    data: Any = None
    fields: dict = dataclasses.field(default_factory=dict)


def spec(x, **changes):
    given = x if isinstance(x, Spec) else Spec(np.asarray(x).dtype, array=np.asarray(x))
    return dataclasses.replace(given, **changes)


def const(x, dtype=None):
    """Python's integers become int32, and its floats float32."""
    if not isinstance(x, Spec | np.ndarray | np.generic):
        x = dtypes.as_array(x)
        x = x.astype(dtype or ("int32" if x.dtype == np.int64 else x.dtype))
    return spec(x, is_stored=True)


def coded(x, scale, zero=0, axis=0):
    return spec(x, scale=scale, zero=zero, axis=axis)


def variable(shape, dtype="float32", scale=None, zero=0):
    return Spec(dtype, scale, zero, fields={"is_variable": True, "shape": shape})


def _stored(array):
    if array.dtype != object:
        return array
    starts = np.cumsum([4 * (array.size + 2), *map(len, array.flat)])
    return struct.pack(f"<{array.size + 2}i", array.size, *starts) + b"".join(array.flat)


class File:
    def __init__(self):
        self.table = {"version": 3, "operator_codes": [], "subgraphs": [], "buffers": [{}], "signature_defs": []}

    def graph(self):
        return Subgraph(self)

    def __bytes__(self):
        return b"".join(flatbuffer.encode(self.table))


class Subgraph:
    """Tensors go by their indices. `feeds` has the array for each input, by its name."""

    def __init__(self, file):
        self.file, self.index, self.feeds = file, len(file.table["subgraphs"]), {}
        self.table = {"tensors": [], "operators": [], "inputs": [], "outputs": []}
        file.table["subgraphs"].append(self.table)

    def tensor(self, given, name=None):
        given, index, buffers = spec(given), len(self.table["tensors"]), self.file.table["buffers"]
        is_special = given.dtype in ("RESOURCE", "VARIANT")
        table = {
            "name": name or f"t{index}",
            "type": given.dtype if is_special else schema.to_tensor_type(dtypes.as_dtype(given.dtype)),
            "shape": () if given.array is None else given.array.shape,
        }
        if given.scale is not None:
            scale, zero = np.broadcast_arrays(np.ravel(given.scale), given.zero)
            table["quantization"] = {"scale": scale, "zero_point": zero, "quantized_dimension": given.axis}
        if given.is_stored:
            table["buffer"] = len(buffers)
            buffers.append({"data": _stored(given.array) if given.data is None else given.data})
        elif given.array is not None:
            self.feeds[table["name"]] = given.array
            self.table["inputs"].append(index)
        self.table["tensors"].append(table | given.fields)
        return index

    def parameter(self, dtype):
        self.table["inputs"].append(index := self.tensor(Spec(dtype)))
        return index

    def op(self, op, /, *inputs, results=("float32",), version=1, intermediates=(), custom=None, **options):
        """Returns the index of its one result, or those of all. A result is a dtype or a `Spec`."""
        name = op if op in schema.ENUMS["BuiltinOperator"] else "CUSTOM"
        number = min(schema.ENUMS["BuiltinOperator"].index(name), 127)
        codes = self.file.table["operator_codes"]
        codes.append({"builtin_code": name, "deprecated_builtin_code": number, "version": version})
        table = {
            "opcode_index": len(codes) - 1,
            "inputs": [-1 if x is None else x if type(x) is int else self.tensor(x) for x in inputs],
            "outputs": [self.tensor(y if isinstance(y, Spec) else Spec(y)) for y in results],
            "intermediates": list(map(self.tensor, intermediates)),
        }
        if name == "CUSTOM":
            codes[-1]["custom_code"] = op
            table["custom_options"] = bytes(flexbuffers.Dumps(options)) if custom is None else custom
        elif kind := schema.OPTIONS.get(op):
            table |= {f"{schema.options_field(kind)}_type": kind, schema.options_field(kind): options}
        self.table["operators"].append(table)
        return table["outputs"][0] if len(results) == 1 else table["outputs"]

    @property
    def name(self):
        code = self.file.table["operator_codes"][self.table["operators"][-1]["opcode_index"]]
        return code.get("custom_code", code["builtin_code"])

    def gives(self, *outputs):
        self.table["outputs"] = list(outputs)
        return self


def lite(op, /, *inputs, **options):
    """A subgraph of one op."""
    graph = File().graph()
    return graph.gives(*np.ravel(graph.op(op, *inputs, **options)).tolist())


def reference(model, kernels="BUILTIN_REF"):
    """A function that runs the model's bytes on a list of inputs. It keeps the state from call to call."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=OpResolverType[kernels])

    def run(inputs):
        for declared, x in zip(interpreter.get_input_details(), inputs, strict=True):
            if tuple(declared["shape"]) != x.shape:
                interpreter.resize_tensor_input(declared["index"], x.shape)
        interpreter.allocate_tensors()
        for declared, x in zip(interpreter.get_input_details(), inputs):
            interpreter.set_tensor(declared["index"], x)
        interpreter.invoke()
        return [interpreter.get_tensor(declared["index"]) for declared in interpreter.get_output_details()]

    return run
