"""The records that Python and the kernels share.

A *tile* is a square of window positions. A *stage* takes a list of tiles and keeps the parts of
them that may hold a hit, by comparing one level of the image's pyramid with a *template* made from
the pattern. Later stages have smaller tiles and finer blocks.

Bounds and cutoffs are squared errors, in grey levels. For L2 that is the sum of squared
differences. For correlation it is what remains of the pattern's energy once the window's brightness
and contrast have been fitted to it: `energy * (1 - r**2)`, or all of it where r < 0.
"""

from typing import Any, NamedTuple

import numpy as np

Record = Any
Records = Any
Area = tuple[int, int, int, int]
"""Some of an image's pixels: the first one's address, the bytes a row, the rows and the columns."""
Box = tuple[int, int, int, int]
"""The top, bottom, left and right of some window positions."""

UNIT = 64
"""A cell holds a mean and a standard deviation, in so many parts of a grey level."""
CELL_BYTES = 4

# The kinds of stage, by what lies in the lanes of their vectors.
APEX = 0
"""A *run* of neighbouring cells. It bounds every cell of an image."""
ROWS = 1
"""A row of the template. It bounds one cell at a time."""
PHASES = 2
"""The 4x4 tiles within a cell, each of which has a template of its own."""
WINDOWS = 3
"""A row of pixels. This is the last stage, and is exact."""

RUN, ROW_LANES, PHASE_LANES, PIXEL_LANES = 32, 8, 16, 16

STAGE = np.dtype(
    [
        ("kind", "i8"),
        ("block", "i8"),
        ("bits", "i8"),  # log2 of the block
        ("tile", "i8"),  # the side of the tiles that it keeps
        ("low", "i8"),  # the table's columns for its planes: LOW and HIGH, or ALIGNED twice
        ("high", "i8"),
        ("skip", "i8"),  # 1 if a window may cover its first row and column of cells only in part
        ("rows", "i8"),  # of the template
        ("columns", "i8"),
        ("template", "i8"),  # an address
        ("cones", "i8"),  # the index of its first CONE
        ("effort", "f8"),  # about the processor's cycles for each tile that it is given
    ]
)
PROBE = np.dtype([("row", "i4"), ("column", "i4"), ("low", "i4"), ("high", "i4")])
"""One cell of an apex's template."""
CONE = np.dtype(
    [
        ("length", "f8"),  # of the axis
        ("cos", "f8"),  # of the half-angle
        ("sin", "f8"),
        ("energy", "f8"),  # the least squared length, in grey levels, of a phase inside it
    ]
)
JOB = np.dtype(
    [
        ("image", "i8"),  # a row of the table
        ("top", "i8"),  # its windows with y in range(top, bottom); 16 divides `top`
        ("bottom", "i8"),
        ("guess", "f8"),  # at the least error, which only sets the order of the search
        ("y", "i4"),  # where that was seen
        ("x", "i4"),
    ]
)
TILE = np.dtype([("y", "i4"), ("x", "i4"), ("number", "f8")])
"""The number is for the next step: a vector's squared length from an apex, or a least distance."""
WINDOW = np.dtype([("distance", "f8"), ("id", "i8"), ("y", "i8"), ("x", "i8")])
WORK = np.dtype([("windows", "i8"), ("comparisons", "i8")])


class Jobs(NamedTuple):
    jobs: Records
    windows: int
    """In all of them."""
    most_places: int
    """In one of them: its rows of windows, times its image's width."""
    most_pixels: int
    """Under one of them."""


class Plan(NamedTuple):
    """The kernels' view of a pattern. It holds addresses: keep its `Pattern` alive."""

    correlate: bool
    height: int
    width: int
    stride: int
    weight: float
    """L2: what a squared distance is multiplied by, to be that of the unscaled pattern."""
    total: int
    squares: int
    energy: float
    """The sum of squares about the mean."""
    pixels: int
    """The address of int16 (height, pitch / 2), zero beyond the width."""
    pitch: int
    stages: Records
    """The first only ranks the images. The second is the apex."""
    probes: Records
    """Those two stages' templates, whose `template` is an index here."""
    cones: Records


class Desk(NamedTuple):
    """One thread's working memory."""

    tiles: Records
    """TILE (2, the windows of any job + 16): a stage's input and output."""
    gates: Any
    """float64 (2 * PHASE_LANES)."""
    work: Records
    """WORK, by stage."""
