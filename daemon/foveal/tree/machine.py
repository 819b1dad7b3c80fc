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

from foveal.lowering import F32, I8, I32, hint, pair_products, pick, read, repeat, words, write
from foveal.tree.layout import LANES, PAGE

CHAINS = 4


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
        (given,) = _arrays(context, builder, signature, arguments)
        offset = builder.mul(arguments[1], builder.extract_value(given.strides, 0))
        start = builder.gep(builder.bitcast(given.data, I8.as_pointer()), [offset])
        with cgutils.for_range(builder, arguments[2]) as loop:
            hint(builder, start, loop.index)

    return types.void(array, types.intp, types.intp), emit


@intrinsic
def squared_distance(_: Any, a: Any, b: Any, length: Any) -> Any:
    """Between two float32 vectors, whose `length` is a multiple of LANES."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = _arrays(context, builder, signature, arguments)
        length, lanes = arguments[2], ir.VectorType(F32, LANES)
        total = cgutils.alloca_once_value(builder, lanes([-0.0] * LANES))
        with cgutils.for_range(builder, builder.udiv(length, length.type(LANES))) as loop:
            gap = builder.fsub(*(read(builder, v.data, F32, LANES, loop.index) for v in (a, b)))
            square = builder.fmul(gap, gap, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), square, flags=["contract"]), total)
        sums = builder.load(total)
        while (count := sums.type.count) > 1:
            halves = range(count // 2), range(count // 2, count)
            sums = builder.fadd(*(pick(builder, sums, sums, half) for half in halves))
        return builder.extract_element(sums, I32(0))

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
        codes, ahead, terms, query, out = _arrays(context, builder, signature, arguments)
        sums, floats = ir.VectorType(I32, PAGE), ir.VectorType(F32, PAGE)
        # Several running sums, or each multiplication would wait for the one before.
        totals = [cgutils.alloca_once_value(builder, sums(None)) for _ in range(CHAINS)]
        index, unrolled = query.nitems.type, LANES // 2
        with cgutils.for_range(builder, builder.udiv(query.nitems, index(LANES))) as loop:
            for offset, total in zip(range(unrolled), cycle(totals)):
                pair = builder.add(builder.mul(loop.index, index(unrolled)), index(offset))
                if offset % 2 == 0:  # two pairs fill a cache line
                    hint(builder, ahead.data, builder.udiv(pair, index(2)))
                both = read(builder, query.data, I32, 1, pair)
                factors = words(builder, pick(builder, both, both, [0] * PAGE))
                products = pair_products(
                    builder, read(builder, codes.data, I8, 2 * PAGE, pair), factors
                )
                builder.store(builder.add(builder.load(total), products), total)

        dots = reduce(builder.add, map(builder.load, totals))
        base, factor, limit = (repeat(builder, value, PAGE) for value in arguments[5:])
        constants, scales = (read(builder, terms.data, F32, PAGE, index(row)) for row in (0, 1))
        weights = builder.fmul(scales, factor)
        distances = builder.fadd(
            builder.fadd(constants, base),
            builder.fmul(weights, builder.sitofp(dots, floats)),
        )
        write(builder, distances, out.data)
        under = builder.bitcast(builder.fcmp_ordered("<", distances, limit), ir.IntType(PAGE))
        return builder.zext(under, index)

    return types.intp(codes, ahead, terms, query, out, *[types.float32] * 3), emit


def _arrays(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args, arguments, strict=True)
        if isinstance(kind, types.Array)
    ]
