"""Vectors of sixteen complex numbers, as 32 floats: the real parts, and then the imaginary ones."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from foveal.lowering import (
    F32,
    I8,
    I64,
    VectorType,
    binary,
    call,
    pick,
    read,
    same,
    unary,
    write,
)

_REAL, _IMAGINARY = list(range(16)), list(range(16, 32))
_COMPLEX = VectorType(types.float32, 32)


@binary(lambda _: _COMPLEX)
def from_bytes(code: Any, real: Any, imaginary: Any) -> Any:
    a, b = (read(code, address, I8, 16) for address in (real, imaginary))
    return code.uitofp(pick(code, a, b, _REAL + _IMAGINARY), ir.VectorType(F32, 32))


@unary(lambda _: _COMPLEX)
def repeated(code: Any, address: Any) -> Any:
    """The two floats there."""
    real, imaginary = (read(code, code.add(address, I64(at)), F32, 1) for at in (0, 4))
    return pick(code, real, imaginary, [0] * 16 + [1] * 16)


@unary(lambda _: types.UniTuple(VectorType(types.float32, 16), 2))
def parts(code: Any, a: Any) -> Any:
    return cgutils.pack_array(code, [pick(code, a, a, part) for part in (_REAL, _IMAGINARY)])


def _times_i(code: Any, a: Any) -> Any:
    return pick(code, a, code.fneg(a), [32 + lane for lane in _IMAGINARY] + _REAL)


times_i = unary(same)(_times_i)


@binary(same)
def product(code: Any, a: Any, b: Any) -> Any:
    real, imaginary = (pick(code, b, b, 2 * part) for part in (_REAL, _IMAGINARY))
    return call(code, "fmuladd", a.type, _times_i(code, a), imaginary, code.fmul(a, real))


@binary(lambda _: types.none)
def transpose(code: Any, sources: Any, target: Any) -> Any:
    """Sources are (an address, that of 16 int64 offsets from it). Perfect shuffles transpose."""
    source, table = cgutils.unpack_tuple(code, sources)
    offsets = [read(code, code.add(table, I64(8 * row)), I64, 1) for row in range(16)]
    starts = [code.add(source, code.bitcast(offset, I64)) for offset in offsets]
    halves = [[first + i + other for i in range(8) for other in (0, 16)] for first in (0, 8)]
    for part in 0, 64:
        rows = [read(code, code.add(start, I64(part)), F32, 16) for start in starts]
        for _ in range(4):
            rows = [pick(code, rows[i], rows[i + 8], half) for i in range(8) for half in halves]
        for index, row in enumerate(rows):
            write(code, row, code.add(target, I64(128 * index + part)))
    return cgutils.voidptr_t(None)
