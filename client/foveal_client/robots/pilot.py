"""What the adapters share: from a frame to the values to drive by, or to a reason to stop."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from foveal_client.attachments import Image
from foveal_client.errors import BadRequest, FovealError, Timeout
from foveal_client.methods import Methods
from foveal_client.results import Box, Values
from foveal_client.robots.camera import RecentFrames
from foveal_client.routes import Fix, Follower

FROZEN = 0.5
"""Seconds that a robot may drive without a new picture: long enough for one at rest to move off."""


@dataclass
class Decision:
    stop: str | None
    """Why the robot must stand still; None if it may drive."""
    values: Values = field(default_factory=dict)
    """Empty when it must stop."""
    offset: float = 0.0
    """The fix's, if the values are the route's. Samples correct the heading by themselves."""
    fix: Fix | None = None


class Pilot:
    """Drives by the collection's samples, or by a route. It starts without a daemon, too."""

    def __init__(
        self,
        client: Methods,
        needs: Sequence[str],
        *,
        route: str | None = None,
        by_samples: bool = False,
        box: Box | None = None,
        deadline: float = 0.05,
        frozen: float = FROZEN,
        moves: Callable[[Values], bool] = lambda values: True,
    ) -> None:
        """With a route and `by_samples`, the samples drive and the route tells where.

        `moves` says whether the robot moves when it obeys these values.
        """
        for name, seconds in ("deadline", deadline), ("frozen", frozen):
            if not seconds > 0:
                raise BadRequest(f"`{name}` is a positive number of seconds, not {seconds!r}")
        self._client, self._needs, self._box, self._deadline = client, needs, box, deadline
        self._follower = Follower(client, route) if route else None
        self._by_samples = by_samples or not route
        self._frozen, self._moves, self._recent = frozen, moves, RecentFrames()
        self._blind = 0.0
        """Seconds driven since the last new picture. A robot at rest may rightly see none."""
        self._driving_since: float | None = None

    def decide(self, frame: Image | None) -> Decision:
        """Returns within about the deadline. Whatever fails becomes a reason to stop."""
        decision = self._decide(frame)
        now = self._count_driving()
        if decision.stop:
            return decision
        if self._blind > self._frozen:
            return Decision("the camera repeats its picture", fix=decision.fix)
        if self._moves(decision.values):
            self._driving_since = now
        return decision

    def stop(self, reason: str) -> Decision:
        """For a caller that stops the robot for a reason of its own."""
        self._count_driving()
        return Decision(reason)

    def _count_driving(self) -> float:
        """End the last decision's stretch of driving, and return the time."""
        now = time.monotonic()
        if self._driving_since is not None:
            self._blind += now - self._driving_since
        self._driving_since = None
        return now

    def _decide(self, frame: Image | None) -> Decision:
        if frame is None:
            return Decision("there is no frame")
        end = time.monotonic() + self._deadline
        try:
            if self._recent.add(frame):
                self._blind, self._driving_since = 0.0, None
            decision = self._ask(frame, end)
            _time_until(end)
        except Timeout:
            return Decision(f"no answer came within {self._deadline:g} s")
        except FovealError as error:
            return Decision(str(error))
        if not decision.stop and (lacking := [n for n in self._needs if n not in decision.values]):
            return Decision(f"no value {lacking[0]!r} was taught here", fix=decision.fix)
        return decision

    def _ask(self, frame: Image, end: float) -> Decision:
        fix = None
        if self._follower:
            fix = self._follower.step(frame, box=self._box, timeout=_time_until(end))
            if fix.lost:
                return Decision("lost", fix=fix)
            if not self._by_samples:
                return Decision(None, fix.values, fix.offset, fix)
        answer = self._client.recognize(frame, 0, box=self._box, timeout=_time_until(end))
        if not answer.known:
            return Decision("the view is not known", fix=fix)
        return Decision(None, answer.values, fix=fix)


def _time_until(end: float) -> float:
    if (left := end - time.monotonic()) <= 0:
        raise Timeout
    return left
