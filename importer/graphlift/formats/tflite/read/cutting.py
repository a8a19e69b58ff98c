"""A part of a model as a file of its own, for an engine to run. The operators stay as the file has them."""

from __future__ import annotations

from collections.abc import Sequence

from graphlift.formats.tflite import flatbuffer
from graphlift.formats.tflite.flatbuffer import Table
from graphlift.formats.tflite.read.source import TfliteSource
from graphlift.formats.tflite.read.tensors import Tensor


def file_between(source: TfliteSource, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> bytes:
    """The model with its first subgraph leading from `inputs` to `outputs`, which keep their indices and names."""
    model, fed = source.model, set(inputs)
    buffers: list[Table] = [{}]

    def with_own_data(tensor: Tensor) -> Table:
        """Offsets into the old file would mean nothing in the new one."""
        is_stored = tensor.is_stored and tensor not in fed
        if is_stored:
            buffers.append({"data": model.storage.bytes_of(tensor.table)})
        return tensor.table | {"name": tensor.name, "buffer": is_stored * (len(buffers) - 1), "external_buffer": 0}

    starts = [operator for operator in source.subgraph.operators if operator.op == "CALL_ONCE"]
    operators = [*starts, *source.needed(outputs, fed)]
    called = {index for operator in model.walk(operators) for index in operator.callees}
    used = {*inputs, *outputs, *(t for op in operators for t in (*op.operands, *op.outputs, *op.intermediates))}
    used |= {tensor for tensor in source.subgraph.tensors if tensor.table["type"] == "FLOAT16"}  # blocks' scales
    tensors = [with_own_data(tensor) if tensor in used else {} for tensor in source.subgraph.tensors]

    def written_to(tensor: Tensor) -> int:
        """An operator that is still needed for another output must not overwrite a feed."""
        if tensor not in fed:
            return tensor.index
        tensors.append(tensors[tensor.index] | {"name": None})
        return len(tensors) - 1

    first = {
        "operators": [op.table | {"outputs": list(map(written_to, op.outputs))} for op in operators],
        "tensors": tensors,
        "inputs": [tensor.index for tensor in inputs],
        "outputs": [tensor.index for tensor in outputs],
    }
    others: list[Table] = [
        model.table["subgraphs"][index] | {"tensors": list(map(with_own_data, subgraph.tensors))}
        if index in called
        else {"tensors": [], "inputs": [], "outputs": [], "operators": []}
        for index, subgraph in enumerate(model.subgraphs)
    ]
    codes = {operator.table["opcode_index"] for operator in model.walk(operators)}
    return b"".join(
        flatbuffer.encode(
            {
                "version": model.table["version"],
                # An engine refuses a file for any op that it lists, used or not.
                "operator_codes": [c if i in codes else {} for i, c in enumerate(model.table["operator_codes"] or ())],
                "subgraphs": [first, *others[1:]],
                "buffers": buffers,
            }
        )
    )
