"""All that a follower remembers. It travels with each request, so the daemon keeps nothing."""

from typing import Annotated

import msgspec
from msgspec import Meta

STEPS = range(-2, 8)
"""The places that a robot may have moved between two distinct views."""
USUAL_PACE = (0.004, 0.011, 0.09, 0.47, 0.245, 0.1, 0.042, 0.02, 0.011, 0.007)
GUESSES = 8
FAIR_SCORE = 7.0

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=2**31)]


class Belief(msgspec.Struct, frozen=True, array_like=True):
    guesses: Annotated[list[tuple[Count, Share]], Meta(max_length=GUESSES)] = []
    """Frames where the robot may be, if it is on the route, each with its probability.

    Unlike places, frames keep their numbers when the route grows.
    """
    found: Share = 0.0
    """The probability that it is on the route."""
    pace: Annotated[tuple[Share, ...], Meta(min_length=len(STEPS), max_length=len(STEPS))] = (
        USUAL_PACE
    )
    """How often it has lately made each of the STEPS."""
    usual_score: Annotated[float, Meta(ge=0, le=100)] = FAIR_SCORE
    """How well views have lately matched: high in the taught light, low in another."""
    age: Count = 0
    """Steps since the whole route was searched."""
    landmark: bytes = b""
    """The latest view that counted as new."""

    def to_bytes(self, route: int) -> bytes:
        return msgspec.msgpack.encode((route, self))

    @classmethod
    def from_bytes(cls, data: bytes | None, route: int) -> "Belief":
        """A belief about another route, or from another release, is as good as none."""
        try:
            about, belief = _WIRE.decode(data or b"")
        except msgspec.DecodeError:
            return cls()
        return belief if about == route else cls()


_WIRE = msgspec.msgpack.Decoder(tuple[int, Belief])
