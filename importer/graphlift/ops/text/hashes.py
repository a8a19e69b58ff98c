"""The hashes that TensorFlow buckets strings with. Arithmetic is modulo 2**64."""

from __future__ import annotations

import struct

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_MURMUR = 0xC6A4A7935BD1E995


def siphash(data: bytes, key0: int, key1: int) -> int:
    """SipHash-2-4."""
    starts = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
    state = [(key ^ start) & _MASK for key, start in zip((key0, key1) * 2, starts)]
    for word in _words(data + bytes(7 - len(data) % 8) + bytes([len(data) & 0xFF])):
        state[3] ^= word
        state = _sip_rounds(2, *state)
        state[0] ^= word
    state[2] ^= 0xFF
    a, b, c, d = _sip_rounds(4, *state)
    return a ^ b ^ c ^ d


def _sip_rounds(count: int, a: int, b: int, c: int, d: int) -> list[int]:
    for left, right in [(13, 16), (17, 21)] * count:
        a, c = (a + b) & _MASK, (c + d) & _MASK
        a, b, c, d = c, _rotate(b, 64 - left) ^ a, _rotate(a, 32), _rotate(d, 64 - right) ^ c
    return [a, b, c, d]


def fingerprint(data: bytes) -> int:
    """FarmHash's Fingerprint64."""
    size = len(data)
    if size > 64:
        return _long(data)
    if size < 4:
        mixed = (data[0] + (data[size // 2] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0 if size else 1
        return _fold(mixed) * _K2 & _MASK
    factor = _K2 + 2 * size
    if size < 8:
        return _combine(size + (int.from_bytes(data[:4], "little") << 3), int.from_bytes(data[-4:], "little"), factor)
    if size <= 16:
        first, last = _words(data[:8])[0] + _K2, _words(data[-8:])[0]
        return _combine(_rotate(last, 37) * factor + first, (_rotate(first, 25) + last) * factor, factor)
    a, b, d, c = _words(data[:16] + data[-16:])
    a, c = a * (_K1 if size <= 32 else _K2), c * factor
    y = _rotate(a + b, 43) + _rotate(c, 30) + d * _K2
    z = _combine(y, a + _rotate(b + _K2, 18) + c, factor)
    if size <= 32:
        return z
    e, f, g, h = _words(data[16:32] + data[-32:-16])
    e, g, h = e * factor, (y + g) * factor, (z + h) * factor
    return _combine(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, factor)


def chained(first: int, second: int) -> int:
    """One fingerprint for a pair of them."""
    return _fold(_fold((first ^ _MURMUR ^ _fold(second * _MURMUR) * _MURMUR) * _MURMUR) * _MURMUR)


def murmur(data: bytes) -> int:
    """MurmurHash64A, with TensorFlow's seed."""
    whole = len(data) // 8 * 8
    state = 0xDECAFCAFFE ^ len(data) * _MURMUR
    for word in _words(data[:whole]):
        state = (state ^ _fold(word * _MURMUR) * _MURMUR) * _MURMUR & _MASK
    if tail := data[whole:]:
        state = (state ^ int.from_bytes(tail, "little")) * _MURMUR
    return _fold(_fold(state) * _MURMUR)


def _long(data: bytes) -> int:
    y = 81 * _K1 + 113
    x, z = 81 * _K2 + _words(data[:8])[0], _fold(y * _K2 + 113) * _K2
    v0 = v1 = w0 = w1 = 0
    factor, boost = _K1, 1
    for start in range(0, len(data), 64):
        if start + 64 >= len(data):  # the last block is the last 64 bytes, and is mixed harder
            start, factor, boost = len(data) - 64, _K1 + ((z & 0xFF) << 1), 9
            w0 += (len(data) - 1) % 64
            v0 += w0
            w0 += v0
        block = _words(data[start : start + 64])
        x = _rotate(x + y + v0 + block[1], 37) * factor ^ w1 * boost
        y = _rotate(y + v1 + block[6], 42) * factor + v0 * boost + block[5]
        z = _rotate(z + w0, 33) * factor
        v0, v1 = _absorb(block[:4], v1 * factor, x + w0)
        w0, w1 = _absorb(block[4:], z + w1, y + block[2])
        x, z = z, x
    return _combine(_combine(v0, w0, factor) + _fold(y) * _K0 + z, _combine(v1, w1, factor) + x, factor)


def _absorb(words: tuple[int, ...], a: int, b: int) -> tuple[int, int]:
    start = a + words[0]
    total = start + words[1] + words[2]
    return (total + words[3]) & _MASK, (_rotate(b + start + words[3], 21) + _rotate(total, 44) + start) & _MASK


def _words(data: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(data) // 8}Q", data)


def _rotate(word: int, bits: int) -> int:
    word &= _MASK
    return (word >> bits | word << (64 - bits)) & _MASK


def _fold(word: int) -> int:
    word &= _MASK
    return word ^ word >> 47


def _combine(u: int, v: int, factor: int) -> int:
    return _fold((v ^ _fold((u ^ v) * factor)) * factor) * factor & _MASK
