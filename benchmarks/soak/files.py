"""Sound image files of every format, to be damaged; and files that are past the limits."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pydicom
import tifffile
from PIL import Image
from pydicom import uid

from benchmarks.soak.teacher import picture


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def sound_files():
    pillow_heif.register_heif_opener()
    colour = Image.fromarray(np.dstack([picture(number) for number in range(3)]))
    deep = Image.fromarray(picture(0).astype(np.uint16) * 16)
    deep_colour, floats = np.asarray(colour, np.uint16) * 16, io.BytesIO()
    tifffile.imwrite(floats, deep_colour / 4096, photometric="rgb", compression="lzw")
    turned = Image.Exif()
    turned[0x0112] = 6
    formats = "JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP", "PPM", "AVIF", "HEIF", "JPEG2000"
    return [
        *(saved(colour, format) for format in formats),
        *(saved(colour, format, exif=turned) for format in ("JPEG", "PNG", "WEBP")),
        *(saved(deep, format) for format in ("PNG", "TIFF", "PPM")),
        *(saved(colour, "TIFF", compression=way) for way in ("tiff_lzw", "jpeg", "packbits")),
        saved(colour.convert("CMYK"), "JPEG", progressive=True),
        saved(colour.convert("P"), "PNG", transparency=3),
        saved(deep.convert("F"), "TIFF"),
        floats.getvalue(),
        imagecodecs.jpeg2k_encode(deep_colour, bitspersample=12),
        _dicom(np.asarray(deep), compressed=False),
        _dicom(np.asarray(deep), compressed=True),
    ]


def _dicom(pixels, compressed):
    dataset, file = pydicom.Dataset(), io.BytesIO()
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2.3"
    dataset.set_pixel_data(pixels, "MONOCHROME1", 12, generate_instance_uid=False)
    dataset.WindowCenter, dataset.WindowWidth = 2000, 3000
    if compressed:
        dataset.compress(uid.RLELossless, generate_instance_uid=False)
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def png_claiming(width, height):
    data = saved(Image.new("L", (8, 8)), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]


def photograph(width, height):
    small = Image.fromarray(np.dstack([picture(number) for number in range(3)]))
    return saved(small.resize((width, height), Image.Resampling.NEAREST), "JPEG")
