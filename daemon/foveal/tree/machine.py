"""The innermost operations, which numba cannot express, as portable LLVM instructions.

Each takes contiguous arrays and checks nothing.
"""

from functools import reduce
from itertools import cycle
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from foveal.tree.layout import LANES, PAGE

CACHE_LINE = 64
CHAINS = 4
_I8, _I16, _I32, _F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()


@intrinsic
def fence(_: Any) -> Any:
    """Keep the compiler and the processor from moving a load or a store across a publication."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.fence("acq_rel")

    return types.void(), emit


@intrinsic
def prefetch(_: Any, array: Any, index: Any, lines: Any) -> Any:
    """Start loading so many cache lines, from `array[index]` on. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        given = context.make_array(array)(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(given.strides, 0))
        start = builder.gep(builder.bitcast(given.data, _I8.as_pointer()), [offset])
        with cgutils.for_range(builder, arguments[2]) as loop:
            _hint(builder, start, loop.index)

    return types.void(array, types.intp, types.intp), emit


@intrinsic
def squared_distance(_: Any, a: Any, b: Any, length: Any) -> Any:
    """Between two float32 vectors, whose `length` is a multiple of LANES."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = _memories(context, builder, signature, arguments)
        length, lanes = arguments[2], ir.VectorType(_F32, LANES)
        total = cgutils.alloca_once_value(builder, lanes([-0.0] * LANES))
        with cgutils.for_range(builder, builder.udiv(length, length.type(LANES))) as loop:
            gap = builder.fsub(a.load(lanes, loop.index), b.load(lanes, loop.index))
            square = builder.fmul(gap, gap, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), square, flags=["contract"]), total)
        sums = builder.load(total)
        while (count := sums.type.count) > 1:
            halves = (_lanes(builder, sums, range(at, at + count // 2)) for at in (0, count // 2))
            sums = builder.fadd(*halves)
        return builder.extract_element(sums, _I32(0))

    return types.float32(a, b, types.intp), emit


@intrinsic
def page_distances(
    _: Any,
    codes: Any,
    ahead: Any,
    terms: Any,
    query: Any,
    out: Any,
    base: Any,
    factor: Any,
    limit: Any,
) -> Any:
    """For each slot s of a page, out[s] = base + terms[0, s] + factor * terms[1, s] * dot(s).

    dot(s) is the sum over p and j of int8 codes[p, s, j] times int16 query[2 * p + j]: multiplying
    neighbours and adding the products is one instruction on x86, and a lane keeps one slot's sum.
    Returns a bit for each slot, set where `out` is under `limit`. Meanwhile it starts loading the
    codes `ahead`: spread over the work, that hides the wait for main memory.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        codes, ahead, terms, query, out = _memories(context, builder, signature, arguments)
        sums, wide = ir.VectorType(_I32, PAGE), ir.VectorType(_I32, 2 * PAGE)
        # Several running sums, or each multiplication would wait for the one before.
        totals = [cgutils.alloca_once_value(builder, sums(None)) for _ in range(CHAINS)]
        index, unrolled = query.size.type, LANES // 2
        with cgutils.for_range(builder, builder.udiv(query.size, index(LANES))) as loop:
            for offset, total in zip(range(unrolled), cycle(totals)):
                pair = builder.add(builder.mul(loop.index, index(unrolled)), index(offset))
                if offset % 2 == 0:  # two pairs fill a cache line
                    _hint(builder, ahead.data, builder.udiv(pair, index(2)))
                factors = _repeated(builder, query.load(_I32, pair))
                products = builder.mul(
                    builder.sext(codes.load(ir.VectorType(_I8, 2 * PAGE), pair), wide),
                    builder.sext(builder.bitcast(factors, ir.VectorType(_I16, 2 * PAGE)), wide),
                )
                even, odd = (_lanes(builder, products, range(at, 2 * PAGE, 2)) for at in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)

        floats, dots = ir.VectorType(_F32, PAGE), reduce(builder.add, map(builder.load, totals))
        base, factor, limit = (_repeated(builder, value) for value in arguments[5:])
        weights = builder.fmul(terms.load(floats, index(1)), factor)
        distances = builder.fadd(
            builder.fadd(terms.load(floats, index(0)), base),
            builder.fmul(weights, builder.sitofp(dots, floats)),
        )
        out.store(distances)
        under = builder.bitcast(builder.fcmp_ordered("<", distances, limit), ir.IntType(PAGE))
        return builder.zext(under, index)

    return types.intp(codes, ahead, terms, query, out, *[types.float32] * 3), emit


class _Memory:
    """An array's data, read and written as any type and at any alignment."""

    def __init__(self, builder: Any, array: Any) -> None:
        self._builder, self.data, self.size = builder, array.data, array.nitems

    def load(self, kind: Any, index: Any) -> Any:
        start = self._builder.bitcast(self.data, kind.as_pointer())
        return self._builder.load(self._builder.gep(start, [index]), align=1)

    def store(self, value: Any) -> None:
        start = self._builder.bitcast(self.data, value.type.as_pointer())
        self._builder.store(value, start, align=1)


def _memories(context: Any, builder: Any, signature: Any, arguments: Any) -> list[_Memory]:
    return [
        _Memory(builder, context.make_array(kind)(context, builder, value))
        for kind, value in zip(signature.args, arguments, strict=True)
        if isinstance(kind, types.Array)
    ]


def _hint(builder: Any, start: Any, line: Any) -> None:
    start = builder.bitcast(start, _I8.as_pointer())
    kind = ir.FunctionType(ir.VoidType(), [start.type, _I32, _I32, _I32])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    address = builder.gep(start, [builder.mul(line, line.type(CACHE_LINE))])
    builder.call(hint, [address, _I32(0), _I32(3), _I32(1)])


def _lanes(builder: Any, vector: Any, which: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(which))(list(which)))


def _repeated(builder: Any, value: Any) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _I32(0))
    return _lanes(builder, single, [0] * PAGE)
