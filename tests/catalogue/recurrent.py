import numpy as np

from tests.catalogue.case import const, floats, onnx, tf

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
LENGTHS = np.int32([4, 0, 2])


def small(*shape, dtype="float32"):
    return floats(*shape, low=-1, high=1, dtype=dtype)


def operands(op, sides=1, lengths=None, time=4, dtype="float32"):
    """For a batch of 3, with 2 features and a state of 3."""
    width = 3 * GATES[op]
    weights = [small(sides, *shape, dtype=dtype) for shape in ((width, 2), (width, 3), (2 * width,))]
    states = [small(sides, 3, 3, dtype=dtype) for _ in range(1 + (op == "LSTM"))]
    return [small(time, 3, 2, dtype=dtype), weights[0], const(weights[1]), weights[2], lengths, *states]


def layer(op, *inputs, **attributes):
    return onnx(op, *inputs, outputs=2 + (op == "LSTM"), hidden_size=3, **attributes)


def plain_rnn(x, w, r, h, f=np.tanh):
    history = [h := f(step @ w[0].T + h @ r[0].T) for step in x]
    return np.stack(history), h


def batch_first(x, w, r, h):
    history, h = plain_rnn(x.swapaxes(0, 1), w, r, h.swapaxes(0, 1))
    return history.transpose(2, 0, 1, 3), h.swapaxes(0, 1)


def gru_of_one_step(x, w, r):
    update, _, new = np.split(x @ w[0].T, 3, axis=-1)
    h = np.tanh(new) / (1 + np.exp(update))
    return h[None], h


def simple(dtype="float32"):
    x, w, r, h = (small(*shape, dtype=dtype) for shape in ((3, 3, 2), (1, 3, 2), (1, 3, 3), (1, 3, 3)))
    return x, w, r, None, None, h


def cell(*time):
    states = {name: small(2, 3) for name in ("cs_prev", "h_prev")}
    peepholes = {name: const(small(3)) for name in ("wci", "wcf", "wco")}
    return {"x": small(*time, 2, 4), "w": const(small(7, 12)), "b": const(small(12)), **states, **peepholes}


def recorded(*time):
    names = ["i", "cs", "f", "o", "ci", "co", "cs_grad", "h_grad", *["h"] * len(time)]
    return cell(*time) | {name: small(*time, 2, 3) for name in names}


def gru_cell():
    weights = {"w_ru": small(7, 6), "w_c": small(7, 3), "b_ru": small(6), "b_c": small(3)}
    return {"x": small(2, 4), "h_prev": small(2, 3), **weights}


CASES = [
    layer("RNN", *operands("RNN")[:3]),
    layer("RNN", *operands("RNN", 2, LENGTHS), direction="bidirectional", activations=["Relu", "Softsign"], clip=0.9),
    layer("RNN", *operands("RNN", time=0)),
    layer("RNN", *simple()[:5], small(3, 1, 3), layout=1).expect(batch_first),
    layer("RNN", *simple("float64"), opset=1, output_sequence=1).expect(plain_rnn),
    layer("RNN", *simple(), activations=["ThresholdedRelu"]).expect(
        lambda *inputs: plain_rnn(*inputs, f=lambda x: x * (x > 1))
    ),
    layer("GRU", *operands("GRU")[:3], opset=7),
    layer("GRU", small(1, 2, 2), small(1, 9, 2), small(1, 9, 3), opset=1).expect(gru_of_one_step),
    layer("GRU", *operands("GRU", 1, LENGTHS), direction="reverse", linear_before_reset=1),
    layer(
        "GRU",
        *operands("GRU", 2),
        direction="bidirectional",
        activations=["HardSigmoid", "Elu", "Sigmoid", "ScaledTanh"],
        activation_alpha=[0.3, 0.8, 1.2],
        activation_beta=[0.4, 0.7],
        clip=1.5,
    ),
    layer("LSTM", *operands("LSTM")[:3], opset=22),
    layer("LSTM", *operands("LSTM", dtype="float16")),
    layer("LSTM", *operands("LSTM", 2, LENGTHS), small(2, 9), direction="bidirectional", clip=0.8),
    layer(
        "LSTM",
        *operands("LSTM"),
        input_forget=1,
        activations=["Softplus", "LeakyRelu", "Affine"],
        activation_alpha=[0.1, 0.5],
        activation_beta=[0.2],
    ),
    layer("LSTM", *operands("LSTM", 1, np.int32([1, 5, 2]))).fails("lengths must be 0 to 4"),
    layer("LSTM", *operands("LSTM"), direction="bidirectional").fails("expected shapes of r"),
    layer("GRU", *operands("GRU"), activations=["Sigmoid", "Swish"]).fails("unknown activation 'Swish'"),
    tf("GRUBlockCell", **gru_cell()),
    tf("GRUBlockCellGrad", **gru_cell(), **{name: small(2, 3) for name in ("r", "u", "c", "d_h")}),
    tf("LSTMBlockCell", **cell(), use_peephole=True, cell_clip=0.5),
    tf("LSTMBlockCellGrad", **recorded(), use_peephole=True),
    # TensorFlow's gradient ignores the clip, and all results but the states.
    tf("BlockLSTM", seq_len_max=np.int64(3), **cell(3), use_peephole=True, cell_clip=0.5).unlike_tensorflow(),
    tf("BlockLSTMV2", seq_len_max=const(3), **cell(3)).unlike_tensorflow(),
    tf("BlockLSTMV2", seq_len_max=np.int64(4), **cell(3)).fails("cannot take 4"),
    tf("BlockLSTMGrad", seq_len_max=np.int64(3), **recorded(3), use_peephole=True),
    tf("BlockLSTMGradV2", seq_len_max=np.int64(3), **recorded(3), use_peephole=False),
]


