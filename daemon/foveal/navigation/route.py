"""A taught route, ready for comparing views with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveal.navigation.cues import Looks, Sight, Vectors, run_starts
from foveal.navigation.matching import nearest_sketches
from foveal.navigation.view import View

ENCODER_WHERE = 0.7
"""The weight of an encoder's score, against the look's, in choosing among places."""
ENCODER_WHETHER, ENCODER_CHANCE, ENCODER_MOST = 0.5, 2.0, 5.0
"""An encoder finds any path like some path, so it has less say in whether this is the route."""
FRAMES_AT_ONCE = 8
PAUSE_FRAMES, PAUSE_LIKENESS = 4, 0.95


class Match(NamedTuple):
    """How a view compares with a frame. The scores are standard deviations above chance."""

    whether: float
    """For judging whether the robot is on the route."""
    where: float
    """For choosing among its frames."""
    offset: float


class Route:
    """Immutable, so followers may share it.

    Runs of frames that look alike form *places*. Motion is reckoned in places, so it makes no
    difference how fast the camera ran, or how long the teacher stood still.
    """

    def __init__(self, looks: np.ndarray | None, vectors: np.ndarray | None) -> None:
        """The frames' looks (n, d), their vectors (n, d), or both; n > 0."""
        self._sizes = [None if part is None else part.shape[1] for part in (looks, vectors)]
        self._cues: list[Looks | Vectors] = []
        self._cues += [] if looks is None else [Looks(looks)]
        self._cues += [] if vectors is None else [Vectors(vectors)]
        frames, sameness = self._cues[0].frames, self._cues[0].sameness  # the finer cue
        self.length = len(frames)
        firsts = run_starts(self.length, lambda a, b: sameness(frames[a], frames[b]) >= 1)
        ends = np.append(firsts[1:], self.length)
        self.place_of: list[int] = np.repeat(np.arange(len(firsts)), ends - firsts).tolist()
        self.middles: list[int] = ((firsts + ends - 1) // 2).tolist()
        """The frame that stands for each place."""
        self._pause_ends = self._find_pauses()
        for cue in self._cues:
            cue.index(np.array(self.middles))

    def _find_pauses(self) -> dict[int, int]:
        """For each frame in which the teacher stood still, the last frame of that pause."""
        frames, sameness = self._cues[0].frames, self._cues[0].sameness
        ends: dict[int, int] = {}
        for first in reversed(range(self.length - PAUSE_FRAMES)):
            last = first + PAUSE_FRAMES
            if self.place_of[first] == self.place_of[last]:
                # The next frame tells how much the camera's noise alone takes off.
                noise = sameness(frames[first], frames[first + 1])
                if sameness(frames[first], frames[last]) > PAUSE_LIKENESS * noise:
                    ends |= dict.fromkeys(range(first, last + 1), ends.get(last, last))
        return ends

    def takes(self, view: View) -> bool:
        """Whether the view has the parts that the route's frames have."""
        return [None if part is None else len(part) for part in view] == self._sizes

    def see(self, view: View) -> list[Sight]:
        parts = [part for part in view if part is not None]
        return [cue.prepare(part) for cue, part in zip(self._cues, parts, strict=True)]

    def propose(self, sights: list[Sight], count: int) -> set[int]:
        """Places anywhere on the route that are worth comparing: up to `count` from each cue."""
        places: set[int] = set()
        for cue, sight in zip(self._cues, sights, strict=True):
            places.update(nearest_sketches(sight.sketch, cue.sketches, count).tolist())
        return places

    def compare(self, sights: list[Sight], frames: Sequence[int]) -> list[Match]:
        (scores, offsets), *second = (
            cue.compare(sight, cue.frames, frames)
            for cue, sight in zip(self._cues, sights, strict=True)
        )
        if not second:
            return list(map(Match, scores, scores, offsets))
        matches = []
        [(encoded, _)] = second
        for by_look, by_vector, offset in zip(scores, encoded, offsets, strict=True):
            say = ENCODER_WHETHER * (min(by_vector, ENCODER_MOST) - ENCODER_CHANCE)
            matches.append(Match(by_look + say, by_look + ENCODER_WHERE * by_vector, offset))
        return matches

    def against(self, sights: list[Sight], landmark: bytes) -> tuple[float, float]:
        """A view's sameness with an earlier one, up to 1 for the same spot; and its score."""
        cue, sight = self._cues[0], sights[0]
        if len(landmark) != sight.fine.nbytes:
            return 0.0, 0.0
        before = np.frombuffer(bytearray(landmark), sight.fine.dtype)
        [score], _ = cue.compare(sight, before[None], [0])
        return min(max(0.0, cue.sameness(sight.fine, before)), 1.0), score

    def best_frame(self, sights: list[Sight], place: int, match: Match) -> tuple[int, Match]:
        """The frame most like the view, between the places before and after this one.

        A pause is answered with its last frame. The others say to stand still, and a robot that
        obeyed them would never see anything else.
        """
        best = self.middles[place]
        first = self.middles[place - 1] + 1 if place else 0
        end = self.middles[place + 1] if place + 1 < len(self.middles) else self.length
        while end - first > 1:
            stride = -(-(end - first) // FRAMES_AT_ONCE)
            tried = range(first, end, stride)
            for frame, other in zip(tried, self.compare(sights, tried), strict=True):
                if other.where > match.where:
                    best, match = frame, other
            first, end = max(first, best - stride + 1), min(end, best + stride)
        return self._pause_ends.get(best, best), match
