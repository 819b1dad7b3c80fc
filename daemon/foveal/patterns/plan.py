"""A pattern, prepared for the kernels: the stages of its search."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foveal.patterns import templates
from foveal.patterns.layout import (
    APEX,
    CONE,
    PHASES,
    PIXEL_LANES,
    PROBE,
    ROW_LANES,
    ROWS,
    STAGE,
    WINDOWS,
    Plan,
    Record,
)
from foveal.patterns.pyramid import (
    ALIGNED,
    BLOCKS,
    FIRST_PLANE,
    HIGH,
    LOW,
    Pixels,
    aligned_bytes,
    plane_of,
)
from foveal.patterns.summaries import Boxes

_MOST_BLOCKS = 32_768
"""Beyond this, phases take much memory, and an axis fit for 32-bit dot products is too coarse."""
_RANKING_SIDE = 6


def steps_for(height: int, width: int, correlate: bool, spacing: int) -> list[tuple[int, int]]:
    """The (kind, block) of the stages that measured fastest on radiographs, the ranking first.

    ROWS takes cells of the level above, and PHASES those of its own level.
    """
    side = min(height, width)
    apex = ranking = 16 if side >= 32 or height * width > _MOST_BLOCKS * 4**2 else 8
    if correlate:
        if side < 96 and spacing < 16 and height * width <= _MOST_BLOCKS * 4**2:
            apex = 8 if side >= 40 or spacing >= 8 else 4
        finer = [(PHASES, block) for block in BLOCKS if block <= apex]
    else:
        if side < 40 and spacing < 8:
            apex = 8
        finer = [(ROWS, 8)] if apex == 16 else []
        finer += [(ROWS, 4)] if spacing >= 8 else [(PHASES, 8), (PHASES, 4)]
    return [(APEX, ranking), (APEX, apex)] + [
        (kind, block)
        for kind, block in finer
        if side >= 8 and (kind == ROWS or height * width <= _MOST_BLOCKS * block**2)
    ]


class Pattern:
    """One scale of a query's pattern."""

    def __init__(self, pixels: Pixels, scale: float, weight: float, correlate: bool, stride: int):
        self.pixels, self.scale = pixels, scale
        self._correlate, self._stride = correlate, stride
        self._buffers: list[NDArray[Any]] = []
        self._probes, self._cones = np.empty(0, PROBE), np.zeros(1, CONE)
        height, width = pixels.shape
        words = np.zeros((height, width + -width % (2 * PIXEL_LANES)), np.int16)
        words[:, :width] = pixels
        total = int(pixels.sum(dtype=np.int64))
        squares = int(np.square(pixels, dtype=np.uint16).sum(dtype=np.int64))
        stages = self._stages()
        self.plan = Plan(
            correlate=correlate,
            height=height,
            width=width,
            stride=stride,
            weight=weight,
            total=total,
            squares=squares,
            energy=(squares * pixels.size - total**2) / pixels.size,
            pixels=self._keep(words),
            pitch=words.strides[0],
            stages=stages,
            probes=self._probes,
            cones=self._cones,
        )

    def _stages(self) -> NDArray[np.void]:
        height, width = self.pixels.shape
        spacing = self._stride & -self._stride  # windows only take phases that are multiples of it
        steps = steps_for(height, width, self._correlate, spacing)
        stages = np.zeros(len(steps) + 1, STAGE)
        boxes, alike = Boxes(self.pixels), spacing >= steps[0][1] == steps[1][1]
        for index, (kind, block) in sorted(enumerate(steps), key=lambda step: step[1][1]):
            stage = stages[index]
            stage["kind"], stage["block"], stage["bits"] = kind, block, block.bit_length() - 1
            stage["tile"] = block if kind != PHASES else block // 2 if block > 4 else 1
            # Images are ranked as if windows only lay on the cells.
            if index or not alike:
                self._fill(stage, boxes, spacing if index else block, ranks=not index)
        if alike:
            stages[0] = stages[1]
        stages[["kind", "block", "rows", "columns"]][-1] = WINDOWS, 1, height, width
        for side, stage in zip(stages["tile"][:-1].tolist(), stages[1:], strict=True):
            stage["effort"] = self._effort(stage, side)
        return stages

    def _fill(self, stage: Record, boxes: Boxes, spacing: int, ranks: bool) -> None:
        """Chooses a stage's planes, and makes its template."""
        kind, block = int(stage["kind"]), int(stage["block"])
        ranged = spacing < block and kind != PHASES and not self._correlate
        planes = (LOW, HIGH) if ranged else (ALIGNED, ALIGNED)
        stage["low"], stage["high"] = (FIRST_PLANE + plane_of(block, plane) for plane in planes)
        stage["skip"] = phased = spacing < block and not ranged
        # An interval can be left open for the phases that miss its block. A cone cannot.
        spare = block - 1 if phased and not self._correlate else 0
        counts = [max((side + spare) // block - phased, 0) for side in self.pixels.shape]
        # A guess needs no more than a sample of the blocks.
        gap = max(min(counts) // _RANKING_SIDE, 1) if ranks else 1
        rows, columns = (np.arange(gap // 2, count, gap) for count in counts)
        stage["rows"], stage["columns"] = len(rows), len(columns)

        taken = templates.phases(block, 4 if kind == PHASES else 1, spacing if phased else 0)
        places = boxes.of_side(block), block, rows, columns, taken
        if self._correlate:
            low, cones = templates.cones(*places)
            stage["cones"], self._cones = len(self._cones), np.concatenate([self._cones, cones])
            ends = low[[0, 0]].swapaxes(0, 1)
        else:
            across = {APEX: max(len(columns), 1), ROWS: ROW_LANES, PHASES: 1}[kind]
            margin = 0.0 if ranged else 0.5
            ends = templates.intervals(*places, self.pixels.shape[1], margin, across)
        if kind == APEX:
            stage["template"] = len(self._probes)
            self._probes = np.concatenate([self._probes, templates.for_apex(ends, rows, columns)])
        else:
            stage["template"] = self._keep(templates.for_cones(low) if self._correlate else ends)

    def _effort(self, stage: Record, side: int) -> float:
        """For each tile of that side, or for an apex each window."""
        kind, block, rows, columns = (int(stage[n]) for n in ("kind", "block", "rows", "columns"))
        if kind == APEX:
            return (1 + rows * columns / 8) / block**2
        if kind == PHASES:
            return 70 + rows * columns
        parts = (-(-side // max(block, self._stride))) ** 2
        if kind == ROWS:
            return parts * (25 + 2.0 * rows * -(-columns // ROW_LANES))
        return parts * (40 + (1.5 + self._correlate) * rows * -(-columns // (2 * PIXEL_LANES)))

    def _keep(self, values: NDArray[Any]) -> int:
        """The address of a copy."""
        copy = aligned_bytes(values.nbytes).view(values.dtype)
        copy.reshape(values.shape)[:] = values
        self._buffers.append(copy)
        return copy.ctypes.data
