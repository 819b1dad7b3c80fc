"""Known things in a larger scene.

A window slides over the scene in coarse steps. Each place that is less strange than those around
it then climbs, in position and size, to the nearest best fit. Of the known boxes that overlap, the
least strange stays.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import minimum_filter

from foveal.recognition.answering import Verdict
from foveal.recognition.recogniser import Recogniser
from foveal_client.errors import BadRequest, TooLarge
from foveal_client.results import Detection

MOST_WINDOWS = 2_000_000
SMALLEST_SIDE = 8
DETAIL = 128
"""The scene is reduced as far as leaves a window's shorter side this long."""
LEEWAY = 1.25
"""A box may grow or shrink by this factor."""
PROMISING = 1.25
"""A box this near to the threshold always goes on climbing, as do the best of the others."""
BEST = 0.04
"""This share of the windows climbs in any case: a near miss may lie beside a better one."""
PARTY = 256
"""So many neighbouring boxes share what they have tried, which bounds the memory."""
STRICTNESS = 0.8, 0.9
"""A box counts within a share of the threshold, since the best of many flatters a stranger.

The share lies in this range, lower where known images vary more."""
LIKELY = 0.5
"""It also needs this confidence, which lookalikes and close calls between two labels lack."""
OVERLAP = 0.5
"""Two boxes show one thing if they share more than this of the smaller."""


_EVERY_WAY = [move for move in product((-1, 0, 1), repeat=3) if any(move)]
_ONE_WAY = [move for move in _EVERY_WAY if move.count(0) == 2]


class Stage(NamedTuple):
    share: float
    """Of the boxes so far, how many climb."""
    step: float
    """As a share of a box's side."""
    moves: Sequence[tuple[int, ...]]
    """Steps to the right, down and wider."""


class Pace(NamedTuple):
    stride: float
    """Between windows, as a share of their side."""
    stages: tuple[Stage, ...]
    contenders: int
    """The fewest boxes that climb."""
    batch: int
    """How many windows are judged between two looks at the deadline."""


FINE = Pace(1 / 10, (Stage(0.4, 1 / 24, _EVERY_WAY), Stage(0.3, 1 / 80, _ONE_WAY)), 8, 256)
COARSE = Pace(1 / 2, (Stage(0.25, 1 / 4, _ONE_WAY), Stage(0.25, 1 / 10, _ONE_WAY)), 2, 1)
"""For an encoder, which is a thousand times slower and minds a shift far less."""


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int


def scan(
    recogniser: Recogniser,
    scene: np.ndarray,
    sizes: Sequence[tuple[int, int]],
    check_deadline: Callable[[], None],
) -> list[Detection]:
    """The things of about these (height, width) in uint8 `scene` (H, W[, 3]), surest first."""
    pace = FINE if recogniser.features.quick else COARSE
    sizes = _usable(sizes, scene.shape[:2], pace)
    found = [
        pair for size in sizes for pair in _Sweep(recogniser, scene, size, pace, check_deadline)()
    ]
    boxes, kept = np.empty((len(found), 4), np.int64), list[Detection]()
    strictness = np.clip(recogniser.familiar_share, *STRICTNESS)
    for box, verdict in sorted(found, key=lambda pair: _strangeness(pair[1])):
        check_deadline()
        if _strangeness(verdict) > strictness:
            break
        if verdict.label is None or verdict.confidence < LIKELY:
            continue
        if not _overlaps(box, boxes[: len(kept)]):
            boxes[len(kept)] = box
            kept.append(Detection(verdict.label, *box, verdict.confidence))
    return sorted(kept, key=lambda detection: -detection.confidence)


def _usable(
    sizes: Sequence[tuple[int, int]], shape: tuple[int, ...], pace: Pace
) -> list[tuple[int, int]]:
    """The distinct sizes that fit in the scene."""
    if min(map(min, sizes)) < SMALLEST_SIDE:
        raise BadRequest(f"a size to scan for is at least {SMALLEST_SIDE} pixels each way")
    fitting = [size for size in dict.fromkeys(sizes) if np.less_equal(size, shape).all()]
    if not fitting:
        raise BadRequest(
            f"no size fits in the scene, which is {shape[0]} high and {shape[1]} wide; "
            f"the first is {sizes[0][0]} high and {sizes[0][1]} wide"
        )
    windows = sum(
        len(_starts(shape[0], height, pace)) * len(_starts(shape[1], width, pace))
        for height, width in fitting
    )
    if windows > MOST_WINDOWS:
        raise TooLarge(
            f"a scan tries at most {MOST_WINDOWS:,} windows, not {windows:,}; "
            "ask for larger or fewer sizes, or send a part of the scene"
        )
    return fitting


