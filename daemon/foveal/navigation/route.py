"""A taught route, ready for comparing views with."""

import numpy as np

from foveal.navigation.cues import Looks, Vectors, spaced
from foveal.navigation.view import View

ENCODER_WEIGHT = 0.7
WHERE = 1.0
ENCODER_AGAINST, ENCODER_FOR = 1.0, 1.0
"""The most that an encoder's score may count against a place, and for it."""
FRAMES_AT_ONCE = 12


class Route:
    """Immutable, so followers may share it.

    Runs of frames that look alike form *places*. Motion is reckoned in places, so it makes no
    difference how fast the camera ran, or how long the teacher stood still.
    """

    def __init__(self, looks: np.ndarray | None, vectors: np.ndarray | None) -> None:
        """The frames' looks (n, LOOK), their vectors (n, d), or both; n > 0."""
        self._sizes = [None if part is None else part.shape[1] for part in (looks, vectors)]
        self._looks = None if looks is None else Looks(looks)
        self._vectors = None if vectors is None else Vectors(vectors)
        # In the order of a view's fields. The first cue is the finer, and cuts the places.
        cues = enumerate([self._looks, self._vectors])
        self._cues = [(part, cue) for part, cue in cues if cue is not None]
        starts = self._cues[0][1].starts
        self.length = len(starts)
        self.place_of = np.cumsum(starts) - 1
        """Each frame's place."""
        firsts = np.flatnonzero(starts)
        self.middles = (firsts + np.append(firsts[1:], self.length) - 1) // 2
        """The frame that stands for each place."""
        for _, cue in self._cues:
            cue.index(self.middles)

    def takes(self, view: View) -> bool:
        """Whether the view has the parts that the route's frames have."""
        return [None if part is None else len(part) for part in view] == self._sizes

    def propose(self, view: View, count: int) -> np.ndarray:
        """Places anywhere on the route that are worth scoring: up to `count` from each cue."""
        return np.concatenate([cue.propose(view.part(part), count) for part, cue in self._cues])

    def score(self, view: View, frames: np.ndarray) -> np.ndarray:
        """(2, len(frames)): how much each resembles the view, in standard deviations above chance.

        The first row is for judging whether the robot is on the route, and the second for where.
        An encoder finds any path like some path, so it has a small say in the first.
        """
        scores = [cue.score(view.part(part), frames) for part, cue in self._cues]
        if self._looks is None or self._vectors is None or view.vector is None:
            return np.array(scores * 2)
        by_look, by_vector = scores
        surplus = max(self._vectors.best_score(view.vector) - ENCODER_FOR, 0)
        say = np.maximum(by_vector - surplus, -ENCODER_AGAINST)
        return np.array([by_look + ENCODER_WEIGHT * say, by_look + WHERE * by_vector])

    def landmark(self, view: View) -> bytes:
        """Enough of a view for `sameness` to know it again."""
        return view.part(self._cues[0][0]).tobytes()

    def sameness(self, view: View, landmark: bytes) -> float:
        """From 0, for a view unrelated to the landmark's, to 1 for one from the same spot."""
        part, cue = self._cues[0]
        now = view.part(part)
        if len(landmark) != now.nbytes:
            return 0.0
        return min(max(0.0, cue.sameness(now, np.frombuffer(bytearray(landmark), now.dtype))), 1.0)

    def best_frame(self, view: View, place: int) -> int:
        """The frame most like the view, between the places before and after this one."""
        first = self.middles[place - 1] + 1 if place else 0
        end = self.middles[place + 1] if place + 1 < len(self.middles) else self.length
        frames = np.arange(first, end)
        while len(frames) > 1:
            tried = spaced(frames, FRAMES_AT_ONCE)
            best = tried[self.score(view, tried)[1].argmax()]
            frames = frames[abs(frames - best) < tried[1] - tried[0]]
        return int(frames[0])

    def offset(self, view: View, frame: int) -> float:
        if self._looks is None or view.look is None:
            return 0.0
        return self._looks.offset(view.look, frame)
