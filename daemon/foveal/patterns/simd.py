"""Vectors for the search kernels.

The kernels work on rows of a few dozen numbers, too short for numba's own vectoriser. These are
generic LLVM operations, which compile for any processor: a long vector becomes several registers.

A vector's *lanes* are 32-bit integers, each also two *words* of 16 bits, or else floating. `+`, `-`
and `*` work lane by lane, modulo 2**32 for integers, and their right side may be a number. So may
that of `<`, which is signed and gives a bit for each lane. Memory is named by plain addresses,
and nothing here checks them.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

Vector = Any
int64: Any = np.int64
"""For arguments: numba compiles a kernel anew for each other type, and for each constant."""

# Without numba's reference counts, handing an array to a function costs nothing.
inline = njit(error_model="numpy", _nrt=False, forceinline=True)

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_F32, _F64 = ir.FloatType(), ir.DoubleType()


class _VectorType(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        super().__init__(f"foveal.{element}x{lanes}")
        self.element, self.lanes = element, lanes


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def _unary(result: Callable[[Any], Any]) -> Callable[[Callable[..., Any]], Any]:
    """Makes a function that emits LLVM code callable from a kernel, given its result's type."""

    def decorate(emit: Callable[..., Any]) -> Any:
        return intrinsic(lambda _, a: (result(a)(a), lambda _, code, __, v: emit(code, *v)))

    return decorate


def _binary(result: Callable[[Any], Any]) -> Callable[[Callable[..., Any]], Any]:
    def decorate(emit: Callable[..., Any]) -> Any:
        return intrinsic(lambda _, a, b: (result(a)(a, b), lambda _, code, __, v: emit(code, *v)))

    return decorate


