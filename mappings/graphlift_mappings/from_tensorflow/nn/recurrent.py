"""TensorFlow's fused recurrent cells, and their gradient ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift import ops
from graphlift.ir import Value
from graphlift.mapping import SourceNode, tensorflow
from graphlift.ops.helpers import scan, transposed, vector, zeros_like


def _parts(x: Value, count: int) -> tuple[Value, ...]:
    return ops.split(x, vector(*[ops.shape(x)[-1] // count] * count), axis=-1)


@tensorflow.op("GRUBlockCell")
def gru_cell(x: Value, h: Value, w_gates: Value, w_new: Value, b_gates: Value, b_new: Value) -> list[Value]:
    reset, update = _parts(ops.sigmoid(ops.concat(x, h, axis=1) @ w_gates + b_gates), 2)
    new = ops.tanh(ops.concat(x, h * reset, axis=1) @ w_new + b_new)
    return [reset, update, new, update * (h - new) + new]


@tensorflow.op("LSTMBlockCell")
def lstm_cell(
    x: Value,
    c: Value,
    h: Value,
    w: Value,
    wci: Value,
    wcf: Value,
    wco: Value,
    b: Value,
    *,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> list[Value]:
    i, new, f, o = _parts(ops.concat(x, h, axis=-1) @ w + b, 4)
    if use_peephole:
        i, f = i + c * wci, f + c * wcf
    i, new, f = ops.sigmoid(i), ops.tanh(new), ops.sigmoid(f + forget_bias)
    c = i * new + f * c
    if cell_clip > 0:
        c = ops.clip(c, -cell_clip, cell_clip)
    o, squashed = ops.sigmoid(o + c * wco if use_peephole else o), ops.tanh(c)
    return [i, c, f, o, new, squashed, o * squashed]


def _reordered(gates: Value, old: str, new: str) -> Value:
    parts = dict(zip(old, _parts(gates, 4)))
    return ops.concat(*(parts[gate] for gate in new), axis=-1)


def _first(x: Value, steps: Value) -> Value:
    return ops.slice_at(x, [0, 0, 0], vector(steps, -1, -1))


def _unused_steps(x: Value, steps: Value) -> Value:
    """The padding that gives a result of only the first `steps` the length of `x`."""
    return ops.reshape(vector(0, ops.shape(x)[0] - steps, [0] * 4), [3, 2])


@tensorflow.op("BlockLSTM", "BlockLSTMV2", to=ops.lstm)
def block_lstm(
    steps: Value,
    x: Value,
    c: Value,
    h: Value,
    w: Value,
    wci: Value,
    wcf: Value,
    wco: Value,
    b: Value,
    *,
    node: SourceNode,
    cell_clip: float,
    forget_bias: float = 0.0,
    use_peephole: bool = False,
) -> list[Value]:
    if node.op == "BlockLSTMV2":
        w, b = _reordered(w, "ifco", "icfo"), _reordered(b, "ifco", "icfo")
    unused = _unused_steps(x, steps)
    x, c, h, size = _first(x, steps), c[None], h[None], ops.shape(b)[0] // 4

    weights, (bi, bc, bf, bo) = ops.transpose(_reordered(w, "icfo", "iofc"), perm=(1, 0))[None], _parts(b, 4)
    bias = ops.concat(bi, bo, bf + forget_bias, bc, zeros_like(b))[None]
    peepholes = ops.concat(wci, wco, wcf)[None] if use_peephole else None
    inputs = x, weights[..., :-size], weights[..., -size:], bias, None, h, c, peepholes
    hs, _, _, cs = (y[:, 0] for y in ops.lstm(*inputs, cell_clip=max(cell_clip, 0.0), keep_cells=True))

    # Few graphs read the gates. Given the states, those of all steps follow at once.
    before = ops.concat(c, cs)[:-1], ops.concat(h, hs)[:-1]
    options: dict[str, Any] = {"forget_bias": forget_bias, "cell_clip": cell_clip}
    i, _, f, o, new, squashed, _ = lstm_cell(x, *before, w, wci, wcf, wco, b, use_peephole=use_peephole, **options)
    return [ops.pad(y, unused) for y in (i, cs, f, o, new, squashed, hs)]


@tensorflow.op("GRUBlockCellGrad")
def gru_cell_gradient(x: Value, h: Value, w_gates: Value, w_new: Value, *others: Value) -> list[Value]:
    _, _, reset, update, new, dh = others
    features = ops.shape(x)[1]
    d_new = dh * (1 - update) * (1 - new * new)
    from_new = d_new @ transposed(w_new)
    d_recalled = from_new[:, features:]
    d_gates = ops.concat(d_recalled * h * reset * (1 - reset), dh * (h - new) * update * (1 - update), axis=1)
    from_gates = d_gates @ transposed(w_gates)
    dx = (from_gates + from_new)[:, :features]
    return [dx, from_gates[:, features:] + d_recalled * reset + dh * update, d_new, d_gates]


def _step_back(
    c_before: Value, gates: Sequence[Value], dc: Value, dh: Value, peepholes: Sequence[Value] | None
) -> tuple[Value, Value]:
    """The gradients of the cell state before a step, and of its gates' inputs. Like TensorFlow's, it ignores clips."""
    i, f, o, new, squashed = gates
    do = o * (1 - o) * dh * squashed
    dc = (1 - squashed * squashed) * dh * o + dc
    if peepholes:
        dc += do * peepholes[2]
    di, df = i * (1 - i) * dc * new, f * (1 - f) * dc * c_before
    d_gates = ops.concat(di, (1 - new * new) * dc * i, df, do, axis=-1)
    return dc * f + di * peepholes[0] + df * peepholes[1] if peepholes else dc * f, d_gates


def _peephole_gradients(d_gates: Value, c_before: Value, c: Value, use_peephole: bool) -> list[Value]:
    di, _, df, do = _parts(d_gates, 4)
    sums = [ops.reduce_sum(x, list(range(c.rank - 1))) for x in (di * c_before, df * c_before, do * c)]
    return sums if use_peephole else [zeros_like(x) for x in sums]


@tensorflow.op("LSTMBlockCellGrad")
def lstm_cell_gradient(*inputs: Value, use_peephole: bool) -> list[Value]:
    _, c_before, _, _, *peepholes, _, i, c, f, o, new, squashed, dc, dh = inputs
    dc, d_gates = _step_back(c_before, (i, f, o, new, squashed), dc, dh, peepholes if use_peephole else None)
    return [dc, d_gates, *_peephole_gradients(d_gates, c_before, c, use_peephole)]


@tensorflow.op("BlockLSTMGrad", "BlockLSTMGradV2")
def block_lstm_gradient(
    steps: Value, x: Value, c: Value, h: Value, w: Value, *others: Value, node: SourceNode, use_peephole: bool
) -> list[Value]:
    order = "ifco" if node.op == "BlockLSTMGradV2" else "icfo"
    peepholes, b, features = others[:3] if use_peephole else None, others[3], ops.shape(x)[2]
    i, cs, f, o, new, squashed, hs, dcs, dhs = (_first(y, steps) for y in others[4:])
    c_before, h_before = ops.concat(c[None], cs)[:-1], ops.concat(h[None], hs)[:-1]
    weights = transposed(_reordered(w, order, "icfo"))
    from_x, from_h = weights[:, :features], weights[:, features:]

    def step(c_before: Value, dc_here: Value, dh_here: Value, *rest: Value) -> list[Value]:
        *gates, _, dc, dh = rest
        dc, d_gates = _step_back(c_before, gates, dc + dc_here, dh + dh_here, peepholes)
        return [d_gates, dc, d_gates @ from_h]

    start = [zeros_like(y) for y in (ops.tile(c, [1, 4]), c, h)]
    (d_gates,), (_, dc, dh) = scan(step, [c_before, dcs, dhs, i, f, o, new, squashed], start, backwards=True)
    rows = ops.reshape(_reordered(d_gates, "icfo", order), vector(-1, ops.shape(b)))
    seen = ops.reshape(ops.concat(_first(x, steps), h_before, axis=2), vector(-1, ops.shape(w)[0]))
    dx, dw, db = ops.pad(d_gates @ from_x, _unused_steps(x, steps)), transposed(seen) @ rows, ops.reduce_sum(rows, [0])
    return [dx, dc, dh, dw, *_peephole_gradients(d_gates, c_before, cs, use_peephole), db]
