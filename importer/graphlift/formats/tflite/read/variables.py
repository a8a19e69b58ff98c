"""A model's state: tensors that ops update in place, and resource variables. Each has a name that no tensor has."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

from graphlift.formats.tflite.read.model import Model, Operator
from graphlift.formats.tflite.read.tensors import Tensor


class Variables:
    def __init__(self, model: Model, taken: Container[str]) -> None:
        self._model, self._taken, self._given = model, taken, set[str]()
        tensors = [tensor for subgraph in model.subgraphs for tensor in subgraph.tensors if tensor.is_variable]
        self.of_tensor = {tensor: self._fresh(tensor.name) for tensor in tensors}
        self._of_resource: dict[tuple[str, str], str] = {}
        self._of_handle: dict[Tensor, str] = {}
        for operator in (operator for subgraph in model.subgraphs for operator in subgraph.operators):
            if operator.op == "VAR_HANDLE" and not operator.is_custom:
                self._of_handle |= dict.fromkeys(operator.outputs, self.of_resource(**operator.options))

    def of_resource(self, container: str | None, shared_name: str | None) -> str:
        key = container or "", shared_name or ""
        if key not in self._of_resource:
            self._of_resource[key] = self._fresh(":".join(filter(None, key)) or "variable")
        return self._of_resource[key]

    def _fresh(self, wish: str) -> str:
        name = wish
        while name in self._taken or name in self._given:
            name = f"{name}__{len(self._given)}"
        self._given.add(name)
        return name

    def assigned_by(self, operators: Iterable[Operator]) -> list[str]:
        """The variables that these operators, and those that they call, may change."""
        names: list[str] = []
        for operator in self._model.walk(operator for operator in operators if operator.op != "CALL_ONCE"):
            names += [self.of_tensor[t] for t in (*operator.operands, *operator.outputs) if t.is_variable]
            if operator.op == "ASSIGN_VARIABLE" and operator.operands:
                name = self._of_handle.get(operator.operands[0])  # a handle that a subgraph is given may be any
                names += self._of_resource.values() if name is None else [name]
        return list(dict.fromkeys(names))

    def is_touched_by(self, operator: Operator) -> bool:
        return any(_holds_state((*part.operands, *part.outputs)) for part in self._model.walk([operator]))

    def is_changed_by(self, operator: Operator) -> bool:
        fills_table = any(part.op == "HASHTABLE_IMPORT" for part in self._model.walk([operator]))
        return operator.op != "CALL_ONCE" and (fills_table or bool(self.assigned_by([operator])))


def _holds_state(tensors: Sequence[Tensor]) -> bool:
    return any(tensor.is_variable or tensor.is_resource for tensor in tensors)
