"""Files of every ordinary kind give the right pixels, and damaged ones a named error."""

import io
import random
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin

from foveal.images import CannotNow, decode, decoding, from_array, unpack
from foveal_client.errors import BadImage, BadRequest, TooLarge

SECRET = b"12 Private Road"


def scene(height=40, width=56):
    """Smooth, so that lossy formats keep it, and unlike itself when turned."""
    y, x = np.mgrid[:height, :width]
    return np.dstack([x * 255 // width, y * 255 // height, x * y * 255 // x.size]).astype(np.uint8)


def saved(image, format, **options):
    file = io.BytesIO()
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file, format, **options)
    return file.getvalue()


def tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


def png(width, height, bits, colour_type, rows):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    header = struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0)
    body = zlib.compress(b"".join(b"\0" + row for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", body) + chunk(b"IEND", b"")
    )


def exif(orientation=1):
    tags = Image.Exif()
    tags[0x0112], tags[0x010E] = orientation, SECRET.decode()
    return tags


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF", "PPM", "WEBP", "JPEG2000"])
def test_a_lossless_file_equals_its_array(format):
    pixels = scene(530, 600)
    from_file = decode(saved(pixels, format, lossless=True, method=0))
    for picture in (from_array(pixels), from_array(pixels[..., ::-1], bgr=True)):
        assert np.array_equal(picture.pixels(), pixels)
        assert np.array_equal(picture.working(), from_file.working())
        assert np.array_equal(picture.grey(), from_file.grey())


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_to_every_view(format, orientation, monkeypatch):
    monkeypatch.setattr("foveal.images.picture.WORKING_SIDE", 12)
    noise = np.random.default_rng(0).integers(0, 256, (41, 58, 3), np.uint8)
    data = saved(noise, format, exif=exif(orientation))
    upright = from_array(np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))))
    assert (upright.width, upright.height) == ((58, 41) if orientation < 5 else (41, 58))
    for picture in (decode(data), unpack(decode(data).pack())):
        assert (picture.width, picture.height) == (upright.width, upright.height)
        for view in (
            lambda p: p.pixels(),
            lambda p: p.grey(),
            lambda p: p.working(),
            lambda p: p.crop((3, 5, 31, 29)).working(),
            lambda p: decode(p.encoded()).pixels(),
        ):
            assert np.array_equal(view(picture), view(upright))


@pytest.mark.parametrize(
    "tags", [exif(0), exif(77), b"Exif\0\0broken", b"Exif\0\0MM\0*\0\0\0\x08\xff"]
)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_broken_exif_leaves_the_pixels_good(format, tags):
    assert difference(decode(saved(scene(), format, exif=tags)).pixels(), scene()) < 3


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize(
    "kind",
    ["PNG", "PGM", "TIFF", "big-endian", "RGB PNG", "RGB PPM", "RGB TIFF", "RGB zip", "RGB planes"],
)
def test_a_deep_copy_matches_the_8_bit_one(bits, kind):
    shallow = scene() if kind.startswith("RGB") else scene()[..., 0]
    deep = np.rint(shallow / 255 * (2**bits - 1)).astype(np.uint16)
    data = {
        "PNG": lambda: saved(deep, "PNG"),
        "PGM": lambda: b"P5 56 40 65535\n" + deep.astype(">u2").tobytes(),
        "TIFF": lambda: tiff(deep),
        "big-endian": lambda: tiff(deep, byteorder=">"),
        "RGB PNG": lambda: png(56, 40, 16, 2, [row.tobytes() for row in deep.astype(">u2")]),
        "RGB TIFF": lambda: tiff(deep, photometric="rgb"),
        "RGB PPM": lambda: b"P6 56 40 %d\n" % (2**bits - 1) + deep.astype(">u2").tobytes(),
        "RGB planes": lambda: tiff(np.moveaxis(deep, 2, 0), photometric="rgb", planarconfig=2),
        "RGB zip": lambda: tiff(deep, photometric="rgb", compression="zlib"),
    }[kind]()
    assert decode(data).depth == bits
    assert decode(data).pack() == from_array(deep).pack()
    assert np.array_equal(decode(data).pixels(), shallow)


