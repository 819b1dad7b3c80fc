"""The dot products of a pattern with every window of an image, by FFT in single precision.

Sixteen transforms run side by side, in the lanes of complex vectors. The image's upper and lower
halves are the real and imaginary parts of one signal, which a real pattern keeps apart.
"""

from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveal.compiling import kernel
from foveal.patterns import complexes, simd
from foveal.patterns.layout import Area
from foveal.patterns.pyramid import Integers, Pixels, aligned_bytes
from foveal.patterns.simd import Vector, address_of, inline

Floats = NDArray[np.float32]

LANES = 16
_BYTES = 8 * LANES
_SIN_60 = np.sin(np.pi / 3)
_COS_72, _COS_144 = np.cos(0.4 * np.pi), np.cos(0.8 * np.pi)
_SIN_72, _SIN_144 = np.sin(0.4 * np.pi), np.sin(0.8 * np.pi)


class Axis(NamedTuple):
    """The tables for transforms of one length."""

    radices: Integers
    twiddles: Floats
    """(length, 2): the roots of unity."""
    places: Integers
    """The byte at which a transform leaves each frequency,"""
    frequencies: Integers
    """the other way round,"""
    backwards: Integers
    """and the byte at which a second one leaves each sample, since it reverses the signal."""


class Spectrum:
    """Of a pattern less a whole number near its mean, for signals of one shape."""

    def __init__(self, pattern: Pixels, centre: int, height: int, width: int) -> None:
        self._axes = _axis(height), _axis(width)
        self._vectors = height * width // LANES + height + width
        padded = np.full((2 * height, width), centre, np.uint8)
        padded[: len(pattern), : pattern.shape[1]] = pattern
        self._factors, nothing = _room(self._vectors), np.empty((2 * height, 0), np.float32)
        area = padded.ctypes.data, width, 2 * height, width
        length = _correlate(area, centre, self._factors, *self._axes, self._factors, nothing)
        parts = self._factors[: 2 * height * width].reshape(-1, 2, LANES)
        parts *= np.array([[1], [-1]], np.float32) / (height * width)
        # Each of three transforms rounds a sum, a product and a root of unity for each doubling of
        # the length: together by under 4 * 2**-24 of the signals' lengths (Percival, 2003).
        self._error = 12 * 2.0**-24 * (np.log2(height * width) + 1) * length

    def dots(self, pixels: Pixels, rows: int, columns: int) -> tuple[Floats, float, int]:
        """For the windows of the pixels less a centre; how far off they can be; and that centre."""
        sample = pixels[:: len(pixels) // 6 + 1, :: pixels.shape[1] // 6 + 1].tobytes()
        centre = sum(sample) // len(sample)
        dots = np.empty((rows + rows % 2, columns + -columns % LANES), np.float32)
        area = pixels.ctypes.data, pixels.strides[0], len(pixels), pixels.shape[1]
        length = _correlate(area, centre, self._factors, *self._axes, _room(self._vectors), dots)
        return dots, self._error * length, centre


def shape_for(pixels: tuple[int, ...], pattern: tuple[int, ...]) -> tuple[int, int]:
    half = (pixels[0] - pattern[0] + 2) // 2
    return _length(half + pattern[0] - 1), _length(pixels[1])


@lru_cache(4096)
def _length(least: int) -> int:
    """The shortest that is a power of two, of at least 16, times a few threes and fives."""
    units = -(-least // LANES)
    odds = 1, 3, 5, 9, 15, 25, 27
    return LANES * min(odd << (-(-units // odd) - 1).bit_length() for odd in odds)


@lru_cache(256)
def _axis(length: int) -> Axis:
    radices: list[int] = []
    for radix in 5, 3, 4, 2:
        while length // prod(radices) % radix == 0:
            radices.append(radix)
    radices.sort(key=lambda radix: radix == 4)  # the last pass needs no roots of unity
    places = np.arange(length).reshape(radices).T.ravel() * _BYTES
    angles = np.arange(length) * (-2 * np.pi / length)
    twiddles = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    backwards = places[-np.arange(length)]
    return Axis(np.array(radices), twiddles, places, np.argsort(places) * _BYTES, backwards)


def _room(vectors: int) -> Floats:
    return aligned_bytes(vectors * _BYTES).view(np.float32)


@kernel(_nrt=False)
def _correlate(
    pixels: Area, centre: int, factors: Floats, down: Axis, across: Axis, room: Floats, dots: Floats
) -> float:
    """Returns the signal's length. If `dots` has no columns, it leaves the spectrum in `room`."""
    height, width, half = len(down.places), len(across.places), len(dots) // 2
    plane, pitch = address_of(room), width * _BYTES
    strip = plane + height // LANES * pitch
    line = strip + height * _BYTES
    squares = 0.0
    for left in range(0, width, LANES):
        squares += _read_strip(pixels, centre, left, half, height, strip)
        _transform(strip, down)
        for top in range(0, height, LANES):
            target = plane + top // LANES * pitch + left * _BYTES
            complexes.transpose((strip, address_of(down.places[top:])), target)
    for start in range(0, height // LANES * pitch, pitch):
        _transform(plane + start, across)
        if not dots.shape[1]:
            continue
        for index, frequency in enumerate(across.frequencies):
            at = start + index * _BYTES
            product = complexes.product(_load(plane + at), _load(address_of(factors) + at))
            simd.store(product, line + frequency)
        _transform(line, across)
        for left in range(0, dots.shape[1], LANES):
            target = plane + start + left * _BYTES
            complexes.transpose((line, address_of(across.backwards[left:])), target)
    for left in range(0, dots.shape[1], LANES):
        for y in range(height):
            at = (y >> 4) * pitch + (left + (y & LANES - 1)) * _BYTES
            simd.store(_load(plane + at), strip + y * _BYTES)
        _transform(strip, down)
        for y in range(half):
            upper, lower = complexes.parts(_load(strip + down.backwards[y]))
            simd.store(upper, address_of(dots[y]) + 4 * left)
            simd.store(lower, address_of(dots[half + y]) + 4 * left)
    return np.sqrt(squares)


@inline
def _read_strip(pixels: Area, centre: int, left: int, half: int, height: int, strip: int) -> float:
    """Returns its sum of squares. Beyond the area anything will do, since no window gets there."""
    corner, row_bytes, rows, columns = pixels
    start = corner + min(left, columns - 1)
    squares = complexes.from_bytes(start, start) * 0
    for y in range(height):
        upper, lower = min(y, rows - 1) * row_bytes, min(half + y, rows - 1) * row_bytes
        values = complexes.from_bytes(start + upper, start + lower) - centre
        simd.store(values, strip + y * _BYTES)
        squares += values * values
    return simd.lane(simd.running_total(simd.doubles(squares)), 2 * LANES - 1)


@inline
def _load(address: int) -> Vector:
    return simd.load_floats(address, 32)


@kernel(_nrt=False)
def _transform(signal: int, axis: Axis) -> None:
    """In place, by decimation in frequency."""
    length = span = len(axis.places)
    end, turns = signal + length * _BYTES, 1
    for radix in axis.radices:
        jump, span = span * _BYTES, span // radix
        step = span * _BYTES
        for start in range(signal, end, jump):
            turn = 0
            for at in range(start, start + step, _BYTES):
                if radix == 4:
                    _four(at, step, axis, turn)
                elif radix == 2:
                    _two(at, step, axis, turn)
                elif radix == 3:
                    _three(at, step, axis, turn)
                else:
                    _five(at, step, axis, turn)
                turn += turns
        turns *= radix


@inline
def _put(value: Vector, at: int, step: int, output: int, axis: Axis, turn: int) -> None:
    """Stores a butterfly's output, times its root of unity."""
    if turn:
        root = address_of(axis.twiddles) + 8 * output * turn
        value = complexes.product(value, complexes.repeated(root))
    simd.store(value, at + output * step)


@inline
def _two(at: int, step: int, axis: Axis, turn: int) -> None:
    a, b = _load(at), _load(at + step)
    simd.store(a + b, at)
    _put(a - b, at, step, 1, axis, turn)


@inline
def _three(at: int, step: int, axis: Axis, turn: int) -> None:
    a, b, c = _load(at), _load(at + step), _load(at + 2 * step)
    middle, side = a - (b + c) * 0.5, complexes.times_i((b - c) * _SIN_60)
    simd.store(a + (b + c), at)
    _put(middle - side, at, step, 1, axis, turn)
    _put(middle + side, at, step, 2, axis, turn)


@inline
def _four(at: int, step: int, axis: Axis, turn: int) -> None:
    a, b, c, d = _load(at), _load(at + step), _load(at + 2 * step), _load(at + 3 * step)
    even, odd, middle, side = a + c, b + d, a - c, complexes.times_i(b - d)
    simd.store(even + odd, at)
    _put(middle - side, at, step, 1, axis, turn)
    _put(even - odd, at, step, 2, axis, turn)
    _put(middle + side, at, step, 3, axis, turn)


@inline
def _five(at: int, step: int, axis: Axis, turn: int) -> None:
    a, b, c = _load(at), _load(at + step), _load(at + 2 * step)
    d, e = _load(at + 3 * step), _load(at + 4 * step)
    outer, inner, outer_gap, inner_gap = b + e, c + d, b - e, c - d
    simd.store(a + (outer + inner), at)
    middle = a + outer * _COS_72 + inner * _COS_144
    side = complexes.times_i(outer_gap * _SIN_72 + inner_gap * _SIN_144)
    _put(middle - side, at, step, 1, axis, turn)
    _put(middle + side, at, step, 4, axis, turn)
    middle = a + outer * _COS_144 + inner * _COS_72
    side = complexes.times_i(outer_gap * _SIN_144 - inner_gap * _SIN_72)
    _put(middle - side, at, step, 2, axis, turn)
    _put(middle + side, at, step, 3, axis, turn)
