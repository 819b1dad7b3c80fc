"""What an operation is given besides its arguments."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foveal.collection.collection import Collection
from foveal.collection.originals import Original
from foveal.images import Picture, decode, from_array
from foveal.server.operations.arguments import MAX_MAGNITUDE, Image
from foveal.server.service import Service
from foveal_client.errors import BadImage, BadRequest, Timeout, TooLarge

MAX_VECTOR_LENGTH = 16_384
QUICK_BYTES = 1 << 20


@dataclass
class Call:
    service: Service
    collection_name: str
    frames: Sequence[bytes | memoryview]
    deadline: float
    """On the clock of `time.monotonic`."""
    token: bytes | None

    @property
    def collection(self) -> Collection:
        return self.service[self.collection_name]

    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def check_deadline(self) -> None:
        if self.is_late():
            raise Timeout("the deadline passed before the daemon had finished; allow more time")

    def is_small(self, image: Image) -> bool:
        """Whether an image is a camera frame or less, which needs no decoding."""
        return image.shape is not None and len(self._frame(image)) <= QUICK_BYTES

    def originals(self, images: Sequence[Image]) -> Iterator[Original]:
        """Read images one at a time, naming the place of a bad one."""
        for place, image in enumerate(images):
            self.check_deadline()
            try:
                yield self.original(image)
            except BadRequest as error:
                if len(images) == 1:
                    raise
                raise type(error)(f"image {place} of the batch: {error}") from None

    def original(self, image: Image) -> Original:
        if image.shape is not None and len(image.shape) == 1:
            return self._vector(image)
        return self.picture(image)

    def picture(self, image: Image) -> Picture:
        if image.shape is None:
            whole = decode(bytes(self._frame(image)))
        else:
            whole = from_array(self._array(image), image.bgr)
        return whole.crop(image.box) if image.box else whole

    def _vector(self, image: Image) -> np.ndarray:
        vector = self._array(image)
        if image.box:
            raise BadRequest("a vector has no box")
        if len(vector) > MAX_VECTOR_LENGTH:
            raise TooLarge(f"a vector has at most {MAX_VECTOR_LENGTH:,} numbers")
        if not (len(vector) and np.abs(vector).max() <= MAX_MAGNITUDE):
            raise BadImage(f"a vector holds one or more finite numbers within ±{MAX_MAGNITUDE:g}")
        return vector.astype(np.float32)

    def _array(self, image: Image) -> np.ndarray:
        data, dtype, shape = self._frame(image), np.dtype(image.dtype), image.shape or ()
        if not len(data) or math.prod(shape) * dtype.itemsize != len(data):
            raise BadImage(f"{len(data):,} bytes make no image of shape {shape} and type {dtype}")
        return np.frombuffer(data, dtype).reshape(shape)

    def _frame(self, image: Image) -> bytes | memoryview:
        if image.frame >= len(self.frames):
            raise BadRequest(f"an image names frame {image.frame}, which the request lacks")
        return self.frames[image.frame]
