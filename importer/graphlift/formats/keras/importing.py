"""The driver: applies the table's rows to a model's steps, and carries masks, weights and state between them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphlift import ops
from graphlift.errors import ModelError, OpError, UnsupportedError
from graphlift.formats.keras.calls import LayerCall, Masked, UnknownFunctionError, compute_dtype
from graphlift.formats.keras.config import leaves, map_nest
from graphlift.formats.keras.layers import INPUT, Layer, input_shape
from graphlift.formats.keras.steps import Step, Tensor, by_depth, running_order, steps_of
from graphlift.formats.keras.tables import LAMBDA, OPERATION, TF_FUNCTION
from graphlift.formats.keras.variables import is_quantized
from graphlift.ir import Array, Type, Value, coming_from, dtypes
from graphlift.mapping.table import Row, SourceNode

# Keys that only training or building reads, and those that the driver reads itself.
_HINTS = re.compile(
    r"\w+_(initializer|regularizer|constraint)|name|trainable|dtype|autocast|seed|rng_type|force_generator|training|mask"
    r"|(batch_)?input_shape|batch_shape"
)
_LAMBDA_KEYS = re.compile("(function|output_shape|mask)(_type|_module)?|module|arguments")
# These compute in the dtype of their inputs, or cast them themselves.
_NO_AUTOCAST = re.compile(
    r"TensorFlowOpLayer|(Reversible)?Embedding|(Batch|Layer|Group|RMS)Normalization|\w+Lookup|Hashing"
    r"|HashedCrossing|Discretization|CategoryEncoding"
)

# From a layer that has no row, its arguments and its keywords, to its results; or None if it cannot help either.
Fallback = Callable[[Layer, list[Any], dict[str, Any]], list[Masked] | None]


class Importer:
    """One import, in the current scope."""

    def __init__(self, release: tuple[int, int], fed: Mapping[str, Value], fallback: Fallback) -> None:
        """`fed` replaces weights and first states, by name."""
        self.release, self.version, self._fed, self._fallback = release, release[0], fed, fallback
        self.unmasked: set[Value] = set()  # tensors whose masks a layer has taken away
        self._was_training = False
        self.weights: dict[str, Value] = {}
        self.first_states: dict[str, Type] = {}
        self.states: dict[str, Value] = {}

    def weight(self, name: str, array: Array) -> Value:
        if name not in self.weights:
            self.weights[name] = self._fed[name] if name in self._fed else Value.of(array)
        return self.weights[name]

    def state(self, name: str, zeros: Value) -> Value:
        self.first_states.setdefault(name, zeros.type)
        return self.states.get(name, self._fed.get(name, zeros))

    def run(self, outputs: Sequence[Tensor], tensors: dict[Tensor, Masked]) -> list[Masked]:
        """Add to `tensors`, which holds the inputs, all that `outputs` need."""

        def look_up(item: Any) -> Any:
            if isinstance(item, Tensor) and item not in tensors:
                raise ModelError(f"the layer {item.step.name!r} has no output {item.index}")
            if not isinstance(item, Tensor):
                return item
            return Masked(tensors[item].value) if tensors[item].value in self.unmasked else tensors[item]

        for step in by_depth(running_order(outputs, set(tensors))):
            with coming_from(step.origin):
                results = self._run_step(step, *map_nest(look_up, [step.arguments, step.keywords]))
                if step.has_one_output and len(results) != 1:
                    raise UnsupportedError(f"a layer of a Sequential model must have 1 output, not {len(results)}")
                for index, result in enumerate(results):
                    if not isinstance(result, Masked):
                        raise OpError(f"its row must return tensors, not {type(result).__name__}")
                    tensors.setdefault(Tensor(step, index), result)
        return [look_up(tensor) for tensor in outputs]

    def _run_step(self, step: Step, arguments: list[Any], keywords: dict[str, Any]) -> list[Any]:
        if step.layer.network:
            return arguments
        if step.layer.kind != INPUT:
            return self.apply(step.layer, step.path, arguments, keywords)
        if step.is_input:
            raise ModelError("it is not one of the model's inputs")
        return [_conformed(step.layer, arguments[0], keywords.get("mask"))]

    def apply(self, layer: Layer, path: str, arguments: list[Any], keywords: dict[str, Any]) -> list[Any]:
        """Call a layer. Tensors come and go as `Masked`."""
        if layer.network:
            return self._apply_model(layer, path, arguments, keywords)
        row = None if is_quantized(layer) else layer.row()
        try:
            if row:
                return self._apply_row(row, layer, path, arguments, keywords)
            refusal = UnsupportedError("quantised layers are not supported" if is_quantized(layer) else "it has no row")
        except UnknownFunctionError as error:
            refusal = error
        if any(f"{path}/{name}" in self._fed for name in layer.variables):
            raise UnsupportedError("its weights cannot be replaced, because it has no row")
        if (results := self._fallback(layer, arguments, keywords)) is None:
            raise refusal
        return results

    def _apply_model(self, model: Layer, path: str, arguments: list[Any], keywords: dict[str, Any]) -> list[Masked]:
        steps, inputs, outputs = steps_of(model, f"{path}/")
        for step in steps if keywords.get("training") else ():
            step.keywords.setdefault("training", True)
        given = zip(inputs, leaves(arguments), strict=True)
        return self.run(outputs, {tensor: _conformed(tensor.step.layer, x, None) for tensor, x in given})

    def _apply_row(
        self, row: Row, layer: Layer, path: str, arguments: list[Any], keywords: dict[str, Any]
    ) -> list[Any]:
        is_function = layer.domain in (OPERATION, TF_FUNCTION)
        if self.version == 2 and not is_function and len(arguments) == 1 and _is_list_of_one(arguments[0]):
            arguments = arguments[0]  # Keras 2 saves one tensor as a list of one
        is_training = self._is_training(keywords.get("training"))
        call = LayerCall(self, layer, path, _masks(arguments, keywords), is_training, _gives_mask(keywords))
        casts = not is_function and layer.config.get("autocast", True) and not _NO_AUTOCAST.fullmatch(layer.kind)
        dtype = compute_dtype(layer) if casts else dtypes.BOOL

        def plain(item: Any) -> Any:
            if not isinstance(item, Masked):
                return item
            is_cast = dtypes.kind(item.value.dtype) == dtypes.kind(dtype) == "f"
            return item.value.astype(dtype) if is_cast else item.value

        own_masks = {f"{key}_mask": x.mask for key, x in keywords.items() if isinstance(x, Masked)}
        keywords = {key: mask for key, mask in own_masks.items() if key in row.keywords} | {
            key: map_nest(plain, x) for key, x in keywords.items() if x is not None or key not in own_masks
        }
        inputs, attrs = _bind(row, map_nest(plain, arguments), _config(layer) | keywords)
        returned = row.apply(SourceNode(path, layer.op, 0, self.version), inputs, attrs, {"layer": call})
        return [Masked(x) if isinstance(x, Value) else x for x in leaves(returned)]

    def _is_training(self, given: bool | None) -> bool:
        """Keras 3 overrides what a call says until 3.16. From then on it also holds for the layers that run later."""
        if self.release < (3, 16):
            return self.version == 2 and bool(given)
        self._was_training = self._was_training if given is None else bool(given)
        return self._was_training


def _is_list_of_one(argument: Any) -> bool:
    return isinstance(argument, list) and len(argument) == 1


def _config(layer: Layer) -> dict[str, Any]:
    config = dict(layer.config)
    if layer.domain == TF_FUNCTION:  # its own dtype is not the function's parameter
        del config["function"]
        config.pop("dtype", None)
    if layer.domain == LAMBDA:
        config = {key: x for key, x in config.items() if not _LAMBDA_KEYS.fullmatch(key)} | (
            config.get("arguments") or {}
        )
    return config


def _gives_mask(keywords: Mapping[str, Any]) -> bool:
    return any(isinstance(x, Masked) for x in leaves(keywords.get("mask")))


def _masks(arguments: list[Any], keywords: Mapping[str, Any]) -> list[Value | None]:
    """Those that the call gives, or else those that its tensors carry."""
    carried = [x.mask for x in leaves(arguments) if isinstance(x, Masked)]
    given = [x.value if isinstance(x, Masked) else None for x in leaves(keywords.get("mask"))]
    return given + carried[len(given) :] if _gives_mask(keywords) else carried


def _bind(row: Row, arguments: list[Any], named: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The row's inputs and attributes. A call may have given an input by name."""
    code = getattr(row.function, "__code__", None)
    names = code.co_varnames[: code.co_argcount] if code else ()
    defaults = dict(zip(names[::-1], (getattr(row.function, "__defaults__", None) or ())[::-1]))
    inputs = list(arguments)
    for name in names[len(arguments) :]:
        if name not in named and name not in defaults:
            raise OpError(f"the argument {name} is missing")
        inputs.append(named.pop(name) if name in named else defaults[name])
    # Newer versions add keys that are None unless their feature is used.
    return inputs, {
        key: x for key, x in named.items() if key in row.keywords or not (x is None or _HINTS.fullmatch(key))
    }


def _conformed(declared: Layer, given: Any, mask: Masked | None) -> Masked:
    """What a nested model makes of an input: Keras casts it, and adds or drops a last axis of 1 to fit the rank."""
    if not isinstance(given, Masked):
        raise UnsupportedError(f"a nested model's input must be a tensor, not {given!r:.60}")
    x, shape = given.value, input_shape(declared)
    if shape and x.shape is not None:
        if x.rank == len(shape) + 1 and x.shape[-1] == 1:
            x = ops.squeeze(x, [-1])
        elif x.rank == len(shape) - 1 and shape[-1] == 1:
            x = ops.expand_dims(x, [-1])
    if shape and not declared.config.get("implied"):
        x = x.astype(compute_dtype(declared))
    return Masked(x, mask.value if mask else given.mask)