def test_a_dark_crop_of_a_deep_image_matches_its_source():
    deep = scene()[..., 0].astype(np.uint16) << 4
    source, dark = from_array(deep), decode(saved(deep[:9, :9], "PNG"))
    assert (source.depth, dark.depth) == (12, 10)
    assert np.array_equal(dark.grey(12), source.grey(12)[:9, :9])
    assert np.array_equal(source.crop((0, 0, 9, 9)).grey(), source.grey()[:9, :9])
    assert np.array_equal(from_array(scene()).pixels(16), scene())


@pytest.mark.parametrize("scale", [1 / 255, 1, 16])
def test_a_float_file_holds_fractions_or_grey_levels(scale):
    grey = scene()[..., 0]
    assert np.array_equal(decode(tiff((grey * float(scale)).astype("f4"))).pixels(), grey)


@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f4", "<f8", ">f8"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_floats_of_any_width_are_read_upright_in_grey_and_colour(dtype, orientation):
    turned = {"extratags": [(0x0112, "H", 1, orientation)]}
    for pixels, kind in ((scene(), "rgb"), (scene()[..., 0], "minisblack")):
        expected = decode(saved(pixels, "PNG", exif=exif(orientation))).pixels()
        data = tiff((pixels / 255).astype(dtype), photometric=kind, **turned)
        assert np.array_equal(decode(data).pixels(), expected)


def test_a_pnm_file_states_its_own_white():
    assert decode(b"P5 3 1 100\n\0\x14\x64").pixels().tolist() == [[0, 51, 255]]
    assert decode(b"P5 2 1 1000\n\0\xc8\x03\xe8").pixels().tolist() == [[51, 255]]


def test_a_tiff_of_many_bands_is_refused():
    bands = tiff(np.zeros((8, 8, 6)), photometric="minisblack", planarconfig="contig")
    with pytest.raises(BadImage, match="not a flat grey or RGB"):
        decode(bands)


def test_a_file_with_no_black_level_is_refused():
    with pytest.raises(BadImage, match=r"-1000\.\.1000"):
        decode(tiff(np.array([[-1000, 1000]], np.int16)))


def test_a_tiff_in_which_zero_is_white_is_not_a_negative():
    grey = scene()[..., 0]
    for negative in (255 - grey, (255 - grey).astype(np.uint16) * 257):
        assert np.array_equal(decode(tiff(negative, photometric="miniswhite")).pixels(), grey)


def test_transparency_is_laid_over_white():
    drawing = np.zeros((4, 6, 4), np.uint8)
    drawing[1, :, 3], drawing[2, :, 3] = 255, 51
    expected = np.tile([[255], [0], [204], [255]], 6)
    image = Image.fromarray(drawing)
    for picture in (
        decode(saved(image, "PNG")),
        decode(saved(image.convert("LA"), "PNG")),
        decode(saved(image.quantize(), "PNG")),
        decode(saved(image, "WEBP", lossless=True)),
        from_array(drawing),
        from_array(drawing, bgr=True),
        from_array(drawing / 255),
        from_array(drawing.astype(np.uint16) * 257),
    ):
        assert np.array_equal(picture.grey(), expected)


@pytest.mark.parametrize(
    ("mode", "format"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "GIF"), ("YCbCr", "JPEG")]
)
def test_colours_are_converted_by_mode(mode, format):
    image = Image.fromarray(scene())
    picture = decode(saved(image.quantize() if mode == "P" else image.convert(mode), format))
    assert difference(picture.pixels(), scene()) < 5


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "AVIF", "TIFF", "MPO"])
def test_the_first_frame_is_taken(format):
    data = saved(scene(), format, save_all=True, append_images=[Image.fromarray(255 - scene())])
    assert difference(decode(data).pixels(), scene()) < 5


def test_heic_is_read_or_its_remedy_named(monkeypatch):
    pytest.importorskip("pillow_heif").register_heif_opener()
    data = saved(scene(), "HEIF", quality=95)
    assert difference(decode(data).pixels(), scene()) < 3
    decoding._load_heif_decoder.cache_clear()
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(CannotNow, match="`heic` extra"):
        decode(data)


