"""Which of a file's arrays belongs to which layer. Keras saves them by position, so the order of each class matters."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from graphlift.errors import ModelError
from graphlift.formats.keras.layers import INPUT, Layer, is_built_in
from graphlift.ir import Array

_DENSE = "kernel bias?use_bias"
_CELL = "kernel recurrent_kernel bias?use_bias"
_AFFINE = "gamma?scale beta?center"

# Each class's variables in Keras's order. `?key` makes one depend on the config, and `!` marks those never trained.
_VARIABLES = {
    r"(Ternary)?Dense|Conv(olution)?\dD(Transpose)?|DepthwiseConv\dD|LocallyConnected\dD": _DENSE,
    r"SeparableConv\dD": "depthwise_kernel pointwise_kernel bias?use_bias",
    "EinsumDense": "kernel bias?bias_axes",
    "Embedding": "embeddings",
    "ReversibleEmbedding": "embeddings reverse_embeddings?untied",
    "PReLU": "alpha",
    "(SimpleRNN|GRU|LSTM)Cell|CuDNN(GRU|LSTM)": _CELL,
    r"SimpleRNN|GRU|LSTM|ConvLSTM\dD": " ".join(f"cell/{name}" for name in _CELL.split()),
    "(Sync)?BatchNormalization(V[12])?": f"{_AFFINE} !moving_mean !moving_variance"
    " !moving_stddev?renorm !renorm_mean?renorm !renorm_stddev?renorm",
    "(Layer|Group)Normalization": _AFFINE,
    "RMSNormalization": "scale",
    "SpectralNormalization": "!vector_u",
    "Normalization": "!mean?adapted !variance?adapted !count?adapted",
    "Discretization": "!summary?keeps_summary",
    "Attention": "scale?use_scale concat_score_weight?concatenates",
    "AdditiveAttention": "scale?use_scale",
    "STFTSpectrogram": "real_kernel?has_real imag_kernel?has_imag",
    "LayerScale": "gamma",
    "MultiHeadAttention|Group(ed)?QueryAttention": "query_dense/kernel query_dense/bias?use_bias"
    " key_dense/kernel key_dense/bias?use_bias gate_dense/kernel?use_gate gate_dense/bias?gate_bias"
    " value_dense/kernel value_dense/bias?use_bias output_dense/kernel output_dense/bias?use_bias",
}
_CLASS_NAMES = {"GroupQueryAttention": "GroupedQueryAttention"}  # where the config has another name for it

NamedArrays = Sequence[tuple[str, Array]]


class Slot(NamedTuple):
    layer: Layer
    name: str
    is_trainable: bool


def _conditions(config: Mapping[str, Any]) -> dict[str, Any]:
    given = {"use_bias": True, "scale": True, "center": True, **config}
    return given | {
        "scale": given["scale"] or config.get("rms_scaling"),
        "center": given["center"] and not config.get("rms_scaling"),
        "untied": not config.get("tie_weights", True),
        "adapted": config.get("mean") is None,
        "keeps_summary": config.get("num_bins") is not None and config.get("bin_boundaries") is None,
        "concatenates": config.get("score_mode") == "concat",
        "has_real": config.get("mode") != "imag",
        "has_imag": config.get("mode") != "real",
        "gate_bias": config.get("use_gate") and given["use_bias"],
    }


def is_quantized(layer: Layer) -> bool:
    policy = layer.config.get("dtype")
    return "_from_" in str(policy) or (isinstance(policy, dict) and "mode" in (policy.get("config") or ()))


def _own_slots(layer: Layer) -> list[Slot] | None:
    """None for a layer whose variables are not known here, such as a custom one."""
    if layer.network or layer.domain or layer.kind == INPUT:
        return []
    if is_quantized(layer) or not is_built_in(layer.row()):
        return None
    spelled = next((names for kinds, names in _VARIABLES.items() if re.fullmatch(kinds, layer.kind)), "")
    conditions, entries = _conditions(layer.config), (entry.partition("?") for entry in spelled.split())
    return [Slot(layer, name.lstrip("!"), name[0] != "!") for name, _, key in entries if not key or conditions.get(key)]


def slots(layer: Layer, version: int) -> list[Slot]:
    """The known variables of a layer and of those in it. An .h5 file holds them in this order, trainable ones first."""
    found = [*(_own_slots(layer) or ()), *(slot for child in layer.children.values() for slot in slots(child, version))]
    if layer.config.get("trainable", True):
        return found
    found = trainable_first(found) if version == 2 and layer.network else found
    return [slot._replace(is_trainable=False) for slot in found]


def trainable_first(found: list[Slot]) -> list[Slot]:
    return sorted(found, key=lambda slot: not slot.is_trainable)


def assign_in_order(layer: Layer, saved: NamedArrays, version: int) -> None:
    """Share out what an .h5 file holds for one of the model's layers. Only a custom layer's go by their names."""
    unknown = [inner for inner in layer.walk() if _own_slots(inner) is None]
    known, everything = trainable_first(slots(layer, version)), saved
    for inner in unknown:
        is_alone = len(unknown) == 1 and not known
        is_own = [is_alone or f"/{inner.name}/" in f"/{name}" for name, _ in saved]
        for position, (_, array) in enumerate(pair for pair, own in zip(saved, is_own) if own):
            inner.variables[str(position)] = array
        saved = [pair for pair, own in zip(saved, is_own) if not own]
    keys: list[Any] = list(range(len(known)))
    if len(known) > len(saved):  # a layer that two nested models share is saved once
        keys = [(slot.layer.name, slot.name) for slot in known]
    arrays = dict(zip(dict.fromkeys(keys), (array for _, array in saved)))
    if len(set(keys)) == len(saved):
        _check_roles(layer, list(dict(zip(keys, known)).values()), [name for name, _ in saved])
        for slot, key in zip(known, keys):
            slot.layer.variables[slot.name] = arrays[key]
    elif unknown:
        assign_by_name(layer, everything)
    elif layer.kind != "Discretization":  # which keeps a summary only in some versions
        raise ModelError(
            f"the layer {layer.name!r} ({layer.kind}) has {len(known)} weights, but the file holds {len(saved)}. "
            "If its class is a custom one of that name, give it a row (see docs/keras.md)"
        )


def _role(name: str) -> str:
    """`kernel` for `conv/depthwise_kernel_1:0`."""
    return re.sub(r"(_\d+)?(:0)?$", "", name.rpartition("/")[2]).removeprefix("depthwise_")


def _check_roles(layer: Layer, known: list[Slot], names: list[str]) -> None:
    """A batch normalisation's four weights have one shape, so only their names can show that the order is wrong."""
    roles = {_role(slot.name) for slot in known}
    for slot, name in zip(known, names):
        if _role(name) in roles - {_role(slot.name)}:
            raise ModelError(
                f"the layer {layer.name!r} has {name!r} where the {slot.name} of {slot.layer.name!r} should be"
            )


