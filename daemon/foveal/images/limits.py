"""How large an image may be."""

from foveal_client.errors import BadImage, TooLarge

MAX_FILE_BYTES = 1 << 30
MAX_PIXELS = 200_000_000
MAX_SIDE = 100_000


class CannotNow(BadImage):
    """The image may be sound, but a decoder or memory is lacking."""


def check_dimensions(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise BadImage(f"the image is empty ({width} x {height} pixels); give one with content")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise too_many_pixels(f"{width:,} x {height:,} pixels")


def too_many_pixels(found: str) -> TooLarge:
    return TooLarge(
        f"the image has {found}, and the limit is {MAX_PIXELS // 10**6} megapixels and "
        f"{MAX_SIDE:,} pixels a side; reduce it or cut it into tiles"
    )
