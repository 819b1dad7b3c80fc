"""Vectors for the search kernels.

The kernels work on rows of a few dozen numbers, too short for numba's own vectoriser. These are
generic LLVM operations, which compile for any processor: a long vector becomes several registers.

A vector's *lanes* are 32-bit integers, each also two *words* of 16 bits, or else floating. `+`, `-`
and `*` work lane by lane, modulo 2**32 for integers, and their right side may be a number. So may
that of `<`, which is signed and gives a bit for each lane. Memory is named by plain addresses,
and nothing here checks them.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from foveal.lowering import (
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    VectorType,
    as_doubles,
    binary,
    call,
    even_and_odd,
    hint,
    inlined,
    integer,
    like,
    maker,
    overloading,
    pair_products,
    pick,
    read,
    repeat,
    same,
    unary,
    words,
    write,
)

Vector = Any
int64: Any = np.int64
"""For arguments: numba compiles a kernel anew for each other type, and for each constant."""

inline = inlined()


# In and out.


@inline
def address_of(array: NDArray[Any]) -> Any:
    return np.int64(array.ctypes.data)


@maker(types.int32)
def load(code: Any, address: Any, lanes: int) -> Any:
    return read(code, address, I32, lanes)


@maker(types.float64)
def load_doubles(code: Any, address: Any, lanes: int) -> Any:
    return read(code, address, F64, lanes)


@maker(types.float32)
def load_floats(code: Any, address: Any, lanes: int) -> Any:
    return read(code, address, F32, lanes)


@maker(types.int32)
def load_widened(code: Any, address: Any, lanes: int) -> Any:
    """A byte in each lane."""
    return code.zext(read(code, address, I8, lanes), ir.VectorType(I32, lanes))


@maker(types.int32)
def load_repeated(code: Any, address: Any, lanes: int) -> Any:
    """The same 32 bits in every lane."""
    one = read(code, address, I32, 1)
    return pick(code, one, one, [0] * lanes)


@maker(types.int32)
def load_four_repeated(code: Any, address: Any, lanes: int) -> Any:
    four = read(code, address, I32, 4)
    return pick(code, four, four, [0, 1, 2, 3] * (lanes // 4))


@maker(types.int32)
def load_bytes(code: Any, address: Any, lanes: int) -> Any:
    """A byte in each word."""
    wide = code.zext(read(code, address, I8, 2 * lanes), ir.VectorType(I16, 2 * lanes))
    return code.bitcast(wide, ir.VectorType(I32, lanes))


@maker(types.int32)
def repeated(code: Any, value: Any, lanes: int) -> Any:
    """The low 32 bits of an integer, in every lane."""
    return repeat(code, code.trunc(value, I32), lanes)


@maker(types.int32)
def counting(code: Any, first: Any, lanes: int) -> Any:
    steps = ir.VectorType(I32, lanes)(list(range(lanes)))
    return code.add(repeat(code, code.trunc(first, I32), lanes), steps)


@maker(types.int32)
def first_words(code: Any, count: Any, lanes: int) -> Any:
    """A mask of so many words, at most 2**31."""
    places = ir.VectorType(I32, 2 * lanes)(list(range(2 * lanes)))
    inside = code.icmp_signed("<", places, repeat(code, code.trunc(count, I32), 2 * lanes))
    return code.bitcast(code.sext(inside, like(places, I16)), ir.VectorType(I32, lanes))


store = binary(lambda _: types.none)(write)
prefetch = unary(lambda _: types.none)(hint)


@binary(lambda kind: kind.element)
def lane(code: Any, lanes: Any, index: Any) -> Any:
    return code.extract_element(lanes, index)


# Word by word.


@binary(same)
def difference(code: Any, a: Any, b: Any) -> Any:
    return code.bitcast(code.sub(words(code, a), words(code, b)), a.type)


@binary(same)
def excess(code: Any, a: Any, b: Any) -> Any:
    """max(a - b, 0), unsigned."""
    x, y = words(code, a), words(code, b)
    return code.bitcast(call(code, "usub.sat", x.type, x, y), a.type)


@binary(same)
def products(code: Any, a: Any, b: Any) -> Any:
    """Multiplies signed words, and adds the two products of each lane."""
    return pair_products(code, words(code, a), words(code, b))


# Lane by lane.


@overloading(operator.add, operator.iadd)
def _add(code: Any, a: Any, b: Any, floating: bool) -> Any:
    return code.fadd(a, b) if floating else code.add(a, b)


@overloading(operator.sub)
def _subtract(code: Any, a: Any, b: Any, floating: bool) -> Any:
    return code.fsub(a, b) if floating else code.sub(a, b)


@overloading(operator.mul)
def _multiply(code: Any, a: Any, b: Any, floating: bool) -> Any:
    return code.fmul(a, b) if floating else code.mul(a, b)


@overloading(operator.and_)
def _mask(code: Any, a: Any, b: Any, _: bool) -> Any:
    return code.and_(a, b)


@overloading(operator.xor)
def _flip(code: Any, a: Any, b: Any, _: bool) -> Any:
    return code.xor(a, b)


@overloading(operator.rshift)
def _shift(code: Any, a: Any, b: Any, _: bool) -> Any:
    """Unsigned."""
    return code.lshr(a, b)


@overloading(operator.lt, result=integer)
def _below(code: Any, a: Any, b: Any, floating: bool) -> Any:
    bits = code.fcmp_ordered("<", a, b) if floating else code.icmp_signed("<", a, b)
    return code.zext(code.bitcast(bits, ir.IntType(a.type.count)), I64)


@binary(same)
def least(code: Any, a: Any, b: Any) -> Any:
    """Unsigned."""
    return call(code, "umin", a.type, a, b)


@unary(as_doubles)
def doubles(code: Any, a: Any) -> Any:
    """Integers or floats as doubles."""
    return (code.fpext if a.type.element == F32 else code.sitofp)(a, like(a, F64))


@unary(as_doubles)
def unsigned_doubles(code: Any, a: Any) -> Any:
    return code.uitofp(a, like(a, F64))


@unary(lambda kind: VectorType(types.int32, kind.lanes))
def wholes(code: Any, a: Any) -> Any:
    """Doubles, rounded toward zero."""
    return code.fptosi(a, like(a, I32))


@unary(same)
def root(code: Any, a: Any) -> Any:
    return call(code, "sqrt", a.type, a)


# Across the lanes.


@unary(integer)
def total(code: Any, lanes: Any) -> Any:
    """The sum of the lanes, unsigned."""
    return call(code, "vector.reduce.add", I64, code.zext(lanes, like(lanes, I64)))


@unary(lambda kind: VectorType(kind.element, kind.lanes // 4))
def totals_of_four(code: Any, lanes: Any) -> Any:
    for _ in range(2):
        lanes = code.add(*even_and_odd(code, lanes))
    return lanes


@unary(lambda kind: types.UniTuple(VectorType(kind.element, kind.lanes // 2), 2))
def unzipped(code: Any, lanes: Any) -> Any:
    """The even lanes, and the odd ones."""
    return cgutils.pack_array(code, even_and_odd(code, lanes))


@unary(integer)
def lowest_bit(code: Any, bits: Any) -> Any:
    return code.cttz(bits, ir.IntType(1)(0))


@unary(same)
def running_total(code: Any, lanes: Any) -> Any:
    """Each lane plus all before it."""
    count = lanes.type.count
    for step in (1 << bit for bit in range(count.bit_length() - 1)):
        earlier = list(range(count - step, 2 * count - step))
        add = code.add if lanes.type.element == I32 else code.fadd
        lanes = add(lanes, pick(code, lanes.type(None), lanes, earlier))
    return lanes


def _before(count: int) -> Any:
    """Of two vectors that follow each other: for each lane of the second, the one so far before."""
    return binary(same)(
        lambda code, a, b: pick(code, a, b, range(a.type.count - count, 2 * a.type.count - count))
    )


four_before, eight_before = _before(4), _before(8)


@unary(same)
def last_repeated(code: Any, lanes: Any) -> Any:
    return pick(code, lanes, lanes, [lanes.type.count - 1] * lanes.type.count)
