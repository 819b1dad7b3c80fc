"""256-bit integer vectors for the search kernels.

The kernels work on rows of a few dozen numbers, too short for numba's own vectoriser. These are
generic LLVM operations: one instruction each under AVX2, and a few on any other processor.

A `Vector` is 8 *lanes* of 32 bits, and a lane is two *words* of 16 bits. Memory is named by plain
integer addresses, and nothing here checks them.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_LANES, _WORDS = ir.VectorType(_I32, 8), ir.VectorType(_I16, 16)


class _VectorType(types.Type):
    pass


Vector, Int = _VectorType("foveal.Vector"), types.int64


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LANES)


def _operation(result: Any, *arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes a function that emits LLVM code callable from a kernel."""

    def decorate(emit: Callable[..., Any]) -> Any:
        typed = result(*arguments), lambda _context, code, _signature, values: emit(code, *values)
        if len(arguments) == 1:
            return intrinsic(lambda _context, a: typed)
        return intrinsic(lambda _context, a, b: typed)

    return decorate


def _read(code: Any, address: Any, kind: Any) -> Any:
    return code.load(code.inttoptr(address, kind.as_pointer()), align=1)


def _call(code: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return code.call(cgutils.get_or_insert_function(code.module, kind, name), values)


def _repeat(code: Any, lane: Any) -> Any:
    first = code.insert_element(_LANES(ir.Undefined), lane, _I32(0))
    return code.shuffle_vector(first, first, _LANES([0] * 8))


@_operation(Vector, Int)
def load(code: Any, address: Any) -> Any:
    return _read(code, address, _LANES)


@_operation(Vector, Int)
def load_bytes(code: Any, address: Any) -> Any:
    """16 bytes, each widened to a word."""
    return code.bitcast(code.zext(_read(code, address, ir.VectorType(_I8, 16)), _WORDS), _LANES)


@_operation(Vector, Int)
def load_repeated(code: Any, address: Any) -> Any:
    """The 32 bits at an address, in every lane."""
    return _repeat(code, _read(code, address, _I32))


@_operation(Vector, Int)
def repeated(code: Any, value: Any) -> Any:
    """The low 32 bits of an integer, in every lane."""
    return _repeat(code, code.trunc(value, _I32))


@_operation(types.none, Int, Vector)
def store(code: Any, address: Any, lanes: Any) -> Any:
    code.store(lanes, code.inttoptr(address, _LANES.as_pointer()), align=1)
    return cgutils.voidptr_t(None)


@_operation(types.int32, Int, Int)
def element(code: Any, address: Any, index: Any) -> Any:
    """One of the int32 that start at an address."""
    return code.load(code.gep(code.inttoptr(address, _I32.as_pointer()), [index]), align=1)


@_operation(types.none, Int)
def prefetch(code: Any, address: Any) -> Any:
    """Starts bringing an address into the cache. It never faults."""
    target = code.inttoptr(address, cgutils.voidptr_t)
    _call(code, "llvm.prefetch.p0", ir.VoidType(), target, _I32(0), _I32(3), _I32(1))
    return cgutils.voidptr_t(None)


@_operation(Vector, Vector, Vector)
def add(code: Any, a: Any, b: Any) -> Any:
    """Lane by lane, modulo 2**32."""
    return code.add(a, b)


@_operation(Vector, Vector, Vector)
def masked(code: Any, a: Any, mask: Any) -> Any:
    return code.and_(a, mask)


@_operation(Vector, Vector, Vector)
def difference(code: Any, a: Any, b: Any) -> Any:
    """a - b, word by word."""
    return code.bitcast(code.sub(code.bitcast(a, _WORDS), code.bitcast(b, _WORDS)), _LANES)


@_operation(Vector, Vector, Vector)
def excess(code: Any, a: Any, b: Any) -> Any:
    """max(a - b, 0), word by word, unsigned."""
    words = code.bitcast(a, _WORDS), code.bitcast(b, _WORDS)
    return code.bitcast(_call(code, "llvm.usub.sat.v16i16", _WORDS, *words), _LANES)


@_operation(Vector, Vector, Vector)
def products(code: Any, a: Any, b: Any) -> Any:
    """Multiplies signed words, and adds the two products of each lane."""
    wide = (code.sext(code.bitcast(v, _WORDS), ir.VectorType(_I32, 16)) for v in (a, b))
    both = code.mul(*wide)
    halves = (code.shuffle_vector(both, both, _LANES(list(range(i, 16, 2)))) for i in (0, 1))
    return code.add(*halves)


@_operation(Int, Vector)
def total(code: Any, lanes: Any) -> Any:
    """The sum of the lanes, unsigned."""
    wide = code.zext(lanes, ir.VectorType(_I64, 8))
    return _call(code, "llvm.vector.reduce.add.v8i64", _I64, wide)


@_operation(Int, Vector)
def signed_total(code: Any, lanes: Any) -> Any:
    """The sum of the lanes, modulo 2**32: right if the sum fits, whatever the lanes did."""
    return code.sext(_call(code, "llvm.vector.reduce.add.v8i32", _I32, lanes), _I64)


@_operation(Int, Vector, Vector)
def at_most(code: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which a <= b, unsigned."""
    return code.zext(code.bitcast(code.icmp_unsigned("<=", a, b), _I8), _I64)


@_operation(Int, Vector, Int)
def lane(code: Any, lanes: Any, index: Any) -> Any:
    return code.zext(code.extract_element(lanes, index), _I64)


@_operation(Int, Int)
def highest_bit(code: Any, bits: Any) -> Any:
    return code.sub(_I64(63), code.ctlz(bits, ir.IntType(1)(0)))
