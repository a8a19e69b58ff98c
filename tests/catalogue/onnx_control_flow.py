"""ONNX's constants, branches and loops."""

import numpy as np

from tests.catalogue.case import floats, onnx, onnx_model
from tests.catalogue.lists import ragged, text

BRANCH = text(
    "(float[N] x, bool flag) => (float[M] y)",
    """twice = Add(x, x)
    y = If(flag) <then_branch = a() => (float[N] o) { o = Identity(twice) },
        else_branch = b() => (float[M] o) { o = Concat<axis=0>(x, twice) }>""",
)
COUNTED = text(
    "(float[N] x, float[N] w, int64 trips) => (float[N] last, float[T, N] all)",
    """last, all = Loop(trips, , x) <body = b(int64 i, bool go, float[2] h) => (bool again, float[2] new, float[2] y) {
        again = Identity(go)  step = Cast<to=1>(i)  scaled = Mul(h, w)  new = Add(scaled, step)  y = Tanh(new) }>""",
)
UNTIL = text(
    "(float[N] x, bool start) => (float[M] grown, float[T] sums)",
    """grown, sums = Loop(, start, x) <body = b(int64 i, bool go, float[K] h) => (bool again, float[L] new, float sum) {
        new = Concat<axis=0>(h, x)  n = Size(new)  six = Constant<value_int=6>()  again = Less(n, six)
        sum = ReduceSum<keepdims=0>(new) }>""",
)
NESTED = text(
    "(float[N] x) => (float[A, B, N] y)",
    """two = Constant<value_int=2>()  yes = Constant<value=bool{1}>()
    y = Loop(two, yes) <body = b(int64 i, bool go) => (bool again, rows) { again = Identity(go)
        rows = Loop(two, yes) <body = c(int64 j, bool on) => (bool more, row) { more = Identity(on)
            k = Add(i, j)  f = Cast<to=1>(k)  row = Mul(x, f) }> }>""",
)
RAGGED = text(
    "(float[2] x, int64 trips) => (int64[1] last, float[M] joined)",
    """first = SequenceConstruct(x)  none = SequenceEmpty()  end = Constant<value_int=-1>()
    h, more, parts = Loop(trips, , x, first, none)
        <body = b(int64 i, bool go, float[K] a, seq(float[]) s, seq(float[]) t)
        => (bool again, float[L] d, seq(float[]) u, seq(float[]) v) {
        again = Identity(go)  d = Concat<axis=0>(a, a)  u = SequenceInsert(s, d)  v = SequenceInsert(t, d) }>
    item = SequenceAt(more, end)  last = Shape(item)  joined = ConcatFromSequence<axis=0>(parts)""",
)
SCAN = text(
    "(float[N] h, float[N, T] a, float[T, N] b) => (float[N] last, float[N, T] y, float[T, N] z)",
    """last, y, z = Scan(h, a, b) <num_scan_inputs=2, scan_input_axes=[-1, 0], scan_input_directions=[1, 0],
        scan_output_axes=[1, 0], scan_output_directions=[0, 1],
        body = f(float[N] s, float[N] p, float[N] q) => (float[N] t, float[N] u, float[N] v) {
            m = Mul(s, p)  t = Add(m, q)  u = Tanh(t)  v = Identity(m) }>""",
)
SCAN_8 = text(
    "(int64[B] lengths, float[B, N] h, float[B, T, N] x) => (float[B, N] last, float[B, T, N] y)",
    """last, y = Scan(lengths, h, x) <num_scan_inputs=1, directions=[1],
        body = f(float[N] s, float[N] p) => (float[N] t, float[N] u) { t = Add(s, p)  u = Tanh(t) }>""",
    opset=8,
)
MAPPED = text(
    "(seq(float[N, 3]) xs, float[3] w) => (seq(float[N, 3]) ys, seq(int64[2]) shapes)",
    """ys, shapes = SequenceMap(xs, w) <body = f(float[N, 3] x, float[3] v) => (float[N, 3] y, int64[2] s) {
        y = Mul(x, v)  s = Shape(x) }>""",
)

CASES = [
    onnx("Identity", floats(2)),
    onnx("Constant", value=floats(2, 3)),
    onnx("Constant", value_strings=["a", "é"]),
    onnx("Constant", value_int=1, value_float=1.0).fails("exactly one"),
    *(onnx_model(BRANCH, name="If", x=floats(2), flag=np.array(flag)) for flag in (True, False)),
    *(onnx_model(COUNTED, name="Loop", x=floats(2), w=floats(2), trips=np.array(n)) for n in (3, 0)),
    *(onnx_model(UNTIL, name="Loop-while", x=floats(2), start=np.array(flag)) for flag in (True, False)),
    onnx_model(RAGGED, name="Loop-ragged", x=floats(2), trips=np.array(2)).expect(
        lambda x, _: (np.array([8]), np.tile(x, 6))
    ),
    onnx_model(NESTED, name="Loop-nested", x=floats(3)),
    onnx_model(SCAN, name="Scan", h=floats(2), a=floats(2, 3), b=floats(3, 2)),
    onnx_model(SCAN, name="Scan", h=floats(2), a=floats(2, 3), b=floats(4, 2)).fails("out of range"),
    onnx_model(SCAN_8, name="Scan-8", lengths=np.array([3, 1]), h=floats(2, 2), x=floats(2, 3, 2)),
    onnx_model(MAPPED, name="SequenceMap", xs=ragged(), w=floats(3)).refused("tf"),
]
