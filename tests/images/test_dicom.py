import io

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import encaps, uid

from foveal.images import decode, dicom, from_array
from foveal_client.errors import BadImage, TooLarge

RAMP = np.arange(4096, dtype=np.uint16).reshape(64, 64)


def file(pixels, photometric="MONOCHROME2", bits=12, syntax=None, bare=False, **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(pixels, photometric, bits)
    dataset.update(tags)
    output = io.BytesIO()
    if bare:
        del dataset.file_meta
        dataset.save_as(output, implicit_vr=True, little_endian=True)
    else:
        dataset.file_meta.TransferSyntaxUID = syntax or uid.ExplicitVRLittleEndian
        dataset.save_as(output, enforce_file_format=True)
    return output.getvalue()


def shown(*args, **kwargs):
    return decode(file(*args, **kwargs)).pixels().astype(int)


def dataset(**tags):
    made = pydicom.Dataset()
    made.update(tags)
    return made


def test_the_window_follows_the_rescale():
    rescale = {"RescaleSlope": 2, "RescaleIntercept": -1000}
    window = {"WindowCenter": [40, 500], "WindowWidth": [400, 2000]}
    expected = np.clip((RAMP * 2.0 - 1000 - 39.5) / 399 + 0.5, 0, 1) * 255
    assert np.abs(shown(RAMP, **rescale, **window) - expected).max() <= 0.51
    assert np.abs(shown(RAMP, "MONOCHROME1", **rescale, **window) - (255 - expected)).max() <= 0.51

    group = dataset(
        PixelValueTransformationSequence=[dataset(**rescale)],
        FrameVOILUTSequence=[dataset(**window)],
    )
    assert np.abs(shown(RAMP, SharedFunctionalGroupsSequence=[group]) - expected).max() <= 0.51


def test_a_sigmoid_window():
    tags = {"WindowCenter": 2000, "WindowWidth": 900, "VOILUTFunction": "SIGMOID"}
    expected = 255 / (1 + np.exp(-4 * (RAMP - 2000.0) / 900))
    assert np.abs(shown(RAMP, **tags) - expected).max() <= 0.51


@pytest.mark.parametrize("tags", [{}, {"WindowCenter": 2048, "WindowWidth": 3000}])
@pytest.mark.parametrize("bits", [12, 16])
def test_monochrome1_matches_its_monochrome2_copy(tags, bits):
    positive = shown(RAMP, bits=bits, **tags)
    assert np.abs(shown(4095 - RAMP, "MONOCHROME1", bits, **tags) - positive).max() <= 1
    assert (positive[0, 0], positive[-1, -1]) == (0, 255)


@pytest.mark.parametrize("tags", [{}, {"WindowCenter": 0, "WindowWidth": 0}, {"WindowWidth": None}])
def test_without_a_window_a_dark_part_is_not_stretched(tags):
    assert np.array_equal(shown(RAMP[:8], **tags), shown(RAMP)[:8])


def test_sixteen_plain_bits_are_a_deep_image():
    assert decode(file(RAMP, bits=16)).pack() == from_array(RAMP).pack()


def test_three_grey_frames_are_not_a_colour_image():
    frames = np.stack([RAMP[:, :3], RAMP[::-1, :3], RAMP[::-1, :3]])
    assert np.array_equal(shown(frames), shown(RAMP)[:, :3])


def test_old_files_without_a_preamble_are_read():
    assert np.array_equal(shown(RAMP, bare=True), shown(RAMP))


def test_a_cut_file_is_refused():
    with pytest.raises(BadImage, match="incomplete"):
        decode(file(RAMP)[:-2000])


@pytest.mark.parametrize(
    ("format", "syntax"), [("JPEG", uid.JPEGBaseline8Bit), ("JPEG2000", uid.JPEG2000Lossless)]
)
def test_a_frame_larger_than_its_tags_is_refused_unread(format, syntax):
    def holding(side):
        frame = io.BytesIO()
        Image.new("L", (side, side), 80).save(frame, format)
        tags = {"syntax": syntax, "PixelData": encaps.encapsulate([frame.getvalue()])}
        return file(np.zeros((16, 16), np.uint8), bits=8, **tags)

    assert (decode(holding(16)).pixels() == 80).all()
    with pytest.raises(BadImage, match="larger than its tags"):
        decode(holding(17))


def test_inflation_is_limited(monkeypatch):
    data = file(RAMP, syntax=uid.DeflatedExplicitVRLittleEndian)
    assert np.array_equal(decode(data).pixels(), shown(RAMP))
    monkeypatch.setattr(dicom, "MAX_FILE_BYTES", 5000)
    with pytest.raises(TooLarge, match="inflates"):
        decode(data)
