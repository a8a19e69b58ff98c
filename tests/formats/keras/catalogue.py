"""Keras models that use every row. Each has many outputs, because a model is slow to build and to save."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

CASES = {}


class Case(NamedTuple):
    build: Callable
    version: int
    suffixes: tuple
    is_exported: bool
    tolerance: float


def case(*versions, has_onnx=True, suffixes=(".keras", ".h5"), tolerance=1e-4, name=None):
    def register(build):
        for version in versions:
            CASES[f"{name or build.__name__}-keras{version}"] = Case(
                build, version, suffixes, has_onnx and version == max(versions), tolerance
            )
        return build

    return register


class Kit:
    """One version of Keras, and the inputs that a case has asked for."""

    def __init__(self, keras, version):
        self.keras, self.version, self.inputs, self.feeds = keras, version, [], {}
        self.random = np.random.default_rng(0)

    def __getattr__(self, name):
        kind = getattr(self.keras.layers, name)
        # With this dropout, Keras 2 does not trace a second version of the layer for GPUs, which takes a second.
        return partial(kind, recurrent_dropout=0.1) if name in ("GRU", "LSTM") and self.version == 2 else kind

    def fed(self, data, shape=None, **options):
        data = np.asarray(data)
        dtype = "string" if data.dtype.kind in "OU" else data.dtype.name
        shape = data.shape[1:] if shape is None else shape
        self.inputs.append(x := self.keras.Input(shape, dtype=dtype, name=f"x{len(self.inputs)}", **options))
        self.feeds[f"x{len(self.feeds)}"] = data.astype(object) if dtype == "string" else data
        return x

    def floats(self, *shape, is_open=False, **options):
        data = self.random.normal(size=(3, *shape)).astype("float32") * 2
        return self.fed(data, [*[None] * (len(shape) - 1), shape[-1]] if is_open else None, **options)

    def tokens(self):
        """With holes at either end and in the middle, and a sample that is all holes."""
        return self.fed(np.array([[3, 1, 2, 4, 0, 0], [0, 2, 0, 0, 1, 3], [0] * 6], "int32"), [None])


@case(2, 3)
def activations(k):
    x = k.floats(4, 6)
    names = [name for name in dir(k.keras.activations) if name[0] != "_"]
    names = [name for name in names if name not in ("get", "serialize", "deserialize", "threshold")]
    layers = [k.ReLU(), k.ReLU(6), k.ReLU(1.5, 0.1, 0.4), k.ReLU(None, 0.2), k.ReLU(2), k.LeakyReLU(0.1), k.ELU(0.7)]
    layers += [k.PReLU(), k.PReLU(shared_axes=[1]), k.Softmax(), k.Softmax(1), k.Softmax([1, 2])]
    layers += [k.ThresholdedReLU(0.5)] if k.version == 2 else []
    allowed = k.fed(k.random.random((3, 4, 6)) > 0.5)
    return [*(layer(x) for layer in [*map(k.Activation, names), *layers]), k.Softmax()(x, mask=allowed)]


@case(2, 3)
def dense(k):
    x, tokens = k.floats(4, 6), k.tokens()
    layers = [k.Dense(3), k.Dense(2, "hard_sigmoid", use_bias=False), k.Dense(2, k.LeakyReLU(0.4))]
    layers += [k.EinsumDense("abc,cde->abde", (4, 2, 3), "relu", "d"), k.EinsumDense("...c,cd->...d", 2)]
    layers += [k.Dropout(0.5), k.SpatialDropout1D(0.5), k.GaussianNoise(1), k.GaussianDropout(0.5), k.AlphaDropout(0.5)]
    layers += [k.ActivityRegularization(1, 1), k.Identity(), k.Flatten(), k.Flatten("channels_first")]
    layers += [k.Reshape([-1, 3]), k.Permute([2, 1]), k.Rescaling(2, 1), k.Rescaling([1, 2, 3, 4, 5, 6])]
    outputs = [k.RepeatVector(2)(k.floats(3)), k.Embedding(5, 2)(tokens), k.Flatten()(k.floats(4, 2, is_open=True))]
    return [*(layer(x) for layer in layers), *outputs]


@case(3, suffixes=[".keras"])
def newer_dense(k):
    x, tokens = k.floats(4), k.tokens()
    tied, untied = k.ReversibleEmbedding(5, 4, logit_soft_cap=2.0), k.ReversibleEmbedding(5, 4, tie_weights=False)
    layers = [k.TernaryDense(3), k.TernaryDense(3, 0.1), k.Dense(2, lora_rank=1), k.SpectralNormalization(k.Dense(2))]
    layers += [k.Pipeline([k.Rescaling(2), k.Dense(2), k.Dense(3)])]
    return [*(layer(x) for layer in layers), tied(tokens), tied(x, reverse=True), untied(x, reverse=True)]


def _windowed(k, rank, data_format, is_open=False):
    shape = [7, 6, 5][:rank]
    x = k.floats(*shape, 4, is_open=is_open) if data_format == "channels_last" else k.floats(4, *shape)
    form = {"data_format": data_format}

    def make(pattern, *arguments, **options):
        return getattr(k, pattern.format(rank))(*arguments, **options)

    layers = [
        make("Conv{}D", 2, 3, 2, "same", activation="relu", **form),
        make("Conv{}D", 2, 2, use_bias=False, **form),
    ]
    layers += [make("Conv{}D", 2, 2, dilation_rate=2, padding="causal" if rank == 1 and is_open else "same", **form)]
    layers += [
        make("Conv{}DTranspose", 2, size, 2, padding, **form) for size in (1, 3, 4) for padding in ("same", "valid")
    ]
    layers += [make("Conv{}DTranspose", 2, size, 3, "same", output_padding=1, **form) for size in (3, 4)]
    layers += [make("Conv{}DTranspose", 2, 3, 2, output_padding=1, **form)]
    for kind in ("Max", "Average"):
        layers += [make(kind + "Pooling{}D", 3, 2, "same", **form), make(kind + "Pooling{}D", 2, **form)]
        layers += [make("Global" + kind + "Pooling{}D", keepdims=kind == "Max", **form)]
        if k.version == 3 and not is_open:
            layers += [make("Adaptive" + kind + "Pooling{}D", 3, **form)]
    if rank < 3:
        layers += [make("DepthwiseConv{}D", 3, 2, "same", 2, **form), make("Conv{}D", 6, 2, groups=2, **form)]
        layers += [make("SeparableConv{}D", 3, 2, depth_multiplier=2, dilation_rate=2, **form)]
    if rank < 3 and k.version == 2 and not is_open:
        layers += [make("LocallyConnected{}D", 2, 3, 2, **form)]
    form, margins = ({}, (1, 2)) if rank == 1 else (form, [(1, 2), (0, 1), (2, 0)][:rank])
    layers += [make("ZeroPadding{}D", margins, **form), make("Cropping{}D", margins, **form)]
    layers += [make("UpSampling{}D", 3, **form), make("SpatialDropout{}D", 0.5, **form)]
    return [layer(x) for layer in layers]


@case(2, 3, suffixes=[".h5"])
def windows(k):
    return [y for rank in (1, 2, 3) for y in _windowed(k, rank, "channels_last")]


@case(3, suffixes=[".keras"])
def windows_of_open_sizes(k):
    return [y for rank in (1, 2) for y in _windowed(k, rank, "channels_last", is_open=True)]


@case(2, suffixes=[".keras"])
def windows_with_channels_first(k):
    return _windowed(k, 2, "channels_first")


@case(2, 3)
def normalization(k):
    x, adapted = k.floats(4, 6, 2), k.Normalization(axis=(1, 3))
    adapted.adapt(k.random.normal(size=(9, 4, 6, 2)).astype("float32"))
    layers = [k.BatchNormalization(axis) for axis in (1, 2, -1)] + [k.BatchNormalization(center=False, scale=False)]
    layers += [k.LayerNormalization(axis) for axis in (-1, [2, 3], [1, 3])] + [k.LayerNormalization(scale=False)]
    layers += [k.GroupNormalization(2, axis) for axis in (1, 2, -1)] + [k.GroupNormalization(-1, center=False)]
    layers += [k.UnitNormalization(), k.UnitNormalization([1, 2]), k.BatchNormalization(renorm=True), adapted]
    layers += [k.Normalization(mean=[1.0, 2.0], variance=[2.0, 0.5], invert=True), k.Normalization(None, 1.0, 2.0)]
    if k.version == 3:
        layers += [k.RMSNormalization(), k.RMSNormalization([2, 3]), k.LayerNormalization(rms_scaling=True)]
        return [layer(x) for layer in layers]
    return [*(layer(x) for layer in layers), k.BatchNormalization([1, 3])(x)]


@case(2, 3, suffixes=[".keras"])
def batch_statistics(k):
    return [k.BatchNormalization()(k.BatchNormalization()(k.floats(4, 2), training=True) * 2)]


@case(2, 3)
def merging(k):
    a, b, vector, block = k.floats(4, 5), k.floats(4, 5), k.floats(5), k.floats(2, 5, 3)
    outputs = [kind()([a, b, a]) for kind in (k.Add, k.Average, k.Multiply, k.Maximum, k.Minimum, k.Concatenate)]
    outputs += [k.Subtract()([a, b]), k.Add()([a, vector]), k.Concatenate(1)([a, b]), k.Dot(-1)([vector, vector])]
    return [*outputs, k.Dot(1, True)([a, b]), k.Dot((2, 1))([a, vector]), k.Dot(2)([a, block])]


@case(2, 3)
def masks(k):
    tokens, other = k.tokens(), k.fed(np.array([[1, 0, 2, 0, 1, 0], [1] * 6, [2, 0, 0, 0, 0, 0]], "int32"), [None])
    a, b, plain = (
        k.Embedding(5, 4, mask_zero=True)(tokens),
        k.Embedding(5, 4, mask_zero=True)(other),
        k.Embedding(5, 4)(other),
    )
    merged = [kind()(pair) for kind in (k.Add, k.Multiply, k.Maximum, k.Concatenate) for pair in ([a, b], [a, plain])]
    merged += [k.Concatenate(1)([a, b])]
    passed = [k.Dense(2), k.Conv1D(2, 1), k.LayerNormalization(), k.Dropout(0.5), k.TimeDistributed(k.Dense(2))]
    passed += [k.BatchNormalization(), k.Activation("relu"), k.Rescaling(2), k.keras.Sequential([k.Dense(2), k.ELU()])]
    holes = k.fed(np.float32([[[1, 2], [2, 2], [0, 2]]] * 3))
    carriers = [*merged, *(layer(b) for layer in passed), k.Masking(2.0)(holes)]
    return [*merged, *(k.SimpleRNN(2)(x) for x in carriers), k.GlobalAveragePooling1D()(b)]


@case(2, 3)
def recurrent(k):
    x, h, c = k.floats(4, 3, is_open=True), k.floats(2), k.floats(2)
    whole = {"return_sequences": True, "return_state": True}
    layers = [
        k.LSTM(2),
        k.LSTM(2, "relu", "hard_sigmoid", go_backwards=True, **whole),
        k.LSTM(2, "swish", use_bias=False),
    ]
    layers += [
        k.GRU(2, **whole),
        k.GRU(2, "softsign", reset_after=False),
        k.GRU(2, "selu"),
        k.GRU(2, "selu", reset_after=False),
    ]
    layers += [k.SimpleRNN(2, None), k.SimpleRNN(2, "gelu", go_backwards=True), k.RNN(k.LSTMCell(2), **whole)]
    layers += [k.RNN([k.GRUCell(2), k.SimpleRNNCell(3), k.GRUCell(2)], return_sequences=True)]
    layers += [k.Bidirectional(k.GRU(2, return_sequences=True), mode) for mode in ("concat", "sum", "ave", "mul", None)]
    layers += [
        k.Bidirectional(
            k.SimpleRNN(2, go_backwards=True, return_sequences=True), backward_layer=k.GRU(2, return_sequences=True)
        )
    ]
    layers += [k.Bidirectional(k.LSTM(2), backward_layer=k.GRU(3, go_backwards=True))]
    started = [k.LSTM(2, **whole)(x, initial_state=[h, c]), k.Bidirectional(k.GRU(2))(x, initial_state=[h, c])]
    return [*(layer(x) for layer in layers), *started]


@case(2, 3)
def masked_recurrent(k):
    x, h = k.Embedding(5, 3, mask_zero=True)(k.tokens()), k.floats(2)
    whole = {"return_sequences": True, "return_state": True}
    layers = [k.LSTM(2, **whole), k.GRU(2, go_backwards=True, **whole), k.LSTM(2, "swish", go_backwards=True, **whole)]
    layers += [k.Bidirectional(k.LSTM(2, return_sequences=True)), k.Bidirectional(k.GRU(2))]
    layers += [
        k.RNN(k.GRUCell(2), zero_output_for_mask=True),
        k.RNN([k.LSTMCell(2), k.GRUCell(2)], return_sequences=True),
    ]
    started = [k.GRU(2, activation, return_state=True)(x, initial_state=h) for activation in ("tanh", "selu")]
    return [*(layer(x) for layer in layers), *started, k.GRU(2)(k.LSTM(2, return_sequences=True)(x))]


@case(2, suffixes=[".h5"])
def older_recurrent(k):
    x = k.floats(3, 2)
    output, (state,) = k.GRUCell(2)(k.floats(3), [k.floats(2)])
    return [k.LSTM(2, time_major=True, return_sequences=True)(x), k.GRU(2, unroll=True)(x), output, state]


@case(2, 3)
def convolutional_recurrent(k):
    line, plane, space = k.floats(3, 5, 2), k.floats(3, 4, 5, 2), k.floats(2, 3, 3, 3, 1)
    return [
        k.ConvLSTM1D(2, 2, 2, return_sequences=True, go_backwards=True)(line),
        k.ConvLSTM2D(2, (2, 3), padding="same", dilation_rate=2, return_state=True)(plane),
        k.ConvLSTM3D(1, 2, use_bias=False)(space),
        k.TimeDistributed(k.Conv2D(2, 2))(plane),
        k.TimeDistributed(k.keras.Sequential([k.Conv1D(2, 2), k.BatchNormalization(), k.LSTM(2)]))(line),
    ]


@case(2, 3)
def attention(k):
    query, value, key, plane = k.floats(4, 6), k.floats(5, 3), k.floats(5, 2), k.floats(2, 3, 4)
    allowed, words = k.fed(k.random.random((3, 4, 5)) > 0.7), k.Embedding(5, 4, mask_zero=True)(k.tokens())
    outputs = [
        k.MultiHeadAttention(2, 3)(query, value),
        k.MultiHeadAttention(2, 3, 4, use_bias=False, output_shape=(2, 2))(query, value, key),
        k.MultiHeadAttention(2, 3)(query, query, use_causal_mask=True),
        k.MultiHeadAttention(2, 3)(query, value, attention_mask=allowed),
        k.MultiHeadAttention(2, 3, dropout=0.1)(query, value, attention_mask=allowed, return_attention_scores=True),
        k.GRU(2)(k.MultiHeadAttention(2, 3)(words, words)),
        k.MultiHeadAttention(2, 3)(query=words, value=words, use_causal_mask=True),
        k.MultiHeadAttention(2, 3)(plane, plane, return_attention_scores=True),
        k.MultiHeadAttention(2, 3, attention_axes=2)(plane, plane),
    ]
    for layer in (k.Attention(), k.Attention(True), k.Attention(True, "concat"), k.AdditiveAttention()):
        outputs += [layer([words, words], use_causal_mask=True)]
    outputs += [
        k.Attention()([query, value, k.floats(5, 6)], return_attention_scores=True),
        k.Attention()([words, words]),
    ]
    if k.version == 3:
        outputs += [
            k.GroupQueryAttention(3, 4, 2)(query, query[:, 1:]),
            k.GroupQueryAttention(2, 2, 1, use_gate=True)(words, words),
        ]
        outputs += [k.MultiHeadAttention(2, 3, sliding_window=2, use_gate=True)(query, query)]
    return outputs


@case(2, 3, suffixes=[".keras"])
@case(3, suffixes=[".h5"], name="sharing_in_h5")
def sharing(k):
    """Keras 2 writes a damaged .h5 file if nested models share a layer."""
    return nesting(k, k.Dense(4))


@case(2, 3)
def nesting(k, common=None):
    x, shared, keras = k.floats(4), common or k.Dense(4), k.keras
    frozen = keras.Sequential([k.BatchNormalization(), k.Dense(4), k.BatchNormalization()])
    chain = keras.Sequential(
        [keras.Input([4]), common or k.Dense(4), k.BatchNormalization(), k.Dense(4, trainable=False), k.Dense(4)]
    )
    a, b = keras.Input([4]), keras.Input([4])
    pair = keras.Model([a, b], [k.Dense(4)(frozen(a)), k.Dense(4)(k.BatchNormalization()((common or k.Dense(4))(b)))])
    keyed = keras.Model({"b": (b := keras.Input([4])), "a": (a := keras.Input([4]))}, k.Subtract()([a, k.Dense(4)(b)]))
    first, second = pair([chain(shared(x)), x])
    frozen.trainable = False
    return [*pair([second, first]), shared(first), keyed({"a": first, "b": second})]


@case(2, 3, tolerance=1e-3)
def images(k):
    x, any_size = k.floats(9, 6, 3), k.floats(6, 9, 3, is_open=True)
    layers = [k.Resizing(4, 8, method) for method in ("bilinear", "nearest", "bicubic", "lanczos3")]
    layers += [
        k.Resizing(4, 5, crop_to_aspect_ratio=True),
        k.CenterCrop(4, 3),
        k.UpSampling2D((2, 3), None, "bilinear"),
    ]
    if k.version == 3:
        layers += [
            k.Resizing(4, 4, antialias=True),
            k.Resizing(4, 4, pad_to_aspect_ratio=True, fill_value=1),
            k.AutoContrast(),
        ]
    else:
        layers += [k.Resizing(4, 5, "area"), k.RandomCrop(3, 3), k.RandomHeight(0.5), k.RandomWidth(0.5)]
    return [*(layer(image) for layer in layers for image in (x, any_size)), k.CenterCrop(7, 8)(x)]


@case(2, 3, suffixes=[".keras"])
def augmentation(k):
    x = k.floats(6, 6, 3)
    layers = [k.RandomFlip(), k.RandomRotation(0.3), k.RandomZoom(0.3), k.RandomTranslation(0.3, 0.3)]
    layers += [k.RandomContrast(0.3), k.RandomBrightness(0.3), k.RandomCrop(6, 6)]
    if k.version == 3:
        with_factor = "ColorDegeneration ElasticTransform Erasing GaussianBlur Grayscale Hue Invert Perspective"
        with_factor += " Saturation Sharpness Shear"
        layers += [getattr(k, f"Random{name}")(0.3) for name in with_factor.split()]
        layers += [k.RandomColorJitter(), k.RandomPosterization(4), k.AugMix(), k.CutMix(), k.MixUp()]
        layers += [k.RandAugment(), k.Solarization(), k.Mosaic()]
    return [layer(x + 1) for layer in layers]


@case(2, 3, has_onnx=False, suffixes=[".keras"])
def categories(k):
    words = k.fed([["a", "c", "?"], ["", "b", "b"], ["zz", "é", "a"]])
    numbers, column, x = (
        k.fed(np.int64([[1, 7, 0], [3, 3, 9], [2, 12, 1]])),
        k.fed(np.int64([[1], [3], [0]])),
        k.floats(3),
    )
    letters, adapted, counted, bins = (
        ["a", "b", "é"],
        k.StringLookup(),
        k.IntegerLookup(output_mode="tf_idf"),
        k.Discretization(num_bins=3),
    )
    adapted.adapt(["b", "a", "b", "c"])
    counted.adapt(np.array([[1, 3], [3, 9]]))
    bins.adapt(np.arange(-3, 3, dtype="float32"))
    for_words = [
        adapted,
        k.StringLookup(vocabulary=letters, mask_token="", num_oov_indices=3),
        k.Hashing(5, "a"),
        k.Hashing(5, salt=3),
    ]
    for_words += [
        k.StringLookup(vocabulary=letters, mask_token="", output_mode=mode) for mode in ("multi_hot", "count")
    ]
    for_words += [k.StringLookup(vocabulary=letters, output_mode="tf_idf", idf_weights=[1.0, 2.0, 4.0])]
    for_numbers = [
        counted,
        k.IntegerLookup(vocabulary=[3, 1], mask_token=0, num_oov_indices=2),
        k.Hashing(4, output_mode="count"),
    ]
    for_numbers += [k.StringLookup(vocabulary=letters, invert=True), k.IntegerLookup(vocabulary=[5, 6], invert=True)]
    for_numbers += [k.CategoryEncoding(13), k.CategoryEncoding(13, "count")]
    for_numbers += [k.IntegerLookup(6, vocabulary=[3, 1], output_mode="multi_hot", pad_to_max_tokens=True)]
    for_column = [k.CategoryEncoding(4, "one_hot"), k.IntegerLookup(vocabulary=[3], output_mode="one_hot")]
    outputs = [layer(words) for layer in for_words]
    outputs += [layer(numbers) for layer in for_numbers] + [layer(column) for layer in for_column]
    outputs += [bins(x), k.Discretization([-1.0, 0.5], output_mode="count")(x)]
    return [*outputs, k.HashedCrossing(7)([column, k.fed([["a"], ["b"], ["c"]])])]


@case(2, 3, has_onnx=False, suffixes=[".keras"])
def text(k):
    texts = ["The cat, the DOG!", "", "a cat\tsat on  the [mat]_é"]
    x, layers = k.fed([[text] for text in texts]), []
    for options in (
        {},
        {"output_sequence_length": 3, "ngrams": 2},
        {"output_mode": "tf_idf", "standardize": "lower"},
        {"output_mode": "multi_hot", "max_tokens": 20, "pad_to_max_tokens": True},
        {"output_mode": "count", "ngrams": (2,), "standardize": None},
        {"split": "character", "output_sequence_length": 30},
        {"split": None},
    ):
        layers.append(k.TextVectorization(**options))
        layers[-1].adapt([["the cat sat"], ["the dog é"]])
    return [layer(x) for layer in [*layers, k.TextVectorization(vocabulary=["dog", "cat"])]]


@case(3, suffixes=[".keras"], tolerance=2e-3)
def spectrograms(k):
    wave, channels, ops = k.floats(64), k.floats(32, 2), k.keras.ops
    outputs = [
        k.MelSpectrogram(16, 4, 11, num_mel_bins=4)(wave),
        k.MelSpectrogram(16, 8, mag_exp=1, power_to_db=False)(wave),
    ]
    outputs += [k.STFTSpectrogram(mode, 8, 3)(channels) for mode in ("log", "magnitude", "psd", "real", "stft")]
    outputs += [k.STFTSpectrogram("imag", 8, expand_dims=True, padding="same")(channels)]
    pair = channels, channels * 2
    return [*outputs, ops.fft(pair), ops.fft2(pair), ops.irfft(ops.rfft(wave)), ops.stft(wave, 8, 4, 8, None, False)]


@case(2, 3, tolerance=3e-2)
def mixed_precision(k):
    x, half = k.floats(5, 5, 3), {"dtype": "mixed_float16"}
    y = k.BatchNormalization(**half)(k.Conv2D(4, 2, **half)(x))
    z = k.LayerNormalization(**half)(k.Reshape([-1, 4], **half)(y))
    return [
        y,
        z,
        k.LSTM(2, **half)(z),
        k.MultiHeadAttention(2, 2, **half)(z, z),
        k.Dense(2)(z),
        k.Dense(2, dtype="float64")(z),
    ]


def _elementwise(k, module, unary, binary):
    x, y = k.floats(2, 3), k.floats(1, 3)
    fraction, counts = k.fed(k.random.uniform(0.1, 0.9, (3, 3)).astype("float32")), k.fed(np.int32([[1, -7, 4]] * 3))
    outputs = [getattr(module, name)(fraction + 1 if "cosh" in name else fraction) for name in unary.split()]
    outputs += [getattr(module, name)(x, y) for name in binary.split()]
    outputs += [
        x + 1,
        2 - x,
        x * y,
        x / 3,
        x // 2,
        x % 2,
        fraction ** x[:, 0],
        -x,
        abs(x),
        x < y,
        x >= 0,
        counts // 2,
        counts / 2,
    ]
    return x, y, fraction, counts, outputs


@case(3, suffixes=[".keras"])
def arithmetic_operations(k):
    ops = k.keras.ops
    unary = (
        "abs fabs sign square reciprocal floor ceil trunc round exp2"
        " log2 log10 cbrt deg2rad rad2deg isnan isinf isfinite"
        " logical_not copy stop_gradient real imag exp expm1 log log1p"
        " sqrt rsqrt sin cos tan sinh cosh tanh erf erfc erfinv"
        " lgamma arcsin arccos arctan arcsinh arccosh celu elu hard_shrink"
        " hard_sigmoid hard_silu hard_tanh leaky_relu gelu"
        " log_sigmoid log_softmax relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign sparse_plus"
        " sparse_sigmoid sparsemax squareplus tanh_shrink nan_to_num"
    )
    binary = (
        "divide true_divide divide_no_nan fmod maximum minimum arctan2"
        " hypot logaddexp equal not_equal less_equal greater"
        " logical_and logical_or logical_xor"
    )
    x, y, fraction, counts, outputs = _elementwise(k, ops, unary, binary)
    outputs += [getattr(ops, f"bitwise_{name}")(counts, 5) for name in ("and", "or", "xor")]
    outputs += [ops.bitwise_not(counts), ops.bitwise_invert(counts), ops.arctanh(fraction), ops.sqrt(abs(counts))]
    outputs += [
        counts * 0.5,
        counts + fraction,
        (x > 0) * x,
        ops.cast(x, "int32"),
        ops.clip(x, -1, 0.5),
        ops.round(x, 1),
    ]
    outputs += [ops.where(x > 0, x, 0), ops.where(counts, 1.0, fraction), ops.threshold(x, 0.5, 2.0), ops.glu(x, 1)]
    outputs += [
        k.keras.activations.relu(x, 0.1, 2.0),
        ops.softmax(x, None),
        ops.absolute(x),
    ]
    outputs += [ops.array(x, "float64"), ops.convert_to_tensor(x, "float32"), ops.multiply(x, np.float32([1, 2, 3]))]
    for name in "sum mean max min amax amin any all logsumexp var std prod argmax argmin norm".split():  # noqa: SIM905
        outputs += [getattr(ops, name)(x, axis=1), getattr(ops, name)(x, axis=-1, keepdims=True)]
    outputs += [
        ops.sum(x > 0),
        ops.mean(counts, (0, 1)),
        ops.argmax(x),
        ops.count_nonzero(counts, 1),
        ops.norm(x, 1, 2),
    ]
    outputs += [ops.average(x, 2, np.float32([1, 2, 3])), ops.cumsum(x, 1), ops.cumprod(x, 2), ops.top_k(x, 2)]
    outputs += [ops.sort(x, 1), ops.argsort(x), ops.moments(x, [1]), ops.normalize(x), ops.normalize(x, 1, 1)]
    square = ops.matmul(ops.swapaxes(x, 1, 2), x) + np.eye(3, dtype="float32")
    outputs += [ops.einsum("abc,adc->abd", x, y), ops.tensordot(x, fraction, [[2], [1]]), ops.dot(x, square)]
    return [*outputs, ops.outer(fraction, counts), ops.inv(square), ops.det(square)]


@case(3, suffixes=[".keras"])
def array_operations(k):
    ops, x, image, places = k.keras.ops, k.floats(4, 6), k.floats(4, 4, 4), k.fed(np.int32([[0, 3], [2, -1], [1, 1]]))
    kernel, colours = k.random.normal(size=(2, 2, 4, 4)).astype("float32"), ops.sigmoid(image[..., :3])
    outputs = [x[:, 1], x[..., ::-2], x[:, None, 1:3], ops.reshape(x, (-1, 3, 8)), ops.ravel(x), ops.expand_dims(x, 1)]
    outputs += [
        ops.squeeze(x[:, :1], 1),
        ops.broadcast_to(ops.sum(x, 0), (2, 4, 6)),
        ops.concatenate([x, x * 2], 1),
        ops.flip(x, 1),
    ]
    outputs += [
        ops.stack([x, x * 2], -1),
        ops.hstack([x, x]),
        ops.vstack([x, x]),
        ops.append(x, x, 2),
        ops.transpose(x),
    ]
    outputs += [
        ops.transpose(x, (0, 2, 1)),
        ops.moveaxis(image, [1, 3], [3, 2]),
        ops.zeros_like(x),
        ops.ones_like(x, "int32"),
    ]
    outputs += [
        ops.full_like(x, 2),
        ops.tril(x, 1),
        ops.triu(x),
        ops.slice(x, [0, 1, 2], [2, 2, 3]),
        ops.split(x, 3, 2),
    ]
    outputs += [
        ops.split(x, [1, 3], 1),
        ops.unstack(x, axis=1),
        ops.tile(x, [2, 1]),
        ops.repeat(x, 2, 1),
        ops.roll(x, 2, -1),
    ]
    outputs += [ops.repeat(x, [1, 0, 2, 1], 1), ops.pad(x, [(0, 0), (1, 2), (0, 1)], constant_values=2), ops.diff(x, 2)]
    outputs += [ops.pad(x, [(0, 0), (1, 2), (0, 1)], "reflect"), ops.take(x, [2, 0], 1), ops.take(x, places, 2)]
    outputs += [ops.take_along_axis(x, places[:, :, None], 1), ops.one_hot(places, 4), ops.depth_to_space(image, 2)]
    for layout in ("channels_last", "channels_first"):
        outputs += [ops.space_to_depth(image, 2, layout), ops.depth_to_space(image, 2, layout)]
    outputs += [
        ops.conv(image, kernel, 2, "same"),
        ops.depthwise_conv(image, kernel),
        ops.conv_transpose(image, kernel, 2),
    ]
    outputs += [ops.max_pool(image, 2), ops.average_pool(image, 3, 1, "same"), ops.adaptive_max_pool(image, 3)]
    outputs += [
        ops.adaptive_average_pool(image, 3),
        ops.layer_normalization(x, epsilon=0.1),
        ops.rms_normalization(x, axis=1),
    ]
    outputs += [
        ops.batch_normalization(image, kernel[0, 0, 0], kernel[0, 0, 1] ** 2, -1),
        ops.image.resize(image, (3, 5)),
    ]
    outputs += [ops.dot_product_attention(image, image * 2, image, is_causal=True), ops.image.extract_patches(image, 2)]
    outputs += [ops.dot_product_attention(image, image, image, mask=image > 1), ops.image.rgb_to_grayscale(colours)]
    return [*outputs, ops.image.hsv_to_rgb(ops.image.rgb_to_hsv(colours))]


@case(2, suffixes=[".h5"])
def arithmetic_functions(k):
    unary = (
        "sign square reciprocal floor ceil round rint is_nan is_inf"
        " is_finite real imag exp expm1 log log1p sqrt rsqrt sin cos"
        " tan sinh cosh tanh erf erfc erfinv lgamma asin acos atan asinh"
        " acosh atanh sigmoid softplus log_sigmoid l2_normalize"
    )
    binary = (
        "add divide divide_no_nan floordiv maximum minimum squared_difference atan2 equal not_equal less_equal greater"
    )
    x, y, fraction, counts, outputs = _elementwise(k, tf.math, unary, binary)
    outputs += [
        getattr(tf.nn, name)(x)
        for name in ["elu", "relu", "relu6", "selu", "softsign", "silu", "gelu", "leaky_relu", "softmax", "log_softmax"]
    ]
    outputs += [getattr(tf.math, f"logical_{name}")(x > 0, y > 0) for name in ("and", "or", "xor")] + [
        tf.logical_not(x > 0)
    ]
    outputs += [getattr(tf.bitwise, f"bitwise_{name}")(counts, 5) for name in ("and", "or", "xor")] + [
        tf.bitwise.invert(counts)
    ]
    outputs += [
        tf.__operators__.eq(x, other=y),
        tf.__operators__.ne(x, other=0),
        tf.add_n([x, x]),
        tf.scalar_mul(2.0, x),
        tf.identity(x),
        tf.stop_gradient(x),
        tf.realdiv(x, y),
    ]
    outputs += [tf.cast(x, tf.int32), tf.clip_by_value(x, -1, 0.5), tf.where(x > 0, x, 0.0), tf.convert_to_tensor(x)]
    outputs += [abs(tf.complex(x, x)), tf.nn.moments(x, [1]), tf.nn.dropout(x, 0.0), tf.nn.bias_add(x, [1.0, 2.0, 3.0])]
    for name in "sum mean max min logsumexp variance std prod".split():  # noqa: SIM905
        outputs += [getattr(tf.math, f"reduce_{name}")(x, axis=[1], keepdims=True)]
    outputs += [
        tf.reduce_any(x > 0, 1),
        tf.reduce_all(x > 0),
        tf.argmax(x, 1),
        tf.argmin(x, -1, tf.int32),
        tf.norm(x, axis=1),
    ]
    outputs += [
        tf.cumsum(x, 1, reverse=True),
        tf.math.cumprod(x, 2, True),
        tf.math.top_k(x, 2),
        tf.sort(x, 1, "DESCENDING"),
    ]
    square = tf.matmul(x, x, transpose_a=True) + np.eye(3, dtype="float32")
    outputs += [tf.argsort(x), tf.tensordot(x, fraction, 1), tf.linalg.matrix_transpose(x)]
    return [*outputs, tf.linalg.inv(square), tf.linalg.det(square), k.keras.backend.mean(x), k.keras.backend.softmax(x)]


@case(2, suffixes=[".h5"])
def array_functions(k):
    x, image, places = k.floats(4, 6, is_open=True), k.floats(4, 4, 4), k.fed(np.int32([[0, 2], [2, 1], [1, 1]]))
    kernel, colours, dims = (
        k.random.normal(size=(2, 2, 4, 3)).astype("float32"),
        tf.sigmoid(image[..., :3]),
        tf.shape(x),
    )
    outputs = [
        x[:, 1],
        x[..., ::-2],
        x[:, None, 1 : dims[1] - 1],
        tf.reshape(x, [dims[0], -1, 2]),
        tf.expand_dims(x, 1),
    ]
    outputs += [
        tf.squeeze(x[:, :1], 1),
        tf.broadcast_to(x[:1], dims),
        tf.concat([x, x * 2], 1),
        tf.stack([x, x * 2], -1),
    ]
    outputs += [
        tf.tile(x, [1, 2, 1]),
        tf.reverse(x, [1]),
        tf.slice(x, [0, 1, 2], [-1, 2, 3]),
        tf.ensure_shape(x, [None, 4, 6]),
    ]
    outputs += [
        tf.zeros_like(x),
        tf.ones_like(x, tf.int32),
        tf.zeros(dims),
        tf.ones([dims[0], 2]),
        tf.fill(dims, 2),
        tf.size(x),
    ]
    outputs += [tf.transpose(x, [0, 2, 1]), tf.split(x, 3, 2), tf.split(x, [1, -1, 2], 2), tf.unstack(image, axis=1)]
    outputs += [
        tf.pad(x, [[0, 0], [1, 2], [0, 1]], "REFLECT"),
        tf.gather(x, [2, 0], axis=1),
        tf.gather(x, places, batch_dims=1),
    ]
    outputs += [tf.gather_nd(x, places), tf.one_hot(places, 3), tf.range(dims[1]), tf.linalg.band_part(x, 1, -1)]
    outputs += [tf.repeat(x, 2, 1), tf.roll(x, 1, 2), tf.nn.depth_to_space(image, 2), tf.nn.space_to_depth(image, 2)]
    outputs += [
        tf.nn.conv2d(image, kernel, 2, "SAME"),
        tf.nn.max_pool(image, 2, 2, "VALID"),
        tf.nn.avg_pool(image, 3, 1, "SAME"),
    ]
    outputs += [tf.nn.max_pool2d(image, [1, 2, 2, 1], 1, "SAME"), tf.nn.avg_pool2d(image, 2, 2, "VALID")]
    outputs += [tf.image.resize(image, dims[1:]), tf.image.rgb_to_grayscale(colours)]
    return [*outputs, tf.image.hsv_to_rgb(tf.image.rgb_to_hsv(colours))]


@case(2, 3)
def layers_of_applications(k):
    modules = (f"{k.keras.__name__}.src.applications.{name}" for name in ("convnext", "inception_resnet_v2"))
    convnext, inception = map(importlib.import_module, modules)
    x = k.floats(4)
    return [convnext.LayerScale(0.5, 4)(x), convnext.StochasticDepth(0.5)(x), inception.CustomScaleLayer(0.3)([x, x])]
