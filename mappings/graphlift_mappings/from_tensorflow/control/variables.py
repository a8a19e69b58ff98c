"""Ref and resource variables. An assignment replaces the SSA value that the variable's handle holds."""

from __future__ import annotations

from graphlift import ops
from graphlift.errors import UnsupportedError
from graphlift.formats.tensorflow.resources import Handle, Variable, read, resource_name
from graphlift.ir import DType, Shape, Type, Value
from graphlift.ir.types import merge_shapes
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import check, provided
from graphlift_mappings.from_tensorflow.nn.fused import as_op

_SHAPES = "the shapes of the variable and of its update"
_REDUCTIONS = {
    "Update": "replace", "Add": "add", "Sub": "subtract", "Mul": "multiply", "Div": "divide", "Max": "max",
    "Min": "min",
}  # fmt: skip


@tensorflow.op("Variable", "VariableV2", "VarHandleOp")
def variable(*, dtype: DType, shape: Shape, container: str, shared_name: str, node: SourceNode) -> Variable:
    declared = Type(dtype, None if node.op == "Variable" and not shape else shape)
    return Variable(resource_name(node.name, container, shared_name), declared, is_ref=node.op != "VarHandleOp")


@tensorflow.op("TemporaryVariable", hints=["var_name"])
def temporary_variable(*, dtype: DType, shape: Shape, node: SourceNode) -> Variable:
    return Variable(node.name, Type(dtype, shape), is_ref=True, known_state=())


tensorflow.op("ReadVariableOp")(read)
tensorflow.op("DestroyTemporaryVariable", hints=["var_name"])(read)


@tensorflow.op("VarIsInitializedOp", "IsVariableInitialized", hints=["dtype"])
def is_initialized(handle: Handle) -> Value:
    return ops.constant(isinstance(handle, Value) or bool(handle.state))


@tensorflow.op("VariableShape")
def variable_shape(handle: Handle, *, out_type: DType) -> Value:
    return ops.shape(read(handle), dtype=out_type)


@tensorflow.op("DisableCopyOnRead")
def disable_copy_on_read(_handle: Handle) -> None:
    pass


def _assigned(handle: Handle, value: Value, node: SourceNode) -> list[Variable]:
    """An op on a ref variable returns that ref. An op on a resource variable returns nothing."""
    if not isinstance(handle, Variable):
        raise UnsupportedError("the target of the assignment must be a single variable")
    check(value.dtype == handle.type.dtype, f"a variable of {handle.type} cannot hold {value.type}")
    handle.state = (value,)
    return [handle] * node.outputs


def _fitting(old: Value, new: Value) -> Value:
    """`new`, which must have the shape of `old`."""
    merge_shapes(old.dims, new.dims, _SHAPES)
    return provided(new, ops.equal(ops.shape(old), ops.shape(new)), f"{_SHAPES} differ")


@tensorflow.op("Assign", "AssignVariableOp")
def assign(handle: Handle, value: Value, *, validate_shape: bool, node: SourceNode) -> list[Variable]:
    if validate_shape and isinstance(handle, Variable):
        merge_shapes(handle.type.shape, value.shape, _SHAPES)
        if handle.known_state:
            value = _fitting(handle.read(), value)
    return _assigned(handle, value, node)


@tensorflow.op("AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp")
def accumulate(handle: Handle, step: Value, *, node: SourceNode) -> list[Variable]:
    step = _fitting(old := read(handle), step)
    return _assigned(handle, old + step if "Add" in node.op else old - step, node)


@tensorflow.op(*(f"{prefix}Scatter{suffix}" for prefix in ("", "Resource") for suffix in _REDUCTIONS))
def scatter(handle: Handle, indices: Value, updates: Value, *, node: SourceNode) -> list[Variable]:
    old = read(handle)
    if not updates.shape:  # one update may serve for all
        updates = ops.broadcast(updates, ops.concat(ops.shape(indices), ops.shape(old)[1:]))
    reduction = _REDUCTIONS[node.op.rpartition("Scatter")[2]]
    new = ops.scatter_nd(old, ops.expand_dims(indices, [-1]), updates, reduction=reduction, wrap=False)
    return _assigned(handle, new, node)


@tensorflow.op(
    *(f"{prefix}ScatterNd{suffix}" for prefix in ("", "Resource") for suffix in ("Update", "Add", "Sub", "Max", "Min"))
)
def scatter_nd(
    handle: Handle, indices: Value, updates: Value, *, bad_indices_policy: str, node: SourceNode
) -> list[Variable]:
    op = f"TensorScatter{node.op.rpartition('ScatterNd')[2]}"
    new = as_op(op, node, read(handle), indices, updates, bad_indices_policy=bad_indices_policy)
    return _assigned(handle, new, node)


@tensorflow.op("StridedSliceAssign", "ResourceStridedSliceAssign")
def assign_slice(
    handle: Handle,
    *inputs: Value,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
    node: SourceNode,
) -> list[Variable]:
    masks = {
        "begin_mask": begin_mask, "end_mask": end_mask, "ellipsis_mask": ellipsis_mask, "new_axis_mask": new_axis_mask,
        "shrink_axis_mask": shrink_axis_mask,
    }  # fmt: skip
    return _assigned(handle, as_op("TensorStridedSliceUpdate", node, read(handle), *inputs, **masks), node)


@tensorflow.op("ResourceGather", hints=["validate_indices"])
def resource_gather(handle: Handle, indices: Value, *, batch_dims: int, node: SourceNode) -> Value:
    axis = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    return as_op("GatherV2", node, read(handle), indices, ops.constant(axis), batch_dims=axis)


@tensorflow.op("ResourceGatherNd")
def resource_gather_nd(handle: Handle, indices: Value, *, node: SourceNode) -> Value:
    return as_op("GatherNd", node, read(handle), indices)
