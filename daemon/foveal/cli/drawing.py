"""The colours and lettering of the pictures that commands draw."""

from functools import cache

from PIL import ImageFont

from foveal.cli.output import printable

PAPER = "#ffffff"
WELL = "#eef0f3"
INK = "#16181d"
FAINT = "#667085"
MARK = "#ff5a1f"


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    try:
        return ImageFont.truetype("DejaVuSans.ttf", size)
    except OSError:  # Pillow's own font has little beyond ASCII
        return ImageFont.load_default(size)


def fitted(text: str, size: int, width: int) -> str:
    """The text on one line, without its middle if it is wider than `width` pixels."""
    text = shown = printable(text)
    keep = min(len(text) // 2, width // 4)
    while keep and font(size).getlength(shown) > width:
        shown = f"{text[:keep]}…{text[-keep:]}"
        keep -= 1
    return shown
