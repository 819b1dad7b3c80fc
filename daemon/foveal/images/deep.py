"""Files with more than 8 bits a channel, which Pillow alone would clip, truncate or refuse."""

import io
import struct
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from foveal.images.arrays import DEEP_DEPTHS, FLOAT_OVERSHOOT, from_array
from foveal.images.limits import MAX_FILE_BYTES, check_dimensions
from foveal.images.picture import Picture
from foveal_client.errors import BadImage, TooLarge

# Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data nearly black.
# Decoding again under the opposite byte order gives the low byte.
_LOW_BYTE_LAYOUTS = {
    f"{bands};16{order}": f"{bands};16{opposite}"
    for bands in ("RGB", "RGBA", "RGBX")
    for order, opposite in ("BL", "LB", "NB")
} | {"LA;16B": "RGBA"}
_ZERO_IS_WHITE, _RGB = 0, 2
_SEPARATE_PLANES = 2
_SIGNED = 2
# None, LZW, deflate, PackBits, deflate's old number, LZMA and Zstandard.
_TIFF_COMPRESSIONS = (1, 5, 8, 32773, 32946, 34925, 50000)


def is_deep(image: ImageFile.ImageFile, data: bytes) -> bool:
    return (
        image.mode.startswith(("I", "F"))
        or _layout(image) in _LOW_BYTE_LAYOUTS
        or _has_deep_planes(image)
        or _is_scaled_pnm(image)
        or (image.format == "JPEG2000" and _jpeg2000_bits(data) > 8)
    )


def decode(image: ImageFile.ImageFile, data: bytes) -> Picture:
    """`image` is `data`, opened but not yet loaded."""
    if _has_deep_planes(image):
        return from_scientific_tiff(data)
    if image.format == "JPEG2000":
        return from_array(_jpeg2000_pixels(image, data))
    picture = from_array(
        _pnm_pixels(image, data) if _is_scaled_pnm(image) else _pixels(image, data)
    )
    # Pillow inverts such a TIFF only if it has 8 bits or fewer.
    inverted = _tag(image, ExifTags.Base.PhotometricInterpretation) == _ZERO_IS_WHITE
    return picture.negative() if inverted else picture


