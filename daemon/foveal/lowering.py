"""Teaches numba a type of vector, and helps the tree and the patterns to emit LLVM code."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()
CACHE_LINE = 64


def inlined(**options: Any) -> Any:
    """Compiles a function that only kernels call. It cannot allocate, and counts no references."""
    unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return njit(_nrt=False, forceinline=True, error_model="numpy", **unwrapped, **options)


class VectorType(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        super().__init__(f"foveal.{element}x{lanes}")
        self.element, self.lanes = element, lanes


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def unary(result: Callable[[Any], Any]) -> Callable[[Callable[..., Any]], Any]:
    """Makes a function that emits LLVM code callable from a kernel, given its result's type."""

    def decorate(emit: Callable[..., Any]) -> Any:
        return intrinsic(lambda _, a: (result(a)(a), lambda _, code, __, v: emit(code, *v)))

    return decorate


def binary(result: Callable[[Any], Any]) -> Callable[[Callable[..., Any]], Any]:
    def decorate(emit: Callable[..., Any]) -> Any:
        return intrinsic(lambda _, a, b: (result(a)(a, b), lambda _, code, __, v: emit(code, *v)))

    return decorate


def maker(element: Any) -> Callable[[Callable[..., Any]], Any]:
    """Likewise for a function of an integer and a constant number of lanes."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def typed(_: Any, value: Any, lanes: Any) -> Any:
            count = lanes.literal_value
            signature = VectorType(element, count)(types.int64, lanes)
            return signature, lambda _, code, __, values: emit(code, values[0], count)

        return intrinsic(prefer_literal=True)(typed)

    return decorate


def same(kind: Any) -> Any:
    return kind


def integer(_: Any) -> Any:
    return types.int64


def as_doubles(kind: Any) -> Any:
    return VectorType(types.float64, kind.lanes)


def read(code: Any, address: Any, element: Any, count: int, index: Any = None) -> Any:
    """A vector at any alignment. The address is a pointer or an integer; `index` counts vectors."""
    start = _pointer(code, address, ir.VectorType(element, count))
    return code.load(start if index is None else code.gep(start, [index]), align=1)


def write(code: Any, lanes: Any, address: Any) -> Any:
    code.store(lanes, _pointer(code, address, lanes.type), align=1)
    return cgutils.voidptr_t(None)


def hint(code: Any, address: Any, line: Any = None) -> Any:
    """Starts loading the cache line at an address, or a later one. Any address is harmless."""
    start = _pointer(code, address, I8)
    if line is not None:
        start = code.gep(start, [code.mul(line, line.type(CACHE_LINE))])
    kind = ir.FunctionType(ir.VoidType(), [start.type, I32, I32, I32])
    prefetch = cgutils.get_or_insert_function(code.module, kind, "llvm.prefetch.p0")
    code.call(prefetch, [start, I32(0), I32(3), I32(1)])
    return cgutils.voidptr_t(None)


def _pointer(code: Any, address: Any, kind: Any) -> Any:
    return (code.inttoptr if address.type == I64 else code.bitcast)(address, kind.as_pointer())


def like(vector: Any, element: Any) -> Any:
    return ir.VectorType(element, vector.type.count)


def words(code: Any, lanes: Any) -> Any:
    return code.bitcast(lanes, ir.VectorType(I16, 2 * lanes.type.count))


def call(code: Any, name: str, result: Any, *values: Any) -> Any:
    """Calls the LLVM intrinsic of that name for the type of the first value."""
    first = values[0].type
    kind = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.{name}.v{first.count}{first.element.intrinsic_name}"
    return code.call(cgutils.get_or_insert_function(code.module, kind, name), values)


def pick(code: Any, a: Any, b: Any, order: Sequence[int]) -> Any:
    return code.shuffle_vector(a, b, ir.VectorType(I32, len(order))(list(order)))


def even_and_odd(code: Any, a: Any) -> list[Any]:
    return [pick(code, a, a, range(first, a.type.count, 2)) for first in (0, 1)]


def pair_products(code: Any, a: Any, b: Any) -> Any:
    """Multiplies signed numbers of up to 16 bits, and adds neighbours: one instruction on x86."""
    products = code.mul(*(code.sext(factors, like(factors, I32)) for factors in (a, b)))
    return code.add(*even_and_odd(code, products))


def repeat(code: Any, value: Any, count: int) -> Any:
    first = code.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, I32(0))
    return pick(code, first, first, [0] * count)


def overloading(*functions: Any, result: Any = same) -> Callable[[Callable[..., Any]], None]:
    def typer(a: Any, b: Any) -> Any:
        return result(a) if isinstance(a, VectorType) else None

    def decorate(emit: Callable[..., Any]) -> None:
        def lower(context: Any, code: Any, signature: Any, values: Any) -> Any:
            (left, right), (a, b) = signature.args, values
            if left != right:
                b = repeat(code, context.cast(code, b, right, left.element), left.lanes)
            return emit(code, a, b, left.element != types.int32)

        for function in functions:
            type_callable(function)(lambda _: typer)
            lower_builtin(function, VectorType, types.Any)(lower)

    return decorate