def _maker(element: Any) -> Callable[[Callable[..., Any]], Any]:
    """Likewise for a function of an integer and a constant number of lanes."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def typed(_: Any, value: Any, lanes: Any) -> Any:
            count = lanes.literal_value
            signature = _VectorType(element, count)(types.int64, lanes)
            return signature, lambda _, code, __, values: emit(code, values[0], count)

        return intrinsic(prefer_literal=True)(typed)

    return decorate


def _same(kind: Any) -> Any:
    return kind


def _integer(_: Any) -> Any:
    return types.int64


def _doubles(kind: Any) -> Any:
    return _VectorType(types.float64, kind.lanes)


def _read(code: Any, address: Any, element: Any, count: int) -> Any:
    return code.load(code.inttoptr(address, ir.VectorType(element, count).as_pointer()), align=1)


def _write(code: Any, lanes: Any, address: Any) -> Any:
    code.store(lanes, code.inttoptr(address, lanes.type.as_pointer()), align=1)
    return cgutils.voidptr_t(None)


def _like(vector: Any, element: Any) -> Any:
    return ir.VectorType(element, vector.type.count)


def _words(code: Any, lanes: Any) -> Any:
    return code.bitcast(lanes, ir.VectorType(_I16, 2 * lanes.type.count))


def _llvm(code: Any, name: str, result: Any, *values: Any) -> Any:
    """Calls the LLVM intrinsic of that name for the type of the first value."""
    first = values[0].type
    kind = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.{name}.v{first.count}{first.element.intrinsic_name}"
    return code.call(cgutils.get_or_insert_function(code.module, kind, name), values)


def _pick(code: Any, a: Any, b: Any, order: list[int]) -> Any:
    return code.shuffle_vector(a, b, ir.VectorType(_I32, len(order))(order))


def _pair_totals(code: Any, a: Any) -> Any:
    return code.add(*(_pick(code, a, a, list(range(i, a.type.count, 2))) for i in (0, 1)))


def _repeat(code: Any, value: Any, count: int) -> Any:
    first = code.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, _I32(0))
    return _pick(code, first, first, [0] * count)


def _operator(*functions: Any, result: Any = _same) -> Callable[[Callable[..., Any]], None]:
    def typer(a: Any, b: Any) -> Any:
        return result(a) if isinstance(a, _VectorType) else None

    def decorate(emit: Callable[..., Any]) -> None:
        def lower(context: Any, code: Any, signature: Any, values: Any) -> Any:
            (left, right), (a, b) = signature.args, values
            if left != right:
                b = _repeat(code, context.cast(code, b, right, left.element), left.lanes)
            return emit(code, a, b, left.element != types.int32)

        for function in functions:
            type_callable(function)(lambda _: typer)
            lower_builtin(function, _VectorType, types.Any)(lower)

    return decorate


# In and out.


@inline
def address_of(array: NDArray[Any]) -> Any:
    return np.int64(array.ctypes.data)


@_maker(types.int32)
def load(code: Any, address: Any, lanes: int) -> Any:
    return _read(code, address, _I32, lanes)


@_maker(types.float64)
def load_doubles(code: Any, address: Any, lanes: int) -> Any:
    return _read(code, address, _F64, lanes)


@_maker(types.float32)
def load_floats(code: Any, address: Any, lanes: int) -> Any:
    return _read(code, address, _F32, lanes)


@_maker(types.int32)
def load_widened(code: Any, address: Any, lanes: int) -> Any:
    """A byte in each lane."""
    return code.zext(_read(code, address, _I8, lanes), ir.VectorType(_I32, lanes))


@_maker(types.int32)
def load_repeated(code: Any, address: Any, lanes: int) -> Any:
    """The same 32 bits in every lane."""
    one = _read(code, address, _I32, 1)
    return _pick(code, one, one, [0] * lanes)


@_maker(types.int32)
def load_four_repeated(code: Any, address: Any, lanes: int) -> Any:
    four = _read(code, address, _I32, 4)
    return _pick(code, four, four, [0, 1, 2, 3] * (lanes // 4))


@_maker(types.int32)
def load_bytes(code: Any, address: Any, lanes: int) -> Any:
    """A byte in each word."""
    words = code.zext(_read(code, address, _I8, 2 * lanes), ir.VectorType(_I16, 2 * lanes))
    return code.bitcast(words, ir.VectorType(_I32, lanes))


@_maker(types.int32)
def repeated(code: Any, value: Any, lanes: int) -> Any:
    """The low 32 bits of an integer, in every lane."""
    return _repeat(code, code.trunc(value, _I32), lanes)


@_maker(types.int32)
def counting(code: Any, first: Any, lanes: int) -> Any:
    steps = ir.VectorType(_I32, lanes)(list(range(lanes)))
    return code.add(_repeat(code, code.trunc(first, _I32), lanes), steps)


@_maker(types.int32)
def first_words(code: Any, count: Any, lanes: int) -> Any:
    """A mask of so many words, at most 2**31."""
    places = ir.VectorType(_I32, 2 * lanes)(list(range(2 * lanes)))
    inside = code.icmp_signed("<", places, _repeat(code, code.trunc(count, _I32), 2 * lanes))
    return code.bitcast(code.sext(inside, _like(places, _I16)), ir.VectorType(_I32, lanes))


store = _binary(lambda _: types.none)(_write)


@_unary(lambda _: types.none)
def prefetch(code: Any, address: Any) -> Any:
    values = [code.inttoptr(address, cgutils.voidptr_t), _I32(0), _I32(3), _I32(1)]
    kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    code.call(cgutils.get_or_insert_function(code.module, kind, "llvm.prefetch.p0"), values)
    return cgutils.voidptr_t(None)


@_binary(lambda kind: kind.element)
def lane(code: Any, lanes: Any, index: Any) -> Any:
    return code.extract_element(lanes, index)


# Word by word.


@_binary(_same)
def difference(code: Any, a: Any, b: Any) -> Any:
    return code.bitcast(code.sub(_words(code, a), _words(code, b)), a.type)


@_binary(_same)
def excess(code: Any, a: Any, b: Any) -> Any:
    """max(a - b, 0), unsigned."""
    x, y = _words(code, a), _words(code, b)
    return code.bitcast(_llvm(code, "usub.sat", x.type, x, y), a.type)


@_binary(_same)
def products(code: Any, a: Any, b: Any) -> Any:
    """Multiplies signed words, and adds the two products of each lane."""
    count = 2 * a.type.count
    wide = (code.sext(_words(code, v), ir.VectorType(_I32, count)) for v in (a, b))
    return _pair_totals(code, code.mul(*wide))


# Lane by lane.


@_operator(operator.add, operator.iadd)
def _add(code: Any, a: Any, b: Any, floating: bool) -> Any:
    return code.fadd(a, b) if floating else code.add(a, b)


@_operator(operator.sub)
def _subtract(code: Any, a: Any, b: Any, floating: bool) -> Any:
    return code.fsub(a, b) if floating else code.sub(a, b)


@_operator(operator.mul)
def _multiply(code: Any, a: Any, b: Any, floating: bool) -> Any:
    return code.fmul(a, b) if floating else code.mul(a, b)


@_operator(operator.and_)
def _mask(code: Any, a: Any, b: Any, _: bool) -> Any:
    return code.and_(a, b)


@_operator(operator.rshift)
def _shift(code: Any, a: Any, b: Any, _: bool) -> Any:
    """Unsigned."""
    return code.lshr(a, b)


@_operator(operator.lt, result=_integer)
def _below(code: Any, a: Any, b: Any, floating: bool) -> Any:
    bits = code.fcmp_ordered("<", a, b) if floating else code.icmp_signed("<", a, b)
    return code.zext(code.bitcast(bits, ir.IntType(a.type.count)), _I64)


@_binary(_same)
def least(code: Any, a: Any, b: Any) -> Any:
    """Unsigned."""
    return _llvm(code, "umin", a.type, a, b)


@_unary(_doubles)
def doubles(code: Any, a: Any) -> Any:
    """Integers or floats as doubles."""
    return (code.fpext if a.type.element == _F32 else code.sitofp)(a, _like(a, _F64))


@_unary(_doubles)
def unsigned_doubles(code: Any, a: Any) -> Any:
    return code.uitofp(a, _like(a, _F64))


@_unary(_same)
def root(code: Any, a: Any) -> Any:
    """Of doubles; 0 for a negative one."""
    zeros = a.type([0.0] * a.type.count)
    return _llvm(code, "sqrt", a.type, code.select(code.fcmp_ordered(">", a, zeros), a, zeros))


# Across the lanes.


@_unary(_integer)
def total(code: Any, lanes: Any) -> Any:
    """The sum of the lanes, unsigned."""
    return _llvm(code, "vector.reduce.add", _I64, code.zext(lanes, _like(lanes, _I64)))


@_unary(lambda kind: _VectorType(kind.element, kind.lanes // 4))
def totals_of_four(code: Any, lanes: Any) -> Any:
    for _ in range(2):
        lanes = _pair_totals(code, lanes)
    return lanes


@_unary(_integer)
def lowest_bit(code: Any, bits: Any) -> Any:
    return code.cttz(bits, ir.IntType(1)(0))


@_unary(_same)
def running_total(code: Any, lanes: Any) -> Any:
    """Each lane plus all before it."""
    count = lanes.type.count
    for step in (1 << bit for bit in range(count.bit_length() - 1)):
        earlier = list(range(count - step, 2 * count - step))
        add = code.add if lanes.type.element == _I32 else code.fadd
        lanes = add(lanes, _pick(code, lanes.type(None), lanes, earlier))
    return lanes


@_unary(_same)
def last_repeated(code: Any, lanes: Any) -> Any:
    return _pick(code, lanes, lanes, [lanes.type.count - 1] * lanes.type.count)


# Sixteen complex numbers, as 32 floats: the real parts, and then the imaginary ones.

_REAL, _IMAGINARY = list(range(16)), list(range(16, 32))
_COMPLEX = _VectorType(types.float32, 32)


@_binary(lambda _: _COMPLEX)
def complex_from_bytes(code: Any, real: Any, imaginary: Any) -> Any:
    a, b = (_read(code, address, _I8, 16) for address in (real, imaginary))
    return code.uitofp(_pick(code, a, b, _REAL + _IMAGINARY), ir.VectorType(_F32, 32))


@_unary(lambda _: _COMPLEX)
def complex_repeated(code: Any, address: Any) -> Any:
    """The two floats there."""
    real, imaginary = (_read(code, code.add(address, _I64(at)), _F32, 1) for at in (0, 4))
    return _pick(code, real, imaginary, [0] * 16 + [1] * 16)


@_unary(lambda _: types.UniTuple(_VectorType(types.float32, 16), 2))
def complex_parts(code: Any, a: Any) -> Any:
    return cgutils.pack_array(code, [_pick(code, a, a, part) for part in (_REAL, _IMAGINARY)])


def _times_i(code: Any, a: Any) -> Any:
    return _pick(code, a, code.fneg(a), [32 + lane for lane in _IMAGINARY] + _REAL)


times_i = _unary(_same)(_times_i)


@_binary(_same)
def complex_product(code: Any, a: Any, b: Any) -> Any:
    real, imaginary = (_pick(code, b, b, 2 * part) for part in (_REAL, _IMAGINARY))
    return _llvm(code, "fmuladd", a.type, _times_i(code, a), imaginary, code.fmul(a, real))


@_binary(lambda _: types.none)
def complex_transpose(code: Any, sources: Any, target: Any) -> Any:
    """Sources are (an address, that of 16 int64 offsets from it). Perfect shuffles transpose."""
    source, table = cgutils.unpack_tuple(code, sources)
    offsets = [_read(code, code.add(table, _I64(8 * row)), _I64, 1) for row in range(16)]
    starts = [code.add(source, code.bitcast(offset, _I64)) for offset in offsets]
    halves = [[first + i + other for i in range(8) for other in (0, 16)] for first in (0, 8)]
    for part in 0, 64:
        rows = [_read(code, code.add(start, _I64(part)), _F32, 16) for start in starts]
        for _ in range(4):
            rows = [_pick(code, rows[i], rows[i + 8], half) for i in range(8) for half in halves]
        for index, row in enumerate(rows):
            _write(code, row, code.add(target, _I64(128 * index + part)))
    return cgutils.voidptr_t(None)