def assign_by_name(layer: Layer, saved: NamedArrays) -> None:
    """TensorFlow.js lists a whole model's weights together, under names such as `dense/kernel`."""
    unused: dict[str, list[tuple[str, Array]]] = defaultdict(list)
    for name, array in saved:
        unused[_role(name)].append((f"/{name}", array))

    def assign(inner: Layer, owners: list[str]) -> None:
        for slot in _own_slots(inner) or ():
            part, candidates = slot.name.rpartition("/")[0], unused[_role(slot.name)]
            nearest = [f"{inner.name}/{part.removesuffix('_dense')}", *owners]
            # The nearest layer that a name mentions decides. Among its weights, the order does.
            matches = (i for owner in nearest for i, (path, _) in enumerate(candidates) if f"/{owner}/" in path)
            if (position := next(matches, None)) is not None:
                inner.variables[slot.name] = candidates.pop(position)[1]
        for key, child in inner.children.items():
            side = [key.removesuffix("layer") + child.name] if inner.kind == "Bidirectional" else []  # forward_lstm
            assign(child, [*side, child.name, *owners])

    assign(layer, [])
    for inner in layer.walk():
        if _own_slots(inner) is None:
            own = [array for name, array in saved if f"/{inner.name}/" in f"/{name}"]
            inner.variables = {str(position): array for position, array in enumerate(own)}


