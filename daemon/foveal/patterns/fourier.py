"""Correlation of an image with a pattern by FFT, several times faster than through scipy.

Eight transforms run side by side, in the lanes of complex vectors. The image's upper and lower
halves are the real and imaginary parts of one signal, which a real pattern keeps apart. Doubles
leave each dot product well within 1/2 of the whole number that it is.
"""

from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import fft

from foveal.compiling import kernel
from foveal.patterns import simd
from foveal.patterns.exact import Doubles
from foveal.patterns.pyramid import Integers, Pixels
from foveal.patterns.simd import Vector, address_of, inline

Area = tuple[int, int, int, int]
"""Some of an image's pixels: the first one's address, the bytes a row, the rows and the columns."""

LANES = 8
_BYTES = 16 * LANES
_SIN_60 = 0.75**0.5


class Axis(NamedTuple):
    """The tables for transforms of one length."""

    radices: Integers
    twiddles: Doubles
    """(length, 2): the roots of unity."""
    places: Integers
    """The byte at which a transform leaves each frequency,"""
    backwards: Integers
    """and at which a second one leaves each sample: transforming twice reverses a signal."""


def length_for(least: int) -> int:
    """The shortest length of the form 8 * 2**a * 3**b, with b at most 3."""
    units = -(-least // LANES)
    return LANES * min(odd << (-(-units // odd) - 1).bit_length() for odd in (1, 3, 9, 27))


@lru_cache(256)
def axis(length: int) -> Axis:
    radices: list[int] = []
    for radix in 3, 4, 2:
        while length // prod(radices) % radix == 0:
            radices.append(radix)
    radices.sort(key=lambda radix: radix == 4)
    places = np.arange(length).reshape(radices).T.ravel() * _BYTES
    angles = np.arange(length) * (-2 * np.pi / length)
    twiddles = np.column_stack([np.cos(angles), np.sin(angles)])
    return Axis(np.array(radices), twiddles, places, places[-np.arange(length)])


def aligned(count: int) -> Doubles:
    """Room for so many vectors, none of which straddles a cache line."""
    room = np.empty(count * 2 * LANES + 8)
    return room[-room.ctypes.data % 64 // 8 :][: count * 2 * LANES]


def spectrum_of(pattern: Pixels, height: int, width: int) -> Doubles:
    """What `correlate` multiplies by: (height / 8, width) vectors, with eight rows in the lanes."""
    values = fft.fft(fft.fft(pattern, width, axis=1), height, axis=0).conj() / (height * width)
    spectrum = aligned(height * width // LANES)
    parts = values.view(np.float64).reshape(-1, LANES, width, 2)
    spectrum.reshape(-1, width, 2, LANES)[:] = parts.transpose(0, 2, 3, 1)
    return spectrum


@kernel(_nrt=False)
def correlate(
    pixels: Area,
    spectrum: Doubles,
    down: Axis,
    across: Axis,
    room: Doubles,
    dots: Doubles,
) -> None:
    """Fills dots (an even number of rows, columns by eights) with those of every window.

    It reads up to seven bytes beyond a row of pixels. `room` is for the signal and two lines.
    """
    height, width, half = len(down.places), len(across.places), len(dots) // 2
    strip = address_of(room)
    line, plane = strip + height * _BYTES, strip + (height + width) * _BYTES
    pitch = width * _BYTES
    _transform_columns(pixels, half, down, strip, plane, pitch)
    for group in range(height // LANES):
        cells, factors = plane + group * pitch, address_of(spectrum) + group * pitch
        _transform(cells, across)
        for at in range(width):
            product = simd.complex_product(
                _load(cells + across.places[at]), _load(factors + at * _BYTES)
            )
            simd.store(product, line + at * _BYTES)
        _transform(line, across)
        for left in range(0, dots.shape[1], LANES):
            _transpose(line, across.backwards[left:], cells + left * _BYTES)
    for left in range(0, dots.shape[1], LANES):
        for y in range(height):
            cell = plane + (y >> 3) * pitch + (left + (y & 7)) * _BYTES
            simd.store(_load(cell), strip + y * _BYTES)
        _transform(strip, down)
        for y in range(half):
            upper, lower = simd.complex_parts(_load(strip + down.backwards[y]))
            simd.store(upper, address_of(dots[y]) + 8 * left)
            simd.store(lower, address_of(dots[half + y]) + 8 * left)


@inline
def _transform_columns(
    pixels: Area, half: int, down: Axis, strip: int, plane: int, pitch: int
) -> None:
    """Leaves them transposed. Where the image ends, anything will do: no window reaches there."""
    corner, row_bytes, rows, columns = pixels
    for left in range(0, pitch // _BYTES, LANES):
        start = corner + min(left, columns - 1)
        for y in range(len(down.places)):
            upper, lower = min(y, rows - 1) * row_bytes, min(half + y, rows - 1) * row_bytes
            simd.store(simd.complex_from_bytes(start + upper, start + lower), strip + y * _BYTES)
        _transform(strip, down)
        for top in range(0, len(down.places), LANES):
            _transpose(strip, down.places[top:], plane + top // LANES * pitch + left * _BYTES)


@inline
def _load(address: int) -> Vector:
    return simd.load_doubles(address, 16)


@inline
def _transpose(source: int, places: Integers, target: int) -> None:
    """Eight vectors, from the first of the places."""
    a, b, c, d, e, f, g, h = simd.complex_transposed(
        (
            _load(source + places[0]),
            _load(source + places[1]),
            _load(source + places[2]),
            _load(source + places[3]),
            _load(source + places[4]),
            _load(source + places[5]),
            _load(source + places[6]),
            _load(source + places[7]),
        )
    )
    _store_four(a, b, c, d, target, _BYTES)
    _store_four(e, f, g, h, target + 4 * _BYTES, _BYTES)


@inline
def _store_four(a: Vector, b: Vector, c: Vector, d: Vector, at: int, step: int) -> None:
    simd.store(a, at)
    simd.store(b, at + step)
    simd.store(c, at + 2 * step)
    simd.store(d, at + 3 * step)


@kernel(_nrt=False)
def _transform(signal: int, axis: Axis) -> None:
    """In place, by decimation in frequency."""
    length = span = len(axis.places)
    end, turns = signal + length * _BYTES, 1
    for radix in axis.radices:
        jump, span = span * _BYTES, span // radix
        step = span * _BYTES
        for first in range(span):
            at, turn = signal + first * _BYTES, first * turns
            once, twice = _twiddle(axis, turn), _twiddle(axis, 2 * turn)
            thrice = _twiddle(axis, 3 * turn if radix == 4 else 0)
            while at < end:
                if radix == 4:
                    _four(at, step, once, twice, thrice)
                elif radix == 3:
                    _three(at, step, once, twice)
                else:
                    a, b = _load(at), _load(at + step)
                    simd.store(a + b, at)
                    simd.store(simd.complex_product(a - b, once), at + step)
                at += jump
        turns *= radix


@inline
def _twiddle(axis: Axis, turn: int) -> Vector:
    return simd.complex_repeated(axis.twiddles[turn, 0], axis.twiddles[turn, 1])


@inline
def _three(at: int, step: int, once: Vector, twice: Vector) -> None:
    a, b, c = _load(at), _load(at + step), _load(at + 2 * step)
    middle, side = a - (b + c) * 0.5, simd.times_i((b - c) * _SIN_60)
    simd.store(a + (b + c), at)
    simd.store(simd.complex_product(middle - side, once), at + step)
    simd.store(simd.complex_product(middle + side, twice), at + 2 * step)


@inline
def _four(at: int, step: int, once: Vector, twice: Vector, thrice: Vector) -> None:
    a, b, c, d = _load(at), _load(at + step), _load(at + 2 * step), _load(at + 3 * step)
    even, odd, middle, side = a + c, b + d, a - c, simd.times_i(b - d)
    _store_four(
        even + odd,
        simd.complex_product(middle - side, once),
        simd.complex_product(even - odd, twice),
        simd.complex_product(middle + side, thrice),
        at,
        step,
    )
