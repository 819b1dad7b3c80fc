"""Telling a live camera from a dead one that goes on delivering frames."""

import zlib
from collections import deque

from foveal_client.attachments import Image, attach

BUFFERS = 32
"""A stalled driver may hand out each of its buffers in turn, and not only the last."""


class RecentFrames:
    def __init__(self) -> None:
        self._digests: deque[int] = deque(maxlen=BUFFERS)

    def add(self, frame: Image) -> bool:
        """Whether the frame is new. Its content decides, since drivers reuse and copy arrays."""
        digest = zlib.crc32(attach(frame).data)
        if new := digest not in self._digests:
            self._digests.append(digest)
        return new
