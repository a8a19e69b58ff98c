"""RNN, GRU and LSTM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.ir.types import merge_dims
from graphlift.mapping import SourceNode, onnx
from graphlift.ops.helpers import ACTIVATIONS, Activation, check, passes

# The alpha and beta that each activation takes, by default. ScaledTanh has no defaults.
_PARAMETERS: dict[str, tuple[float | None, ...]] = {
    "Affine": (1.0, 0.0),
    "Elu": (1.0,),
    "HardSigmoid": (0.2, 0.5),
    "LeakyRelu": (0.01,),
    "ScaledTanh": (None, None),
    "ThresholdedRelu": (1.0,),
}


def with_parameters(names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]) -> list[Activation]:
    """Each activation takes the next alpha, and the next beta, only if it has one."""
    supplies, spellings = (iter(alphas), iter(betas)), {name.lower(): name for name in ACTIVATIONS}
    activations: list[Any] = []
    for written in names:
        check(written.lower() in spellings, f"unknown activation {written!r}")
        name = spellings[written.lower()]
        parameters = list(map(next, supplies, _PARAMETERS.get(name, ())))
        check(None not in parameters, f"{name} needs an activation_alpha and an activation_beta")
        activations.append((name, *parameters))
    return activations


def limit_of(clip: float | None) -> float:
    check(clip is None or clip > 0, f"clip must be positive, not {clip}")
    return clip or 0.0


@onnx.op("RNN", to=ops.rnn, hints=["output_sequence"])
@onnx.op("GRU", to=ops.gru, hints=["output_sequence"])
@onnx.op("LSTM", to=ops.lstm, hints=["output_sequence"])
def layer(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    *others: Value | None,
    node: SourceNode,
    hidden_size: int | None = None,
    direction: str = "forward",
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    clip: float | None = None,
    layout: int = 0,
    linear_before_reset: int = 0,
    input_forget: int = 0,
) -> list[Value | None]:
    check(layout in (0, 1), f"layout must be 0 or 1, not {layout}")
    merge_dims(r.shape[-1] if r.shape else None, hidden_size, "the width of R and hidden_size")
    direction = "forward" if direction == "foward" else direction  # GRU 1 misspells its default
    if node.op == "RNN":  # the attribute's default lists two activations, even for one direction
        activations = activations[: len(passes(direction))]

    def swapped(x: Value | None) -> Value | None:
        return ops.transpose(x, perm=(1, 0, 2)) if layout and x is not None else x

    flags = {"linear_before_reset": linear_before_reset, "input_forget": input_forget}
    history, *states = getattr(ops, node.op.lower())(
        *(swapped(x), w, r, bias, lengths, *map(swapped, others[:2]), *others[2:]),
        direction=direction,
        activations=with_parameters(activations, activation_alpha, activation_beta),
        clip=limit_of(clip),
        **{name: True for name, is_set in flags.items() if is_set},
    )
    return [ops.transpose(history, perm=(2, 0, 1, 3)) if layout else history, *map(swapped, states)]
