"""What an operation is given besides its arguments."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from foveal.collection.collection import Collection
from foveal.collection.originals import Original, pack
from foveal.cores import READERS
from foveal.images import Picture, decode, from_array
from foveal.images.features.kinds import VectorFeatures
from foveal.server.operations.arguments import Image
from foveal.server.service import Service
from foveal_client.errors import BadImage, BadRequest, Timeout, TooLarge
from foveal_client.protocol import MAX_REQUEST_BYTES

QUICK_BYTES = 1 << 20
HEAVY_BYTES = 1 << 17
"""Work on a smaller image is mostly the interpreter's, which threads cannot share."""

Result = TypeVar("Result")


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

    def each(self, images: Sequence[Image], work: Callable[[Original], Result]) -> list[Result]:
        """Read and work on images, holding few at once and naming the place of a bad one."""
        if len(images) == 1:
            return [work(self.original(images[0]))]

        def one(place: int) -> Result:
            self.check_deadline()
            try:
                return work(self.original(images[place]))
            except BadRequest as error:
                raise type(error)(f"image {place} of the batch: {error}") from None

        # An encoded file stands for some ten times its bytes in pixels.
        weight = sum(len(self._frame(image)) * (1 if image.shape else 10) for image in images)
        if weight <= HEAVY_BYTES * len(images):
            return list(map(one, range(len(images))))
        with ThreadPoolExecutor(READERS) as pool:
            return list(pool.map(one, range(len(images))))

    def each_packed(
        self, images: Sequence[Image], work: Callable[[Original], Result]
    ) -> list[tuple[Result, bytes]]:
        """As `each`, and with every image in the form that the store keeps."""
        total = 0

        def work_and_pack(original: Original) -> tuple[Result, bytes]:
            nonlocal total
            result, packed = work(original), pack(original)
            total += len(packed)
            if total > MAX_REQUEST_BYTES:
                raise TooLarge("these images decode to over a gigabyte; send fewer at once")
            return result, packed

        return self.each(images, work_and_pack)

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
        if image.box:
            raise BadRequest("a vector has no box")
        return VectorFeatures().describe(self._array(image))  # checked, for routes too

    def _array(self, image: Image) -> np.ndarray:
        data, dtype, shape = self._frame(image), np.dtype(image.dtype), image.shape or ()
        if not len(data) or math.prod(shape) * dtype.itemsize != len(data):
            raise BadImage(f"{len(data):,} bytes make no image of shape {shape} and type {dtype}")
        return np.frombuffer(data, dtype).reshape(shape)

    def _frame(self, image: Image) -> bytes | memoryview:
        if image.frame >= len(self.frames):
            raise BadRequest(f"an image names frame {image.frame}, which the request lacks")
        return self.frames[image.frame]
