"""Encoded bytes become pictures. The format is told by content, never by name."""

import functools
import io
import struct

import numpy as np
import zstandard
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from foveal.images import jpeg, packing
from foveal.images.arrays import FLOAT_OVERSHOOT, from_array, on_white
from foveal.images.limits import MAX_PIXELS, check_dimensions, too_many_pixels
from foveal.images.picture import Picture
from foveal_client.errors import BadImage, FovealError, TooLarge

# Always named, because Pillow's other readers include one that starts Ghostscript.
_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "JPEG2000")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
# Old DICOM files have no preamble, and begin with an element of group 2 or 8.
_BARE_DICOM = (b"\x02\0\0\0", b"\x02\0\x01\0", *(b"\x08\0%c\0" % n for n in (0, 1, 5, 8, 0x16)))

# Pillow's own guard would warn about photographs that are within our limit.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def decode(data: bytes) -> Picture:
    """The first frame of an image file. Raises BadImage or TooLarge, with cause and remedy."""
    if not data:
        raise BadImage("the file is empty; copy or save it again")
    try:
        if data[128:132] == b"DICM" or data.startswith(_BARE_DICOM):
            from foveal.images import dicom  # pydicom takes 0.3 s to import

            return dicom.decode(data)
        return _decode_with_pillow(data)
    except FovealError:
        raise
    except UnidentifiedImageError:
        raise BadImage(
            "not an image that foveal reads, or its header is damaged; save it as JPEG, PNG, "
            "TIFF, WebP, AVIF, HEIC, GIF, BMP, PNM, JPEG 2000 or DICOM"
        ) from None
    except Image.DecompressionBombError:
        raise too_many_pixels("too many pixels") from None
    except MemoryError:
        raise TooLarge("there is not enough memory to decode the image; reduce it") from None
    except Exception as error:  # Decoders raise nearly every built-in type on damaged input.
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise BadImage(
            f"the image is damaged or incomplete ({cause}); copy or save it again"
        ) from None


def unpack(packed: bytes) -> Picture:
    """The inverse of `Picture.pack`. Raises BadImage if the bytes are damaged."""
    try:
        if packed[:1] == packing.ARRAY:
            return Picture(*packing.unpack_array(packed))
        if packed[:1] != packing.JPEG or not 1 <= packed[1] <= 8:
            raise ValueError("its header is unknown")
        return Picture(_opaque(_open(packed[2:])), orientation=packed[1], jpeg=packed[2:])
    except (IndexError, OSError, ValueError, struct.error, zstandard.ZstdError) as error:
        raise BadImage(f"a stored picture is damaged ({error}); restore a backup") from None


def _decode_with_pillow(data: bytes) -> Picture:
    stream = jpeg.without_metadata(data) if data.startswith(jpeg.SIGNATURE) else None
    image = _open(data)
    if stream is not None:
        orientation = _orientation(image)
        # The stream is what the store keeps, so it is also what gets decoded. Most differ from
        # their file only by metadata; opening those a second time costs little.
        bare = image if stream == data else _open(stream)
        return Picture(_opaque(bare), orientation=orientation, jpeg=stream)
    if image.mode.startswith(("I", "F")) or _layout(image) in _LOW_BYTE_LAYOUTS:
        return from_array(_deep_pixels(image, data))
    image.load()  # This turns a TIFF upright and clears its tag, so it comes first.
    orientation = _orientation(image)
    return Picture(_opaque(image), orientation=orientation)


def _open(data: bytes) -> ImageFile.ImageFile:
    """Reads the header only."""
    is_heif = data[4:8] == b"ftyp" and data[8:12] in _HEIF_BRANDS and b"avif" not in data[:64]
    image = Image.open(io.BytesIO(data), formats=_heif_formats() if is_heif else _FORMATS)
    check_dimensions(*image.size)
    return image


@functools.cache
def _heif_formats() -> tuple[str, ...]:
    try:
        import pillow_heif
    except ImportError:
        raise BadImage(
            "HEIC needs a decoder that is not installed; install foveal's `heic` extra "
            "(pip install pillow-heif) and restart, or save the image as JPEG"
        ) from None
    pillow_heif.register_heif_opener()
    return ("HEIF",)


def _orientation(image: Image.Image) -> int:
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):  # Broken EXIF leaves the pixels good.
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def _opaque(image: Image.Image) -> Image.Image:
    """Loaded, in mode L or RGB, and with no metadata."""
    image.load()
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        return on_white(image.convert(mode + "A"))
    # `_new` shares the pixels, and lets go of the file and of the tags that a reader holds.
    plain = image._new(image.im) if image.mode == mode else image.convert(mode)
    plain.info = {}
    return plain


# Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data nearly black.
# Decoding again under the opposite byte order gives the low byte.
_LOW_BYTE_LAYOUTS = {
    f"{bands};16{order}": f"{bands};16{opposite}"
    for bands in ("RGB", "RGBA", "RGBX")
    for order, opposite in ("BL", "LB", "NB")
} | {"LA;16B": "RGBA"}


def _layout(image: ImageFile.ImageFile) -> str | None:
    """Pillow's name for the arrangement of bytes in a PNG or TIFF file."""
    if image.format not in ("PNG", "TIFF") or not image.tile:
        return None
    arguments = image.tile[0].args
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _deep_pixels(image: ImageFile.ImageFile, data: bytes) -> np.ndarray:
    """Upright, and of a type that `from_array` takes."""
    layout = _layout(image)
    pixels = np.asarray(ImageOps.exif_transpose(image))
    if layout in _LOW_BYTE_LAYOUTS:
        again, other = _open(data), _LOW_BYTE_LAYOUTS[layout]
        again.tile = [
            tile._replace(args=(other, *tile.args[1:]) if isinstance(tile.args, tuple) else other)
            for tile in again.tile
        ]
        low = np.asarray(ImageOps.exif_transpose(again))
        pixels = low.view(">u2") if layout == "LA;16B" else pixels.astype(np.uint16) << 8 | low
    elif pixels.dtype.kind != "u":
        pixels = _from_measurements(pixels)
    if (clear := image.info.get("transparency")) is not None:
        shown = np.atleast_3d(pixels != clear).any(axis=2)
        pixels = np.dstack([pixels, shown * np.uint16(65535)])
    return pixels


def _from_measurements(values: np.ndarray) -> np.ndarray:
    """Float and signed files state no range: it is 0..1, or else they hold grey levels."""
    is_float = values.dtype.kind == "f"
    values = np.nan_to_num(values)  # NaN marks missing data.
    low, high = values.min(), values.max()
    if low < -FLOAT_OVERSHOOT * max(1, high) or high > 65535:
        raise BadImage(
            f"the pixel values span {low:g}..{high:g}, so black and white are unknown; "
            "save it as unsigned 8 or 16 bits, or as float in 0..1"
        )
    if is_float and high <= 1 + FLOAT_OVERSHOOT:
        return values.clip(0, 1)
    return values.clip(0).round().astype(np.uint8 if is_float and high < 255.5 else np.uint16)
