"""PngSuite and the sample files of Pillow, pydicom and others, against what they should show."""

import numpy as np
import pytest
from PIL import Image

from foveal.images import CannotNow, decode, from_array, unpack
from foveal_client.errors import BadImage

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def read(data):
    def picture(name):
        try:
            return decode((data / "formats" / name).read_bytes())
        except CannotNow as error:
            pytest.skip(str(error))

    return picture


def test_every_sample_is_read_and_kept_without_loss(data):
    files = [file for file in (data / "formats").glob("*/*") if file.parent.name != "LICENSES"]
    refused = []
    for file in files:
        try:
            picture = decode(file.read_bytes())
        except CannotNow as error:
            assert "extra" in str(error)
        except BadImage:
            refused.append(file.name)
        else:
            assert np.array_equal(unpack(picture.pack()).pixels(), picture.pixels()), file
            assert np.array_equal(from_array(picture.pixels()).working(), picture.working()), file
    assert len(files) > 200 and refused == ["rtplan.dcm"]


@pytest.mark.parametrize(
    ("name", "reference", "tolerance"),
    [
        *[
            (f"exif_orientation/{kind}_{n}.jpg", f"exif_orientation/{kind}_1.jpg", 4)
            for kind in ("Landscape", "Portrait")
            for n in range(2, 9)
        ],
        ("jpeg/jpg-cmyk-1.jpg", "jpeg/jpg-cmyk-1.png", 2),
        ("jpeg/jpg-cmyk-2.jpg", "jpeg/jpg-cmyk-2.png", 2),
        ("jpeg/jpg-progressive.jpg", "jpeg/jpg-progressive.png", 2),
        ("tiff/tiff_strip_cmyk_jpeg.tif", "jpeg/pil_sample_cmyk.jpg", 2),
        ("gray16/hopper_16bit.pgm", "gray16/hopper_8bit.pgm", 1),
        ("gray16/hopper_16bit_plain.pgm", "gray16/hopper_8bit.pgm", 1),
        ("gray16/16bit.MM.cropped.tif", "gray16/16bit.cropped.tif", 0),
        ("gray16/16bit.deflate.tif", "gray16/16bit.cropped.tif", 0),
        ("gray16/16_bit_binary.pgm", "gray16/16_bit_binary_pgm.tiff", 0),
        *[
            (name, "jpeg/hopper.jpg", 12)
            for name in ["avif/hopper.avif", "gif/hopper.gif", "heic/hopper.heif"]
        ],
        ("webp/hopper_orientation_6.webp", "webp/hopper.webp", 12),
        *[
            (f"dicom/MR_small_{kind}.dcm", "dicom/MR_small.dcm", 0)
            for kind in ["RLE", "bigendian", "implicit", "jp2klossless", "jpeg_ls_lossless"]
        ],
        ("dicom/SC_rgb_jpeg_dcmtk.dcm", "dicom/SC_rgb_rle_2frame.dcm", 3),
        ("dicom/mlut_18.dcm", "dicom/vlut_04.dcm", 2),
    ],
)
def test_two_files_of_one_picture_agree(read, name, reference, tolerance):
    assert np.abs(read(name).pixels().astype(int) - read(reference).pixels()).mean() <= tolerance


def test_pngsuite_agrees_with_pillow_on_white(data, read):
    for file in (data / "formats/pngsuite").iterdir():
        if file.stem[-4:] not in ("0g16", "2c16"):  # Pillow clips these, or misses their key.
            image = Image.open(file).convert("RGBA")
            expected = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
            difference = read(file).grey().astype(int) - np.asarray(expected.convert("L"))
            assert np.abs(difference).max() <= 2, file


def test_colour_keys_are_transparent_at_every_depth(read):
    for name in ("tbbn0g04", "tbwn0g16", "tbrn2c08", "tbbn2c16", "tbbn3p08"):
        assert read(f"pngsuite/{name}.png").grey()[0, 0] == 255, name


def test_a_monochrome1_radiograph_has_bright_bone(read):
    row = read("dicom/RG3_J2KI.dcm").working()[130]
    air, bone = row[len(row) * 3 // 10], row[len(row) * 55 // 100]
    assert air < 40 and bone > 100


def test_a_12_bit_heic_ramp_spans_black_to_white(read):
    ramp = read("heic/L_12__128x128.heif").pixels()[:, 0]
    assert np.abs(ramp - np.linspace(0, 255, 128)).max() <= 2
