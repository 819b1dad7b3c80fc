"""Parts for Donkeycar's vehicle loop. A part is any object with `run`, so nothing is imported."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from foveal_client.client import Client
from foveal_client.errors import FovealError
from foveal_client.methods import Methods
from foveal_client.results import Box
from foveal_client.robots.camera import RecentFrames
from foveal_client.robots.pilot import FROZEN, Decision, Pilot

log = logging.getLogger(__name__)


class FovealPilot:
    """From `cam/image_array` to `pilot/angle` and `pilot/throttle`."""

    def __init__(
        self,
        client: Methods | None = None,
        *,
        route: str | None = None,
        by_samples: bool = False,
        throttle: float | None = None,
        gain: float = 2.0,
        box: Box | None = None,
        deadline: float = 0.05,
        frozen: float = FROZEN,
    ) -> None:
        """`throttle` replaces the taught one. On a route, `gain` turns the offset into steering."""
        needs = ["steering"] if throttle is not None else ["steering", "throttle"]
        self._pilot = Pilot(
            client or Client(),
            needs,
            route=route,
            by_samples=by_samples,
            box=box,
            deadline=deadline,
            frozen=frozen,
            moves=lambda values: bool(values["throttle"] if throttle is None else throttle),
        )
        self._throttle, self._gain = throttle, gain
        self._steering = 0.0
        self.decision = Decision("not started")
        """The latest, with its fix or its reason to stop."""

    def run(self, image: Any) -> tuple[float, float]:
        """Never None, which would leave the car at its last throttle."""
        before, now = self.decision, self._pilot.decide(image)
        self.decision = now
        if now.stop:
            if now.stop != before.stop:
                log.warning("foveal stops the car: %s", now.stop)
            return self._steering, 0.0  # a car that is coasting through a bend keeps to it
        throttle = now.values["throttle"] if self._throttle is None else self._throttle
        correction = self._gain * now.offset * (-1 if throttle < 0 else 1)
        self._steering = _limited(now.values["steering"] + correction)
        return self._steering, _limited(throttle)


class FovealTeacher:
    """Learns from a person's driving, but only the frames that the pilot would have got wrong.

    Its inputs are `cam/image_array`, `user/angle` and `user/throttle`. It never holds up the loop.
    """

    def __init__(self, client: Methods | None = None, *, box: Box | None = None) -> None:
        self._client, self._box = client or Client(), box
        self._thread = ThreadPoolExecutor(1)
        self._lesson: Future[None] | None = None
        self._recent = RecentFrames()
        self.learned = 0

    def run(self, image: Any, steering: float | None, throttle: float | None) -> None:
        idle = self._lesson is None or self._lesson.done()
        if idle and image is not None and steering is not None and throttle:
            values = {"steering": steering, "throttle": throttle}
            self._lesson = self._thread.submit(self._learn, image.copy(), values)

    def _learn(self, image: Any, values: dict[str, float]) -> None:
        try:
            # A dead camera's last frame would be taught with all the steering that came after it.
            if self._recent.add(image):
                id = self._client.learn(image, values=values, box=self._box, only_if_wrong=True)
                self.learned += id is not None
        except FovealError as error:
            log.warning("foveal did not learn a frame: %s", error)

    def shutdown(self) -> None:
        self._thread.shutdown()


def _limited(control: float) -> float:
    return min(max(control, -1.0), 1.0)
