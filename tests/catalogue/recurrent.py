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
    layer("LSTM", *operands("LSTM"), direction="bidirectional").fails("the shape of r"),
    layer("GRU", *operands("GRU"), activations=["Sigmoid", "Swish"]).fails("no activation 'Swish'"),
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
