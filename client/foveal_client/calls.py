"""How a method becomes a request, whatever carries it."""

import itertools
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from numbers import Real
from typing import Any

from foveal_client.attachments import Image, attach
from foveal_client.errors import BadRequest, FovealError, Starting
from foveal_client.protocol import MAX_BATCH, Attachment, Frames, pack_request, unpack_reply
from foveal_client.results import Box

BATCH_BYTES = 16 << 20
FIRST_BATCH = 4
LONGEST_TIMEOUT = 1e6
STARTING_PAUSE = 0.05


class Calls(ABC):
    def __init__(self, collection: str, timeout: float, bgr: bool) -> None:
        self.collection = collection
        self.timeout = _seconds(timeout)
        self.bgr = bgr
        self._ids = itertools.count(1)

    @abstractmethod
    def _exchange(self, request: Frames, timeout: float) -> bytes:
        """Deliver a request and return its reply."""

    def _attach(self, image: Image, box: Box | None = None) -> Attachment:
        return attach(image, box, self.bgr)

    def _call(
        self, op: str, args: dict[str, Any], timeout: float | None, *, write: bool = False
    ) -> Any:
        timeout = self.timeout if timeout is None else _seconds(timeout)
        header = {
            "id": next(self._ids),
            "op": op,
            "collection": self.collection,
            "timeout": timeout,
            "args": args,
        }
        if write:  # the daemon applies a token once, however often it is sent
            header["token"] = os.urandom(16)
        deadline = time.monotonic() + timeout
        while True:
            try:
                return unpack_reply(self._exchange(pack_request(header), timeout))
            except Starting:
                timeout = header["timeout"] = deadline - time.monotonic() - STARTING_PAUSE
                if timeout < STARTING_PAUSE:
                    raise
                time.sleep(STARTING_PAUSE)

    def _send_rows(
        self,
        images: Iterable[Image],
        given: Mapping[str, Iterable[Any] | None],
        send: Callable[[list[dict[str, Any]], float], list[Any]],
        timeout: float | None,
    ) -> list[Any]:
        """Call `send(rows, timeout)` in batches. A row is an image and its entry in each column."""
        if any(isinstance(column, str | Mapping) for column in given.values()):
            raise BadRequest("labels, values and keys are lists, with an entry for each image")
        columns = {name: list(column) for name, column in given.items() if column is not None}
        if columns and isinstance(images, Iterable):  # a miscount must not learn a part
            images = images if isinstance(images, Sized) else list(images)
            for name, column in columns.items():
                if len(column) != len(images):
                    raise BadRequest(f"{len(images)} images came with {len(column)} {name} entries")

        def send_batch(batch: list[Attachment], place: slice, allowed: float) -> list[Any]:
            rows = [
                {"image": image, **{name: column[i] for name, column in columns.items()}}
                for i, image in enumerate(batch, place.start)
            ]
            return send(rows, allowed)

        return self._in_batches(images, send_batch, timeout)

    def _in_batches(
        self,
        images: Iterable[Image],
        send: Callable[[list[Attachment], slice, float], list[Any]],
        timeout: float | None,
    ) -> list[Any]:
        """Call `send(batch, its place among the images, timeout)` until the images run out.

        A given timeout covers them all. Otherwise each batch has the client's own, and batches
        grow only while they take a small part of it.
        """
        if isinstance(images, str | bytes | os.PathLike) or not isinstance(images, Iterable):
            raise BadRequest("pass a list of images, or use the method for a single one")
        deadline = None if timeout is None else time.monotonic() + _seconds(timeout)
        attachments = map(self._attach, images)
        results: list[Any] = []
        size = FIRST_BATCH
        try:
            while batch := list(_take(attachments, size)):
                start = time.monotonic()
                allowed = self.timeout if deadline is None else max(deadline - start, 1e-6)
                results += send(batch, slice(len(results), len(results) + len(batch)), allowed)
                each = (time.monotonic() - start) / len(batch)
                size = max(1, min(4 * size, MAX_BATCH, int(min(allowed / 10, 1) / each)))
        except FovealError as error:
            if results:
                error.args = (f"the first {len(results)} images were done; of the rest, {error}",)
            error.done = results
            raise
        return results


def _take(attachments: Iterator[Attachment], most: int) -> Iterator[Attachment]:
    room = BATCH_BYTES
    for attachment in itertools.islice(attachments, most):
        yield attachment
        room -= len(attachment.data)
        if room <= 0:
            return


def _seconds(timeout: Any) -> float:
    if not (isinstance(timeout, float | int | Real) and float(timeout) > 0):
        raise BadRequest(f"a timeout is a positive number of seconds, not {timeout!r}")
    return min(float(timeout), LONGEST_TIMEOUT)
