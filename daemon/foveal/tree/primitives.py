"""The compiled pieces that editing, fitting and searching share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from foveal.compiling import kernel as compiled
from foveal.lowering import inlined
from foveal.tree.layout import RANK, Floats, Index, Layout
from foveal.tree.machine import fence, squared_distance

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. Infinity keeps its meaning: it marks empty slots.
_FASTMATH = {"reassoc", "contract", "nsz"}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return compiled(fastmath=_FASTMATH)(function)


def step(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, inlined(fastmath=_FASTMATH)(function))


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
        distance = squared_distance(point, layout.centres[child], RANK)
        if distance < least:
            nearest, least = child, distance
        child = layout.nodes[child]["sibling"]
    return nearest, least
