"""A model's config as a tree of layers, in one form for every version of Keras."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

from graphlift._limits import limits
from graphlift.errors import ModelError
from graphlift.formats.keras.config import Reference, decode, is_reference, leaves, map_nest, reference
from graphlift.formats.keras.tables import LAMBDA, OPERATION, TF_FUNCTION, keras
from graphlift.ir import Array
from graphlift.mapping.table import Row

INPUT = "InputLayer"
PACKAGES = {2: "tf_keras", 3: "keras"}  # by the version that each runs
_SEQUENCES = ("Sequential", "Pipeline")
_TF_OP_LAYERS = ("TFOpLambda", "SlicingOpLambda")
_OWN_PACKAGES = ("keras", "tf_keras", "keras_core")
_REGISTERED_BY_KERAS = {"Custom>CustomScaleLayer": "CustomScaleLayer"}
_OPERATION_MODULES = ("ops", "activations")


class Call(NamedTuple):
    """What a layer is called with. Tensors are references."""

    arguments: list[Any]
    keywords: dict[str, Any]


class Network(NamedTuple):
    """How a model's layers are connected. A layer's calls are counted from 0."""

    calls: dict[tuple[str, int], Call]
    inputs: Any  # a reference, or a list or dict of them
    outputs: Any


@dataclass(eq=False)
class Layer:
    """A layer, an operation or a model."""

    name: str
    kind: str  # its class
    config: dict[str, Any]  # without its children's
    module: str = ""  # where the file says; an .h5 file does not
    shared_id: int | None = None
    built_for: Any = None  # the shape of its input, where the file says
    domain: str = ""
    children: dict[str, Layer] = field(default_factory=dict)  # a model's by name, a wrapper's by attribute
    network: Network | None = None
    variables: dict[str, Array] = field(default_factory=dict)
    assets: dict[str, bytes] = field(default_factory=dict)

    @property
    def row_name(self) -> str:
        if self.domain == TF_FUNCTION:
            return str(self.config["function"])
        return self.name if self.domain == LAMBDA else self.kind

    @property
    def op(self) -> str:
        """What it is called in lists and messages."""
        return self.kind if self.domain in ("", LAMBDA) else f"{self.domain}.{self.row_name}"

    @property
    def is_custom(self) -> bool:
        """Whether the file says that its class is not Keras's own."""
        return ">" in self.kind or self.module.partition(".")[0] not in ("", *_OWN_PACKAGES)

    def row(self) -> Row | None:
        row = keras.find(self.row_name, domain=self.domain)
        if row is None and (self.domain == LAMBDA or ">" in self.kind):  # a registered class is package>Name
            row = keras.find(self.kind.rpartition(">")[2])
        return None if is_built_in(row) and self.is_custom else row  # a custom class may be named like Keras's own

    def walk(self) -> Iterator[Layer]:
        yield self
        for child in self.children.values():
            yield from child.walk()


def is_built_in(row: Row | None) -> bool:
    return row is not None and str(row.function.__module__).startswith(("graphlift.", "graphlift_mappings."))


def is_registered(package: str, name: Any, in_any_group: bool = True) -> bool:
    """Whether the user's code has registered this class or function with Keras, perhaps as `group>name`."""
    if not (isinstance(name, str) and sys.modules.get(package)):
        return False
    utils = sys.modules[package].utils
    names = [name, *(x for x in utils.get_custom_objects() if in_any_group and x.endswith(f">{name}"))]
    known = filter(None, map(utils.get_registered_object, names))
    return any(str(x.__module__).partition(".")[0] not in _OWN_PACKAGES for x in known)


def _module_of(entry: dict[str, Any]) -> str:
    """An .h5 file names no modules, but a class that the user has registered hides Keras's own of that name."""
    if entry.get("module"):
        return _text(entry["module"])
    is_users = any(is_registered(package, entry["class_name"], in_any_group=False) for package in PACKAGES.values())
    return "__main__" if is_users or entry.get("registered_name") else ""


def parse_layer(entry: dict[str, Any], version: int, depth: int = 0) -> Layer:
    limits.check("nesting", depth)
    config = entry["config"]
    config = {"layers": config} if isinstance(config, list) else dict(config)  # a Sequential before Keras 2.2.3
    kind, built = _text(entry["class_name"]), entry.get("build_config") or {}
    kind = _REGISTERED_BY_KERAS.get(kind, kind)
    layer = Layer(
        _text(entry.get("name") or config.get("name") or ("" if depth else "model")),
        kind,
        config,
        _module_of(entry),
        entry.get("shared_object_id"),
        decode(config.pop("build_input_shape", None) or built.get("input_shape")),
    )

    def parse_child(child: dict[str, Any]) -> Layer:
        return parse_layer(child, version, depth + 1)

    if kind in (*_SEQUENCES, "Functional", "Model") and not layer.is_custom:
        entries = config.pop("layers")
        for position, child in enumerate(map(parse_child, entries)):
            child.name = child.name or f"{child.kind.lower()}_{position}"  # a custom class may not save its name
            layer.children[child.name] = child
        if len(layer.children) != len(entries):
            raise ModelError(f"two layers of the model {layer.name!r} have the same name")
        layer.network = _chain(layer, version) if kind in _SEQUENCES else _network(layer, entries, version)
        return layer
    if kind == "Bidirectional":
        config["forward_layer"] = forward = config.pop("layer")
        if not config.get("backward_layer"):
            turned = forward["config"] | {"go_backwards": not forward["config"].get("go_backwards")}
            config["backward_layer"] = forward | {"config": turned}
    for key in ("layer", "forward_layer", "backward_layer", "cell"):
        if isinstance(config.get(key), dict) and "class_name" in config[key]:
            layer.children[key] = parse_child(config.pop(key))
    if kind == "StackedRNNCells":
        layer.children = {str(index): parse_child(cell) for index, cell in enumerate(config.pop("cells"))}
    layer.config = {key: decode(value) for key, value in config.items()}
    layer.domain = _domain(layer, version)
    return layer