def assign_by_path(model: Layer, arrays: Mapping[str, Array], assets: Mapping[str, bytes], version: int) -> None:
    """Share out what a .keras file holds. Its paths follow attributes and classes: `/layers/dense_1/vars/0`."""
    groups: dict[str, dict[str, Array]] = defaultdict(dict)
    for path, array in arrays.items():
        group, _, key = _plain(path).rpartition("/vars/")
        groups[group][key] = array
    texts = {_plain(path): data for path, data in assets.items()}
    earlier: dict[tuple[str, str], list[Layer]] = defaultdict(list)

    def twin_of(layer: Layer) -> Layer | None:
        """The same layer where it first occurred, which is where its weights are."""
        twins = earlier[layer.name, layer.kind]
        twins = [twin for twin in twins if twin.shared_id == layer.shared_id] or twins
        return twins[0] if twins else None

    def assign(layer: Layer, path: str) -> None:
        _take_variables(layer, path, groups)
        if (vocabulary := texts.get(f"{path}/vocabulary.txt")) is not None:
            layer.assets["vocabulary.txt"] = vocabulary
        if not layer.variables and not layer.assets and (twin := twin_of(layer)):
            layer.variables, layer.assets = twin.variables, twin.assets
        else:
            earlier[layer.name, layer.kind].append(layer)
        counts = Counter[str]()
        for key, child in layer.children.items():
            if child.domain == "ops" or not (layer.network or layer.kind == "StackedRNNCells"):
                assign(child, f"{path}/{key}")
            elif version == 2 and child.shared_id and twin_of(child):  # Keras 2 does not count these
                assign(child, "shared")
            else:
                name = _snake_case(_CLASS_NAMES.get(child.kind, child.kind))
                counts[name] += 1
                numbered = name if counts[name] == 1 else f"{name}_{counts[name] - 1}"
                assign(child, f"{path}/{'layers' if layer.network else 'cells'}/{numbered}")

    assign(model, "")


def _plain(path: str) -> str:
    """Versions differ in whether an attribute is private, and in what a model's list of layers is called."""
    return path.replace("\\", "/").replace("/_layer_checkpoint_dependencies/", "/layers/").replace("/_", "/")


def _snake_case(name: str) -> str:
    return re.sub("([a-z])([A-Z])", r"\1_\2", re.sub("(.)([A-Z][a-z]+)", r"\1_\2", name)).lower()


def _take_variables(layer: Layer, path: str, groups: Mapping[str, dict[str, Array]]) -> None:
    own = _own_slots(layer)
    if own is None:
        layer.variables = dict(_everything_under(path, groups))
        return
    layer.variables = {key: array for key, array in groups.get(path, {}).items() if not key.isdecimal()}
    names: dict[str, list[str]] = defaultdict(list)
    for slot in own:
        names[f"{path}/{slot.name}".rpartition("/")[0]].append(slot.name)
    for group, wanted in names.items():
        saved = groups.get(group, {})
        if layer.kind == "SpectralNormalization" or not saved:
            continue  # the former needs none of its own at inference, and a shared layer's are elsewhere
        if saved.keys() != set(map(str, range(len(wanted)))):
            raise ModelError(f"the layer {layer.name!r} has {len(wanted)} weights, but the file holds {len(saved)}")
        layer.variables |= {name: saved[str(position)] for position, name in enumerate(wanted)}


def _everything_under(path: str, groups: Mapping[str, dict[str, Array]]) -> Iterator[tuple[str, Array]]:
    """A layer's own variables in order, and then those of its attributes by the alphabet."""
    for group in sorted(name for name in groups if f"{name}/".startswith(f"{path}/")):
        for key in sorted(groups[group], key=lambda key: (len(key), key)):
            yield f"{group}/{key}".removeprefix(f"{path}/"), groups[group][key]
