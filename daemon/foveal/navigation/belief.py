"""All that a follower remembers. It travels with each request, so the daemon keeps nothing."""

from dataclasses import dataclass, field

import msgspec
import numpy as np

STEPS = np.arange(-2, 8)
"""The places that a robot may have moved between two distinct views."""
USUAL_PACE = np.array([0.005, 0.02, 0.15, 0.42, 0.22, 0.1, 0.045, 0.02, 0.012, 0.008])
GUESSES = 6
FAIR_SCORE = 6.0

_WIRE = msgspec.msgpack.Decoder(
    tuple[int, list[int], list[float], float, list[float], float, int, bytes]
)


@dataclass
class Belief:
    frames: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    """Where the robot may be, likeliest first. Unlike places, frames keep their numbers."""
    weights: np.ndarray = field(default_factory=lambda: np.zeros(1))
    """The probability of each of the frames, if the robot is on the route."""
    found: float = 0.0
    """The probability that it is."""
    pace: np.ndarray = field(default_factory=lambda: USUAL_PACE)
    """How often it has lately made each of the STEPS."""
    usual_score: float = FAIR_SCORE
    """How well views have lately matched: high in the taught light, low in another."""
    age: int = 0
    """Steps since the whole route was searched."""
    landmark: bytes = b""
    """The latest view that counted as new."""

    def to_bytes(self, route: int) -> bytes:
        numbers = self.frames.tolist(), self.weights.tolist(), self.found, self.pace.tolist()
        return msgspec.msgpack.encode((route, *numbers, self.usual_score, self.age, self.landmark))

    @classmethod
    def from_bytes(cls, data: bytes | None, route: int) -> "Belief":
        """A belief from another route, or another release, is as good as none."""
        try:
            about, frames, weights, found, pace, usual_score, age, landmark = _WIRE.decode(
                data or b""
            )
        except msgspec.DecodeError:
            return cls()
        if not (
            about == route
            and 1 <= len(frames) == len(weights) <= GUESSES
            and len(pace) == len(STEPS)
            and all(0 <= share <= 1 for share in (*weights, found, *pace, usual_score / 100))
            and all(0 <= count < 2**32 for count in (*frames, age))
        ):
            return cls()
        return cls(
            np.array(frames), np.array(weights), found, np.array(pace), usual_score, age, landmark
        )
