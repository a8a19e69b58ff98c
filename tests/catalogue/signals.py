"""Fourier transforms, audio features, and complex values on their way to ONNX."""

import numpy as np

from tests.catalogue.case import const, floats, onnx, tf, tf_graph


def through_complex(function, *shape, name):
    """`function(tf, z)` between real inputs and outputs, so that ONNX can hold it."""

    def build(tf, real, imag):
        return [
            part(z)
            for z in tf.nest.flatten(function(tf, tf.complex(real, imag)))
            for part in (tf.math.real, tf.math.imag)
        ]

    return tf_graph(build, floats(*shape), floats(*shape), name=name)


def transform(op, *lengths):
    def build(tf, z):
        arguments = {"fft_length": lengths} if lengths else {}
        return getattr(tf.raw_ops, op)(input=tf.math.real(z) if op[0] == "R" else z, **arguments)

    return through_complex(build, 3, 4, 6, name=op)


def arithmetic(tf, z):
    w = tf.math.conj(z[::-1]) + (1 - 2j)
    functions = [f(z) for f in (tf.exp, tf.math.log, tf.sqrt, tf.sin, tf.cos, tf.abs, tf.math.angle, tf.square)]
    return [z * w, z / w, z**w, tf.matmul(z, w, transpose_b=True), *functions]


def moves(tf, z):
    chosen = tf.where(tf.abs(z) > 1.5, z, tf.zeros_like(z))
    return [
        tf.pad(z, [[1, 0], [0, 2]]),
        tf.concat([z, chosen], -1),
        tf.reduce_sum(z, -1),
        tf.split(z, 2),
        tf.transpose(z),
    ]


def in_loop(tf, z):
    return tf.while_loop(lambda i, _: i < 2, lambda i, w: (i + 1, w * z + 1j), [0, tf.ones_like(z)])[1]


CASES = [
    *(transform(f"{kind}{rank}") for kind in ("FFT", "IFFT") for rank in ("", "2D", "3D")),
    transform("RFFT", 5),
    transform("RFFT2D", 3, 6),
    transform("RFFT3D", 2, 4, 4),
    transform("IRFFT", 10),
    transform("IRFFT", 7),
    transform("IRFFT2D", 3, 8),
    transform("IRFFT3D", 2, 4, 6),
    tf("FFT", input=floats(0, 4, dtype="c16")).refused("onnx"),
    tf_graph(lambda tf, x: tf.abs(tf.signal.stft(x, 8, 3)), floats(2, 20), name="magnitudes"),
    through_complex(arithmetic, 2, 3, name="complex-arithmetic").unlike_tensorflow(),
    through_complex(moves, 2, 3, name="complex-moves"),
    through_complex(in_loop, 3, name="complex-loop"),
    tf("AudioSpectrogram", input=floats(20, 2), window_size=6, stride=4),
    tf("AudioSpectrogram", input=floats(3, 1), window_size=4, stride=1, magnitude_squared=True),
    tf("Mfcc", spectrogram=floats(1, 2, 129, low=0.1), sample_rate=np.int32(16000), filterbank_channel_count=20),
    tf("Mfcc", spectrogram=floats(1, 2, 129, low=0.1), sample_rate=np.int32(6000)).fails("above half the sample rate"),
    onnx("DFT", floats(2, 6, 3, 1), onesided=1, opset=17),
    onnx("DFT", floats(2, 3, 2), const(4), inverse=1, opset=17),
    onnx("DFT", floats(5, 2, 2, dtype="f8"), const(3), const(0), opset=20),
    onnx("DFT", floats(2, 5, 2), inverse=1, onesided=1, opset=20),
    onnx("DFT", floats(2, 4, 2), onesided=1, opset=20).fails("last axis"),
    onnx("STFT", floats(2, 14, 1), const(3), floats(8)),
    onnx("STFT", floats(2, 14), const(3), floats(8)),
    onnx("STFT", floats(1, 9, 2), const(2), None, const(4), onesided=0),
    onnx("HannWindow", np.int64(7)),
    onnx("HammingWindow", np.int32(6), periodic=0, output_datatype=11),
    onnx("BlackmanWindow", const(5)),
    onnx("MelWeightMatrix", const(6), np.int64(64), const(8000), const(100.0), const(3800.0)),
]
