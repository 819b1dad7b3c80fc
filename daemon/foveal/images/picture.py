"""One decoded image, and the views of it that the rest of foveal needs."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from foveal.images import packing
from foveal_client.errors import BadRequest

WORKING_SIDE = 256
"""`working` never takes the shorter side below this."""

# For each EXIF orientation: the turn that makes the image upright, and whether that turn
# reverses the stored columns and the stored rows.
_TURNS = {
    1: (None, False, False),
    2: (Image.Transpose.FLIP_LEFT_RIGHT, True, False),
    3: (Image.Transpose.ROTATE_180, True, True),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, False, True),
    5: (Image.Transpose.TRANSPOSE, False, False),
    6: (Image.Transpose.ROTATE_270, False, True),
    7: (Image.Transpose.TRANSVERSE, True, True),
    8: (Image.Transpose.ROTATE_90, True, False),
}


class Picture:
    """Opaque grey or RGB pixels. Immutable, so threads may share it.

    A method's `depth` is the collection's: deep pixels keep the top 8 of that many bits, or of
    the picture's own depth where that is greater. Returned arrays may be read-only.
    """

    __slots__ = ("_jpeg", "_orientation", "_source", "depth", "height", "width")

    def __init__(
        self,
        source: np.ndarray | Image.Image,
        depth: int = 8,
        orientation: int = 1,
        jpeg: bytes | None = None,
    ) -> None:
        """`source` is an upright array, (H, W[, 3]), or an L or RGB image as it was stored.

        Copying or turning a large photograph costs as much as decoding it, so it stays in
        Pillow's hands until it has been reduced. `jpeg` is a bare stream that decodes to it.
        """
        self._source, self._orientation, self._jpeg = source, orientation, jpeg
        self.depth = depth
        self.height: int
        self.width: int
        if isinstance(source, np.ndarray):
            self.height, self.width = source.shape[:2]
        else:
            self.width, self.height = source.size if orientation < 5 else source.size[::-1]

    def crop(self, box: Sequence[int]) -> "Picture":
        """The part (x, y, width, height). It keeps the depth of the whole."""
        x, y, width, height = box
        if not (0 <= x < x + width <= self.width and 0 <= y < y + height <= self.height):
            raise BadRequest(
                f"the box (x, y, width, height) = {tuple(box)} must be non-empty and lie "
                f"inside the {self.width} x {self.height} image"
            )
        if isinstance(self._source, np.ndarray):
            return Picture(self._source[y : y + height, x : x + width].copy(), self.depth)
        part = self._source.crop(self._stored_box(x, y, width, height))
        return Picture(part, orientation=self._orientation)

    def negative(self) -> "Picture":
        return Picture((1 << self.depth) - 1 - self._whole(), self.depth)

    def pixels(self, depth: int = 8) -> np.ndarray:
        """uint8 (H, W[, 3]) at full size."""
        if not isinstance(self._source, np.ndarray):
            return np.asarray(self._upright(self._source))
        if self.depth == 8:
            return self._source
        return (self._source >> (max(depth, self.depth) - 8)).astype(np.uint8)

    def grey(self, depth: int = 8) -> np.ndarray:
        """uint8 (H, W) at full size."""
        if isinstance(self._source, np.ndarray) and self._source.ndim == 2:
            return self.pixels(depth)
        image = self._image(depth)
        return np.asarray(self._upright(image if image.mode == "L" else image.convert("L")))

    def working(self, depth: int = 8) -> np.ndarray:
        """uint8 (h, w[, 3]): means of square blocks, less any partial ones right and below."""
        factor = min(self.width, self.height) // WORKING_SIDE
        if factor < 2:
            return self.pixels(depth)
        box = self._stored_box(0, 0, self.width // factor * factor, self.height // factor * factor)
        return np.asarray(self._upright(self._image(depth).reduce(factor, box)))

    def pack(self) -> bytes:
        """The lossless form that the store keeps, and `unpack` reads."""
        if self._jpeg is not None:
            return packing.pack_jpeg(self._jpeg, self._orientation)
        return packing.pack_array(self._whole(), self.depth)

    def encoded(self, depth: int = 8, longest: int | None = None) -> bytes:
        """A PNG of every pixel, or a JPEG if the picture had to shrink to fit `longest`."""
        image, file = self._image(depth), io.BytesIO()
        if longest is None or longest >= max(image.size):
            self._upright(image).save(file, "PNG", compress_level=1)
        else:
            width, height = (max(1, round(side * longest / max(image.size))) for side in image.size)
            small = image.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=2)
            self._upright(small).save(file, "JPEG", quality=88)
        return file.getvalue()

    def _whole(self) -> np.ndarray:
        """Upright, at the picture's own depth."""
        return self._source if isinstance(self._source, np.ndarray) else self.pixels()

    def _image(self, depth: int) -> Image.Image:
        """8 bits, not yet upright."""
        if isinstance(self._source, np.ndarray):
            return Image.fromarray(self.pixels(depth))
        return self._source

    def _upright(self, image: Image.Image) -> Image.Image:
        turn = _TURNS[self._orientation][0]
        return image if turn is None else image.transpose(turn)

    def _stored_box(self, x: int, y: int, width: int, height: int) -> tuple[int, int, int, int]:
        """An upright box as (left, top, right, bottom) in the stored image."""
        _, columns_reversed, rows_reversed = _TURNS[self._orientation]
        columns, rows = self.width, self.height
        if self._orientation >= 5:
            x, y, width, height, columns, rows = y, x, height, width, rows, columns
        left = columns - x - width if columns_reversed else x
        top = rows - y - height if rows_reversed else y
        return left, top, left + width, top + height
