"""Teaching and following routes. docs/robots.md describes these methods."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from foveal_client.attachments import Image
from foveal_client.calls import Calls
from foveal_client.results import Box, Values, build

PAGE = 10_000


@dataclass
class RouteSummary:
    id: int
    """Changes when the route is replaced."""
    name: str
    frames: int


@dataclass
class Frame:
    index: int
    values: Values
    width: int
    height: int
    key: str | None


@dataclass
class Fix:
    """Where a robot is on a route."""

    index: int
    """The taught frame: the best guess, even when lost."""
    lost: bool
    confidence: float
    values: Values
    """Those taught with the frame."""
    offset: float
    """How far right the scene has moved from the taught view, as a share of the image's width."""


class Route:
    """A route that is being taught."""

    def __init__(self, client: Calls, summary: RouteSummary) -> None:
        self.name = summary.name
        self._client, self._id = client, summary.id

    def add(
        self,
        frame: Image,
        values: Mapping[str, float] | None = None,
        *,
        box: Box | None = None,
        timeout: float | None = None,
    ) -> int:
        """Append a frame durably, and return its index."""
        entry = {"image": self._client._attach(frame, box), "values": values}
        return self._extend([entry], timeout)[0]

    def add_many(
        self,
        frames: Iterable[Image],
        values: Iterable[Mapping[str, float] | None] | None = None,
        *,
        keys: Iterable[str | None] | None = None,
        timeout: float | None = None,
    ) -> list[int]:
        """Append any number of frames. One whose key the route has already gives that index."""
        return self._client._send_rows(
            frames, {"values": values, "key": keys}, self._extend, timeout
        )

    def _extend(self, frames: list[dict[str, Any]], timeout: float | None) -> list[int]:
        args = {"name": self.name, "id": self._id, "frames": frames}
        return self._client._call("extend_route", args, timeout, write=True)


class Follower:
    """One robot on a route. All that it remembers is here, and none of it in the daemon."""

    def __init__(self, client: Calls, name: str) -> None:
        self.name = name
        self._client = client
        self._belief: bytes | None = None

    def step(self, frame: Image, *, box: Box | None = None, timeout: float | None = None) -> Fix:
        """Where is the robot, given this frame and those before it?"""
        image = self._client._attach(frame, box)
        args = {"name": self.name, "image": image, "belief": self._belief}
        reply = self._client._call("step", args, timeout)
        self._belief = reply["belief"]
        return build(Fix, reply)


class RouteMethods(Calls):
    def teach(self, name: str, *, replace: bool = False, timeout: float | None = 60) -> Route:
        """Start an empty route. With `replace`, one of that name is removed first."""
        summary = self._call("teach", {"name": name, "replace": replace}, timeout, write=True)
        return Route(self, build(RouteSummary, summary))

    def route(self, name: str, *, timeout: float | None = None) -> Route:
        """An existing route, to add more frames to."""
        return Route(self, build(RouteSummary, self._call("route", {"name": name}, timeout)))

    def follow(self, name: str, *, timeout: float | None = 600) -> Follower:
        """A follower that may start anywhere. Returns once the daemon has the route ready."""
        self._call("follow", {"name": name}, timeout)
        return Follower(self, name)

    def routes(self, *, timeout: float | None = None) -> list[RouteSummary]:
        """The collection's routes, in order of name."""
        return build(list[RouteSummary], self._call("routes", {}, timeout))

    def route_frames(
        self, name: str, *, start: int = 0, limit: int | None = 100, timeout: float | None = None
    ) -> list[Frame]:
        """Up to `limit` of a route's frames, or with None all, from the index `start`."""
        if limit is not None:
            args = {"name": name, "start": start, "limit": limit}
            return build(list[Frame], self._call("route_frames", args, timeout))
        frames: list[Frame] = []
        while page := self.route_frames(
            name, start=start + len(frames), limit=PAGE, timeout=timeout
        ):
            frames += page
        return frames

    def route_image(
        self, name: str, index: int, *, longest: int | None = None, timeout: float | None = 60
    ) -> bytes:
        """A taught frame as a PNG. With `longest`, a thumbnail, which may be a JPEG."""
        args = {"name": name, "index": index, "longest": longest}
        return self._call("route_image", args, timeout)

    def forget_route(self, name: str, *, timeout: float | None = 60) -> None:
        """Remove a route and its frames."""
        self._call("forget_route", {"name": name}, timeout, write=True)