def _text(name: Any) -> str:
    if not isinstance(name, str):
        raise ValueError(f"expected a name, not {name!r:.60}")
    return name


def _domain(layer: Layer, version: int) -> str:
    if layer.kind == "Lambda":
        return LAMBDA
    if layer.kind in _TF_OP_LAYERS:
        layer.config["function"] = _text(layer.config["function"])
        return TF_FUNCTION
    if version == 2 or "trainable" in layer.config or layer.is_custom or layer.kind == INPUT:
        return ""
    if layer.module:
        return OPERATION if set(layer.module.split(".")[1:3]) & set(_OPERATION_MODULES) else ""
    return OPERATION if keras.find(layer.kind, domain=OPERATION) else ""


def _chain(model: Layer, version: int) -> Network:
    """A Sequential model's network. It gains an input layer if it has none."""
    if not model.children:
        raise ModelError(f"the model {model.name!r} has no layers")
    first = next(iter(model.children.values()))
    if first.kind != INPUT:
        declaring = first
        while declaring.network:
            declaring = next(iter(declaring.children.values()))
        shape = input_shape(declaring) or model.built_for or first.built_for
        config = {"batch_shape": shape, "dtype": declaring.config.get("dtype"), "implied": True}
        name = f"{first.name}_input" if version == 2 else "input_layer"
        model.children = {name: Layer(name, INPUT, config), **model.children}
    tensors = [Reference(name, 0, 0) for name in model.children]
    calls = {(tensor.layer, 0): Call([before], {}) for before, tensor in pairwise(tensors)}
    return Network(calls, tensors[0], tensors[-1])


def input_shape(layer: Layer) -> Any:
    return layer.config.get("batch_shape") or layer.config.get("batch_input_shape")


def _network(model: Layer, entries: list[dict[str, Any]], version: int) -> Network:
    layers = model.children
    calls = {
        (name, index): Call(list(node["args"]), dict(node["kwargs"])) if _is_call(node) else _old_call(node, layers)
        for name, entry in zip(layers, entries)
        for index, node in enumerate(decode(entry["inbound_nodes"]))
    }
    inputs, outputs = (
        map_nest(reference, decode(model.config.pop(key)), is_reference) for key in ("input_layers", "output_layers")
    )
    # In some places a nested model's calls are counted from 1, because its own definition counts as the first.
    if version == 3:
        return Network(calls, inputs, _counted_from_zero(outputs, _functional_models(layers)))
    first: dict[str, int] = {}
    for tensor in leaves([[list(call) for call in calls.values()], outputs]):
        if isinstance(tensor, Reference):
            first[tensor.layer] = min(first.get(tensor.layer, 1), tensor.call)
    from_one = {name for name, call in first.items() if call == 1 and (name, 0) in calls and layers[name].children}
    calls = {key: Call(*_counted_from_zero(list(call), from_one)) for key, call in calls.items()}
    return Network(calls, inputs, _counted_from_zero(outputs, from_one))


def _functional_models(layers: dict[str, Layer]) -> set[str]:
    return {name for name, x in layers.items() if x.kind in ("Functional", "Model") or "output_layers" in x.config}


def _counted_from_zero(nest: Any, layers: set[str]) -> Any:
    def lowered(x: Any) -> Any:
        return replace(x, call=x.call - 1) if isinstance(x, Reference) and x.layer in layers and x.call else x

    return map_nest(lowered, nest)


def _is_call(node: Any) -> bool:
    return isinstance(node, dict) and node.keys() == {"args", "kwargs"}


def _old_call(node: Any, layers: dict[str, Layer]) -> Call:
    """Keras 2 lists the tensors of the first argument, each with a copy of the other arguments."""
    keywords: dict[str, Any] = {}

    def is_tensor(item: Any) -> bool:
        return is_reference(item) and item[0] in layers

    def is_entry(item: Any) -> bool:
        return is_reference(item) or (isinstance(item, list) and item[:2] == ["_CONSTANT_VALUE", -1])

    def first_argument(entry: Any) -> Any:
        given = entry[3] if is_entry(entry) and len(entry) > 3 else None
        keywords.update(map_nest(lambda x: reference(x) if is_tensor(x) else x, given or {}, is_tensor))
        return entry[2] if is_entry(entry) and entry[1] == -1 else reference(entry)

    return Call([map_nest(first_argument, node, is_entry)], keywords)