def from_scientific_tiff(data: bytes) -> Picture:
    """Doubles, colour floats and deep colour planes, as numpy and microscopes write them."""
    import tifffile  # It takes 0.1 s to import.

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        check_dimensions(page.imagewidth, page.imagelength)
        extra = page.samplesperpixel - (3 if page.photometric == _RGB else 1)
        has_alpha = extra == 1 and page.sampleformat != _SIGNED
        if page.photometric > _RGB or (extra and not has_alpha) or page.imagedepth > 1:
            raise BadImage("the TIFF is not a flat grey or RGB image; export one that is")
        if max(page.nbytes, np.prod(page.chunks, dtype=float)) > MAX_FILE_BYTES:
            raise TooLarge(f"the TIFF unpacks to over {MAX_FILE_BYTES >> 20} MiB; reduce it")
        if page.compression not in _TIFF_COMPRESSIONS:
            raise BadImage("the TIFF's compression is a rare one; save it with deflate or LZW")
        pixels = page.asarray(maxworkers=1)
        if page.axes.startswith("S"):
            pixels = np.moveaxis(pixels, 0, -1)
        pixels = _upright(_levels(pixels), page.tags.valueof("Orientation", 1))
    picture = from_array(pixels)
    return picture.negative() if page.photometric == _ZERO_IS_WHITE else picture


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    turned = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    rows, columns = (-1 if orientation in flips else 1 for flips in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return turned[::rows, ::columns]


def _tag(image: Image.Image, tag: int) -> Any:
    return getattr(image, "tag_v2", {}).get(tag)


def _has_deep_planes(image: Image.Image) -> bool:
    separate = _tag(image, ExifTags.Base.PlanarConfiguration) == _SEPARATE_PLANES
    return separate and image.mode[:3] == "RGB" and _tag(image, ExifTags.Base.BitsPerSample)[0] > 8


def _jpeg2000_bits(data: bytes) -> int:
    """Of the first channel, from the size marker that opens the code stream."""
    channels, precision = struct.unpack_from(">HB", data, data.index(b"\xff\x4f\xff\x51") + 40)
    if channels > 4:  # Pillow 11 checks only the file's header, which may claim fewer.
        raise BadImage(f"the JPEG 2000 image has {channels} channels; export a grey or RGB one")
    return (precision & 0x7F) + 1


def _jpeg2000_pixels(image: ImageFile.ImageFile, data: bytes) -> np.ndarray:
    """Pillow rounds deep colour to 8 bits, and the brightest levels wrap round to black."""
    if image.mode == "CMYK":
        raise BadImage("the JPEG 2000 image is CMYK with over 8 bits; save it as RGB")
    pixels = _levels(imagecodecs.jpeg2k_decode(data, planar=False, numthreads=1))
    if pixels.ndim == 3 and pixels.shape[2] % 2 == 0:
        pixels[..., -1] = pixels[..., -1] * (65535 / (2 ** _jpeg2000_bits(data) - 1)) + 0.5
    return pixels


def _is_scaled_pnm(image: ImageFile.ImageFile) -> bool:
    """Pillow would read it a pixel at a time, in Python."""
    return image.format == "PPM" and image.tile[0].codec_name == "ppm"


def _pnm_pixels(image: ImageFile.ImageFile, data: bytes) -> np.ndarray:
    tile: Any = image.tile[0]
    white, shape = tile.args[-1], (image.height, image.width, len(image.getbands()))
    stored = np.frombuffer(data, "u1" if white < 256 else ">u2", np.prod(shape), tile.offset)
    levels = np.minimum(stored, white).reshape(shape)
    if white + 1 in (1 << depth for depth in DEEP_DEPTHS):
        return levels
    return levels / np.float32(white)


def _layout(image: ImageFile.ImageFile) -> str | None:
    """Pillow's name for the arrangement of bytes in a PNG or TIFF file."""
    if image.format not in ("PNG", "TIFF") or not image.tile:
        return None
    arguments = image.tile[0].args
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _pixels(image: ImageFile.ImageFile, data: bytes) -> np.ndarray:
    """Upright, and of a type that `from_array` takes."""
    layout = _layout(image)
    pixels = np.asarray(ImageOps.exif_transpose(image))
    if layout in _LOW_BYTE_LAYOUTS:
        again = Image.open(io.BytesIO(data), formats=[str(image.format)])
        other = _LOW_BYTE_LAYOUTS[layout]
        again.tile = [
            tile._replace(args=(other, *tile.args[1:]) if isinstance(tile.args, tuple) else other)
            for tile in again.tile
        ]
        low = np.asarray(ImageOps.exif_transpose(again))
        pixels = low.view(">u2") if layout == "LA;16B" else pixels.astype(np.uint16) << 8 | low
    pixels = _levels(pixels)
    if (clear := image.info.get("transparency")) is not None:
        shown = np.atleast_3d(pixels != clear).any(axis=2)
        pixels = np.dstack([pixels, shown * np.uint16(65535)])
    return pixels


def _levels(values: np.ndarray) -> np.ndarray:
    """Float and signed files state no range: it is 0..1, or else they hold grey levels."""
    if values.dtype.kind == "u" and values.itemsize <= 2:
        return values
    is_float = values.dtype.kind == "f"
    values = np.nan_to_num(values)  # NaN marks missing data.
    low, high = float(values.min()), float(values.max())
    if low < -FLOAT_OVERSHOOT * max(1, high) or high > 65535:
        raise BadImage(
            f"the pixel values span {low:g}..{high:g}, so black and white are unknown; "
            "save it as unsigned 8 or 16 bits, or as float in 0..1"
        )
    if is_float and high <= 1 + FLOAT_OVERSHOOT:
        return values.clip(0, 1)
    return values.clip(0).round().astype(np.uint8 if is_float and high < 255.5 else np.uint16)
