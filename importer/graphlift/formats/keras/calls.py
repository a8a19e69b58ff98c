"""What a row is given besides its inputs and config: one call of a layer, with its weights and masks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from graphlift.errors import ModelError, UnsupportedError
from graphlift.formats.keras.layers import Layer, parse_layer
from graphlift.ir import Dim, DType, Value, dtypes
from graphlift.ir.types import compatible, show

if TYPE_CHECKING:
    from graphlift.formats.keras.importing import Importer


@dataclass(frozen=True)
class Masked:
    """A tensor, and which of its steps count. Keras passes the mask on from layer to layer."""

    value: Value
    mask: Value | None = None


class UnknownFunctionError(UnsupportedError):
    """A layer's config names a function that is not Keras's own."""


def compute_dtype(layer: Layer) -> DType:
    """What the layer's dtype policy computes in."""
    policy = layer.config.get("dtype") or "float32"
    if isinstance(policy, dict):
        policy = policy["config"].get("name") or policy["config"].get("source_name") or "float32"
    return dtypes.as_dtype("float32" if policy == "_infer" else policy.rpartition("_from_")[2].removeprefix("mixed_"))


@dataclass
class LayerCall:
    """A row gets this for its keyword parameter `layer`."""

    _importer: Importer
    _layer: Layer
    _path: str
    masks: list[Value | None] = field(default_factory=list)  # one for each tensor among the inputs
    is_training: bool = False  # the model calls it with `training=True`, even for a prediction
    is_given_mask: bool = False  # the model calls it with `mask=`

    @property
    def name(self) -> str:
        return self._layer.name

    @property
    def version(self) -> int:
        """2 or 3: the major version of the Keras that saved the model."""
        return self._importer.version

    @property
    def release(self) -> tuple[int, int]:
        """That Keras's major and minor version."""
        return self._importer.release

    @property
    def config(self) -> dict[str, Any]:
        return self._layer.config

    @property
    def is_trainable(self) -> bool:
        return bool(self._layer.config.get("trainable", True))

    @property
    def dtype(self) -> DType:
        """What the layer computes in. Under mixed precision, that is narrower than its weights."""
        return compute_dtype(self._layer)

    @property
    def mask(self) -> Value | None:
        """The first input's."""
        return self.masks[0] if self.masks else None

    def masked(self, result: Value) -> Masked:
        """`result` with the first input's mask. A plain result has none."""
        return Masked(result, self.mask)

    def remove_masks(self, *inputs: Value) -> None:
        """Layers that run later find no mask on these."""
        self._importer.unmasked.update(inputs)

    @property
    def weights(self) -> list[Value]:
        """All of the layer's weights, in the file's order."""
        return [self.weight(name) for name in self._layer.variables]

    def has_weight(self, name: str) -> bool:
        return name in self._layer.variables

    def weight(self, name: str, shape: Sequence[Dim] | None = None, dtype: DType | None = None) -> Value:
        """A weight that must have `shape`. Floats are in `dtype`, by default the one that the layer computes in."""
        if name not in self._layer.variables:
            raise ModelError(f"the file lacks its weight {name!r}")
        value = self._importer.weight(f"{self._path}/{name}", self._layer.variables[name])
        if shape is not None and not compatible(value.shape, tuple(shape)):
            raise ModelError(f"its weight {name!r} must have the shape {show(shape)}, but has {show(value.shape)}")
        dtype = dtype or self.dtype  # which for an early Embedding layer is that of its indices
        return value.astype(dtype) if dtypes.kind(value.dtype) == dtypes.kind(dtype) == "f" else value

    def asset(self, name: str) -> bytes | None:
        return self._layer.assets.get(name)

    def inner(self, attribute: str) -> Layer:
        """The layer that this one wraps."""
        if attribute not in self._layer.children:
            raise ModelError(f"its config lacks the {attribute}")
        return self._layer.children[attribute]

    @property
    def inner_names(self) -> list[str]:
        return list(self._layer.children)

    def call_inner(self, attribute: str, *arguments: Any, **keywords: Any) -> list[Any]:
        """Apply a wrapped layer or model. `keywords` also replace entries of its config."""
        given = {"training": self.is_training, **keywords}
        return self._importer.apply(self.inner(attribute), f"{self._path}/{attribute}", list(arguments), given)

    def call_config(self, config: dict[str, Any], x: Value) -> Value:
        """Apply a layer that is spelled out in this one's config, such as an activation."""
        (y,) = self._importer.apply(parse_layer(config, self.version), self._path, [Masked(x)], {})
        value: Value = y.value
        return value

    def state(self, index: int, zeros: Value) -> Value:
        """What a stateful layer kept from its last call, or at first `zeros`."""
        return self._importer.state(f"{self._path}/state_{index}", zeros)

    def keep_state(self, index: int, value: Value) -> None:
        self._importer.states[f"{self._path}/state_{index}"] = value

    def refuse_training(self) -> None:
        if self.is_training:
            raise UnsupportedError("the model calls it with training=True, so that it is random even in a prediction")
