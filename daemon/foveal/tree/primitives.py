"""The smallest compiled pieces, which editing and searching share.

numba's cache does not notice a change here in their callers: touch those files after an edit.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from foveal.tree.layout import RANK, Floats, Index, Layout

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. Infinity keeps its meaning: it marks empty slots.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return cast(Function, njit(cache=True, **_OPTIONS)(function))


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It cannot allocate, and counts no references."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, njit(_nrt=False, **options, **_OPTIONS)(function))


@intrinsic
def fence(_: Any) -> Any:
    """Keep the compiler and the processor from moving a load or a store across a publication."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.fence("acq_rel")

    return types.void(), emit


@step
def squared_distance(a: Floats, b: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += (a[i] - b[i]) * (a[i] - b[i])
    return total


@step
def project(layout: Layout, node: Index, vector: Floats, point: Floats) -> None:
    """Write into `point` (RANK,) where `vector` lies in a fork's own space."""
    origin, directions = layout.origins[node], layout.projections[layout.nodes[node]["fork"]]
    for axis in range(RANK):
        total = np.float32(0)
        for i in range(len(origin)):
            total += directions[axis, i] * (vector[i] - origin[i])
        point[axis] = total


@step
def nearest_child(layout: Layout, node: Index, point: Floats) -> tuple[Index, np.float32]:
    """The child whose centre is nearest to `point`, and the squared distance."""
    child = nearest = layout.nodes[node]["child"]
    least = np.float32(np.inf)
    while child >= 0:
        fence()
        distance = squared_distance(point, layout.centres[child])
        if distance < least:
            nearest, least = child, distance
        child = layout.nodes[child]["sibling"]
    return nearest, least