def cudnn_parts(mode, layers, sides):
    """Each gate's weights, and then each gate's biases, for 2 features and a state of 3."""
    gates, widths = {"lstm": 4, "gru": 3}.get(mode, 1), [2] * sides + [3 * sides] * sides * (layers - 1)
    weights = [small(3, columns) for width in widths for columns in (width, 3) for _ in range(gates)]
    return weights, [small(3) for _ in weights]


def cudnn_step(mode, from_x, from_h, h, c):
    """The equations of cuDNN's manual."""
    total = from_x + from_h
    opened = 1 / (1 + np.exp(-total))
    if mode == "lstm":
        c = opened[1] * c + opened[0] * np.tanh(total[2])
        return opened[3] * np.tanh(c), c
    if mode == "gru":
        return (1 - opened[1]) * np.tanh(from_x[2] + opened[0] * from_h[2]) + opened[1] * h, c
    return np.tanh(total[0]) if mode == "rnn_tanh" else np.maximum(total[0], 0), c


def cudnn(op, mode, layers=1, sides=1, lengths=None, **attributes):
    """TensorFlow runs these only on a GPU."""
    weights, biases = cudnn_parts(mode, layers, sides)
    x, h, c = small(4, 3, 2), small(layers * sides, 3, 3), small(layers * sides, 3, 3)
    gates, y, last = len(weights) // (2 * len(h)), x, np.stack([h, c])
    for first in range(0, len(h), sides):
        below, y = y, np.zeros((4, 3, sides, 3), "f4")
        for side, item in np.ndindex(sides, 3):
            at = first + side
            w, r, b_w, b_r = (np.stack(p[(2 * at + i) * gates :][:gates]) for p in (weights, biases) for i in (0, 1))
            for time in range(4 if lengths is None else lengths[item])[:: -1 if side else 1]:
                state = last[:, at, item]
                state[:] = cudnn_step(mode, w @ below[time, item] + b_w, r @ state[0] + b_r, *state)
                y[time, item, side] = state[0]
        y = y.reshape(4, 3, -1)
    given, results = [x, h, c], [y, *last[: 1 + (mode == "lstm")]]
    if attributes.get("time_major") is False:
        given, results = ([array.swapaxes(0, 1) for array in arrays] for arrays in (given, results))
    attributes |= {} if lengths is None else {"sequence_lengths": lengths}
    params = const(np.concatenate([part.ravel() for part in weights + biases]))
    inputs = dict(zip(["input", "input_h", "input_c"], given), params=params, rnn_mode=mode)
    direction = ["unidirectional", "bidirectional"][sides - 1]
    return tf(op, len(results), **inputs, direction=direction, **attributes).expect(*results).static()


WEIGHTS, BIASES = cudnn_parts("gru", 2, 1)
PARAMS = np.concatenate([part.ravel() for part in WEIGHTS + BIASES])
SIZES = {"num_layers": const(2, "i4"), "num_units": const(3, "i4"), "input_size": const(2, "i4"), "rnn_mode": "gru"}
COUNTS = {"num_params_weights": 12, "num_params_biases": 12}

CASES += [
    cudnn("CudnnRNN", "lstm"),
    cudnn("CudnnRNN", "rnn_relu", layers=2, dropout=0.5, is_training=False),
    cudnn("CudnnRNN", "rnn_tanh", layers=2, dropout=0.5).fails("dropout between the layers"),
    cudnn("CudnnRNNV2", "gru", layers=2, sides=2),
    cudnn("CudnnRNNV3", "lstm", sides=2, lengths=np.int32([4, 1, 2])),
    cudnn("CudnnRNNV3", "gru", lengths=np.int32([4, 1, 2]), time_major=False),
    tf("CudnnRNNParamsSize", **SIZES, T="float32", S="int32").expect(np.int32([PARAMS.size])),
    tf("CudnnRNNCanonicalToParams", **SIZES, weights=WEIGHTS, biases=BIASES).expect(PARAMS),
    tf("CudnnRNNCanonicalToParamsV2", **SIZES, weights=WEIGHTS, biases=BIASES).expect(PARAMS),
    tf("CudnnRNNParamsToCanonical", **SIZES, params=PARAMS, num_params=12).expect(*WEIGHTS, *BIASES),
    tf("CudnnRNNParamsToCanonicalV2", **SIZES, params=PARAMS, **COUNTS).expect(*WEIGHTS, *BIASES),
]