def test_no_metadata_is_kept_or_served():
    text = PngImagePlugin.PngInfo()
    text.add_text("Address", SECRET.decode())
    private = {"exif": exif(6), "icc_profile": SECRET, "comment": SECRET, "xmp": SECRET}
    for data in (
        saved(scene(), "JPEG", **private) + SECRET,
        saved(scene(), "JPEG", progressive=True, restart_marker_rows=1, **private),
        saved(scene(), "MPO", save_all=True, append_images=[Image.new("L", (8, 8))], **private),
        saved(scene(), "PNG", pnginfo=text, **private),
    ):
        picture = decode(data)
        assert SECRET in data and np.array_equal(unpack(picture.pack()).pixels(), picture.pixels())
        for output in (picture.pack(), picture.encoded(), picture.encoded(longest=20)):
            assert SECRET not in output and b"iCCP" not in output


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "AVIF", "PPM"])
@pytest.mark.filterwarnings("ignore")
def test_damage_gives_a_picture_or_a_named_error(format):
    data, chance = saved(scene(), format), random.Random(0)
    with pytest.raises(BadImage, match="again"):
        decode(data[: len(data) // 2])
    for _ in range(60):
        damaged = bytearray(data)
        damaged[chance.randrange(min(300, len(data)))] = chance.randrange(256)
        try:
            picture = decode(bytes(damaged))
        except BadRequest as error:
            assert "; " in str(error)
        else:
            assert picture.working().dtype == np.uint8


def test_a_preallocated_jpeg_is_refused():
    data = saved(scene(200, 200), "JPEG")
    with pytest.raises(BadImage, match="unfinished"):
        decode(data[: len(data) // 2].ljust(len(data), b"\0"))


@pytest.mark.filterwarnings("ignore")
def test_limits_are_enforced_from_the_header():
    for width, height in [(15_000, 14_000), (60_000, 60_000), (100_001, 1)]:
        with pytest.raises(TooLarge, match="200 megapixels"):
            decode(png(width, height, 8, 0, []))
    data = saved(scene(), "JPEG", progressive=True)
    with pytest.raises(TooLarge, match="scans"):
        decode(data[:-2] + data[data.rindex(b"\xff\xda") : -2] * 600 + data[-2:])


@pytest.mark.filterwarnings("error")
def test_a_hundred_megapixels_are_fine():
    picture = decode(saved(Image.new("L", (12_000, 8_400), 90), "JPEG"))
    assert picture.working().shape == (262, 375) and (picture.working() == 90).all()


def test_no_decoder_starts_a_program(monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **kwargs: pytest.fail("started"))
    with pytest.raises(BadImage, match="not an image"):
        decode(saved(scene(), "EPS"))


def test_importing_is_light():
    code = "import sys, foveal.images; sys.exit(bool({'numba', 'pydicom'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_jpeg_is_decoded_no_larger_than_its_thumbnail_needs():
    data = saved(scene(600, 800), "JPEG", exif=exif(6))
    whole = decode(decode(data).encoded(longest=100)).pixels()
    for reduced in (decode(data, longest=100), unpack(decode(data).pack(), longest=100)):
        assert (reduced.width, reduced.height) == (150, 200)
        assert difference(decode(reduced.encoded(longest=100)).pixels(), whole) < 2


@pytest.mark.parametrize("container", ["j2k", "jp2"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(("bits", "white"), [(16, 65535), (16, 4095), (12, 4095), (12, 1000)])
def test_deep_jpeg_2000_equals_its_array(container, channels, bits, white):
    colours = 3 if channels > 2 else 1
    colour = (scene()[..., :colours] / scene()[..., :colours].max() * white).astype(np.uint16)
    opaque = np.full((*colour.shape[:2], channels - colours), 2**bits - 1, np.uint16)
    data = imagecodecs.jpeg2k_encode(
        np.dstack([colour, opaque]), codecformat=container, bitspersample=bits, reversible=True
    )
    assert np.array_equal(decode(data).pixels(), from_array(colour).pixels())


def test_jpeg_2000_with_more_channels_than_its_header_says_is_refused():
    data = bytearray(imagecodecs.jpeg2k_encode(scene().astype(np.uint16), codecformat="jp2"))
    struct.pack_into(">H", data, data.index(b"\xff\x4f\xff\x51") + 40, 16000)
    with pytest.raises(BadImage, match=r"16000 channels|header is damaged"):  # by Pillow's version
        decode(bytes(data))


@pytest.mark.parametrize("compression", ["lzw", "zlib", "packbits", "lzma", "zstd"])
def test_colour_floats_are_read_however_they_are_compressed(compression):
    file = io.BytesIO()
    tifffile.imwrite(file, scene() / 255, photometric="rgb", compression=compression)
    assert np.array_equal(decode(file.getvalue()).pixels(), scene())