class _Sweep:
    """The search for one size. Its boxes are in the pixels of the reduced scene."""

    def __init__(
        self,
        recogniser: Recogniser,
        scene: np.ndarray,
        size: tuple[int, int],
        pace: Pace,
        check_deadline: Callable[[], None],
    ) -> None:
        self._recogniser, self._pace, self._check_deadline = recogniser, pace, check_deadline
        self._factor = factor = max(1, min(size) // DETAIL)
        if factor > 1:
            whole = (0, 0, scene.shape[1] // factor * factor, scene.shape[0] // factor * factor)
            scene = np.asarray(Image.fromarray(scene).reduce(factor, whole))
        self._scene = scene
        self._height, self._width = size[0] // factor, size[1] // factor

    def __call__(self) -> list[tuple[Box, Verdict]]:
        """The best fits, in the pixels of the whole scene."""
        scores = self._slide()
        for stage in self._pace.stages:
            ranked = sorted(scores, key=scores.__getitem__)
            best = max(self._pace.contenders, int(stage.share * len(ranked)))
            climbing = ranked[:best] + [box for box in ranked[best:] if scores[box] < PROMISING]
            climbing.sort()
            starts, scores = scores, {}
            for first in range(0, len(climbing), PARTY):
                tried = {box: starts[box] for box in climbing[first : first + PARTY]}
                ends = [self._climb(box, stage, tried) for box in list(tried)]
                scores |= {box: tried[box] for box in ends}
        full_size = [Box(*(side * self._factor for side in box)) for box in scores]
        return list(zip(full_size, self._judge(scores), strict=True))

    def _slide(self) -> dict[Box, float]:
        """The windows that are less strange than those around them, or than nearly all."""
        rows = _starts(self._scene.shape[0], self._height, self._pace)
        columns = _starts(self._scene.shape[1], self._width, self._pace)
        windows = (Box(x, y, self._width, self._height) for y, x in product(rows, columns))
        grid = np.fromiter(map(_strangeness, self._judge(windows)), float).reshape(len(rows), -1)
        grid += 1e-12 * np.arange(grid.size).reshape(grid.shape)  # a blank wall has one minimum
        starts = (grid == minimum_filter(grid, 3)) & (grid < np.inf)
        starts |= grid < np.quantile(grid, BEST, method="lower")
        return {
            Box(columns[column], rows[row], self._width, self._height): grid[row, column]
            for row, column in np.argwhere(starts)
        }

    def _climb(self, box: Box, stage: Stage, scores: dict[Box, float]) -> Box:
        """Move for as long as that makes the box less strange. Adds all it tries to `scores`."""
        while True:
            moves = list(self._moves(box, stage))
            new = [move for move in moves if move not in scores]
            scores.update(zip(new, map(_strangeness, self._judge(new)), strict=True))
            best = min([box, *moves], key=scores.__getitem__)
            if best == box:
                return box
            box = best

    def _moves(self, box: Box, stage: Stage) -> Iterator[Box]:
        """The box shifted, grown and shrunk, and pushed back into the scene."""
        across, down = (max(1, round(stage.step * side)) for side in (self._width, self._height))
        for right, lower, wider in stage.moves:
            width = box.width + 2 * across * wider
            height = round(width * self._height / self._width)
            room_x, room_y = self._scene.shape[1] - width, self._scene.shape[0] - height
            if 1 / LEEWAY <= width / self._width <= LEEWAY and min(room_x, room_y) >= 0:
                x = box.x + across * (right - wider)
                y = box.y + down * lower - (height - box.height) // 2
                yield Box(min(max(x, 0), room_x), min(max(y, 0), room_y), width, height)

    def _judge(self, boxes: Iterable[Box]) -> Iterator[Verdict]:
        describe, remaining = self._recogniser.features.describe, iter(boxes)
        while batch := list(islice(remaining, self._pace.batch)):
            self._check_deadline()
            vectors = [describe(self._scene[y : y + h, x : x + w]) for x, y, w, h in batch]
            yield from self._recogniser.recognise(np.array(vectors), 1)


def _starts(length: int, side: int, pace: Pace) -> list[int]:
    """Where windows begin along one axis, from edge to edge."""
    gaps = int(np.ceil((length - side) / (side * pace.stride)))
    return np.linspace(0, length - side, gaps + 1).round().astype(int).tolist()


def _strangeness(verdict: Verdict) -> float:
    """At most 1 for a known thing."""
    return verdict.distance / verdict.threshold if verdict.threshold else np.inf


def _overlaps(box: Box, others: np.ndarray) -> bool:
    """Whether `box` shows the same thing as any of the `others` (n, 4)."""
    start, size = np.array(box[:2]), np.array(box[2:])
    ends = np.minimum(start + size, others[:, :2] + others[:, 2:])
    shared = np.maximum(ends - np.maximum(start, others[:, :2]), 0).prod(1)
    return bool((shared > OVERLAP * np.minimum(size.prod(), others[:, 2:].prod(1))).any())
