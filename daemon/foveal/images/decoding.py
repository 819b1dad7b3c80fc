"""Encoded bytes become pictures. The format is told by content, never by name."""

import functools
import io
import re
import struct

import zstandard
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from foveal.images import deep, jpeg, packing
from foveal.images.arrays import on_white
from foveal.images.limits import MAX_PIXELS, CannotNow, check_dimensions, too_many_pixels
from foveal.images.picture import Picture
from foveal_client.errors import BadImage, FovealError

# Pillow is always told the format, because its other readers include one that starts Ghostscript.
_SIGNATURES = {
    name: re.compile(signature, re.DOTALL)
    for name, signature in {
        "JPEG": rb"\xff\xd8\xff",
        "PNG": rb"\x89PNG",
        # Old files have no preamble, and begin with an element of group 2 or 8.
        "DICOM": rb".{128}DICM|\x02\0[\0\x01]\0|\x08\0[\0\x01\x05\x08\x16]\0",
        "PPM": rb"P[1-6f]\s",
        "TIFF": rb"II[*+]\0|MM\0[*+]",
        "WEBP": rb"RIFF....WEBP",
        "GIF": rb"GIF8[79]a",
        "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
        "AVIF": rb"....ftyp(....){0,12}avi[fs]",
        "HEIF": rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
        "JPEG2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    }.items()
}

# Pillow's own guard would warn about photographs that are within our limit.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def format_of(data: bytes) -> str:
    """Needs only the first 256 bytes. Raises BadImage if they begin no image that foveal reads."""
    for name, signature in _SIGNATURES.items():
        if signature.match(data):
            return name
    if not any(data[:256]):
        raise BadImage("the file is empty or begins with zeros; copy or save it again")
    raise BadImage(
        "not an image in a format that foveal reads; if it is one, save it as JPEG, PNG, TIFF, "
        "WebP, AVIF, HEIC, GIF, BMP, PNM, JPEG 2000 or DICOM"
    )


def decode(data: bytes, longest: int | None = None) -> Picture:
    """The first frame of an image file. Raises BadImage or TooLarge, with cause and remedy.

    With `longest` it is only fit to be shown at that size, since a JPEG may come reduced.
    """
    kind = format_of(data)
    try:
        if kind == "DICOM":
            from foveal.images import dicom  # pydicom takes 0.3 s to import

            return dicom.decode(data)
        return _decode_jpeg(data, longest) if kind == "JPEG" else _decode_other(data)
    except FovealError:
        raise
    except UnidentifiedImageError:
        raise BadImage(
            f"the {kind} header is damaged, or of a rare kind; copy the file or save it again"
        ) from None
    except Image.DecompressionBombError:
        raise too_many_pixels("too many pixels") from None
    except MemoryError:
        raise CannotNow("there is not enough memory to decode the image; reduce it") from None
    except Exception as error:  # Decoders raise nearly every built-in type on damaged input.
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise BadImage(
            f"the image is damaged or incomplete ({cause}); copy or save it again"
        ) from None


def keep_buffers(photographs: int) -> None:
    """Reuse the memory of about this many decoded photographs, or with 0 give it back.

    Fresh pages from the system cost a third as much as the decoding.
    """
    Image.core.set_blocks_max(4 * photographs)  # of 16 MiB each


def unpack(packed: bytes, longest: int | None = None) -> Picture:
    """The inverse of `Picture.pack`, with `longest` as in `decode`. Raises BadImage if damaged."""
    try:
        if packed[:1] == packing.ARRAY:
            return Picture(*packing.unpack_array(packed))
        if packed[:1] != packing.JPEG or not 1 <= packed[1] <= 8:
            raise ValueError("its header is unknown")
        return _from_bare_jpeg(packed[2:], packed[1], longest)
    except (IndexError, OSError, ValueError, struct.error, zstandard.ZstdError) as error:
        raise BadImage(f"a stored picture is damaged ({error}); restore a backup") from None


def _decode_jpeg(data: bytes, longest: int | None) -> Picture:
    # The bare stream is what the store keeps, so it is also what gets decoded.
    stream = jpeg.without_metadata(data)
    orientation = _orientation(_open(data)) if len(stream) < len(data) else 1
    return _from_bare_jpeg(stream, orientation, longest)


def _from_bare_jpeg(stream: bytes, orientation: int, longest: int | None) -> Picture:
    image = _open(stream)
    if longest is None:
        return Picture(_opaque(image), orientation=orientation, jpeg=stream)
    width, height = (side * longest // max(image.size) + 1 for side in image.size)
    image.draft(None, (width, height))
    return Picture(_opaque(image), orientation=orientation)


def _decode_other(data: bytes) -> Picture:
    try:
        image = _open(data)
    except UnidentifiedImageError:
        if format_of(data) != "TIFF":
            raise
        return deep.from_scientific_tiff(data)
    if deep.is_deep(image, data):
        return deep.decode(image, data)
    image.load()  # This turns a TIFF upright and clears its tag, so it comes first.
    orientation = _orientation(image)
    return Picture(_opaque(image), orientation=orientation)


def _open(data: bytes) -> ImageFile.ImageFile:
    """Reads the header only."""
    kind = format_of(data)
    if kind == "HEIF":
        _load_heif_decoder()
    # Pillow measures a bare BytesIO through `getbuffer`, which copies all of it.
    image = Image.open(io.BufferedReader(io.BytesIO(data)), formats=[kind])
    check_dimensions(*image.size)
    image.decodermaxblock = 1 << 22  # After each block it waits for the interpreter's lock.
    return image


@functools.cache
def _load_heif_decoder() -> None:
    try:
        import pillow_heif
    except ImportError:
        raise CannotNow(
            "HEIC needs a decoder that is not installed; install foveal's `heic` extra "
            "(pip install pillow-heif) and restart, or save the image as JPEG"
        ) from None
    pillow_heif.register_heif_opener()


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
