import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from foveal.images import decode, from_array, unpack
from foveal_client.errors import BadImage, BadRequest

sides = st.integers(1, 9)
shapes = st.tuples(sides, sides) | st.tuples(sides, sides, st.just(3))


@settings(derandomize=True, deadline=None)
@given(arrays(st.sampled_from(["u1", "<u2", ">u2"]), shapes))
def test_packing_loses_nothing(array):
    picture = from_array(array)
    again = unpack(picture.pack())
    assert again.depth == picture.depth and again.pack() == picture.pack()
    assert np.array_equal(again.pixels(), array >> (picture.depth - 8))


def test_the_stored_format_is_read_as_documented():
    def frame(content):  # Zstandard, one raw block
        return b"\x28\xb5\x2f\xfd\x20%c%c\0\0" % (len(content), len(content) << 3 | 1) + content

    size = b"\2\0\0\0\2\0\0\0"
    assert unpack(b"Z\x08\1" + size + frame(b"\1\2\2\xff")).pixels().tolist() == [[1, 2], [3, 1]]
    deep = unpack(b"Z\x0c\1" + size + frame(b"\x10\x20\x10\0" + b"\0\1\0\xff"))
    assert deep.depth == 12 and deep.pixels().tolist() == [[1, 18], [2, 2]]


def test_a_damaged_packed_picture_is_refused():
    packed = from_array(np.arange(600, dtype=np.uint8).reshape(20, 30)).pack()
    for damaged in (b"", b"J", b"J\1x", b"Q" + packed[1:], packed[:5], packed[:-6] + b"\0" * 6):
        with pytest.raises(BadImage):
            unpack(damaged)


def test_working_pixels_are_block_means():
    pixels = np.random.default_rng(0).integers(0, 256, (770, 1001, 3), np.uint8)
    means = pixels[:768, :999].reshape(256, 3, 333, 3, 3).mean((1, 3))
    working = from_array(np.asfortranarray(pixels)).working()
    assert working.flags.c_contiguous and np.abs(working - means).max() < 1


def test_floats_are_fractions_of_white():
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16)
    for dtype in ("f2", "f4", ">f8"):
        assert np.array_equal(from_array((levels / 255).astype(dtype)).pixels(), levels)
    assert from_array(np.array([[-0.02, 1.03]])).pixels().tolist() == [[0, 255]]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((3, 20, 20), np.uint8), "channels last"),
        (np.zeros((0, 4), np.uint8), "empty"),
        (np.zeros((4, 4), np.int64), "int64"),
        (np.full((4, 4), np.nan), "NaN"),
        (np.full((4, 4), 200.0), "scale it"),
    ],
)
def test_a_bad_array_is_refused(array, message):
    with pytest.raises(BadImage, match=message):
        from_array(array)


@pytest.mark.parametrize("box", [(-1, 0, 2, 2), (0, 0, 0, 2), (5, 0, 2, 2), (0, 3, 2, 2)])
def test_a_box_must_lie_inside(box):
    with pytest.raises(BadRequest, match="6 x 4"):
        from_array(np.zeros((4, 6), np.uint8)).crop(box)


def test_a_thumbnail_keeps_its_proportions():
    thumbnail = decode(from_array(np.zeros((300, 900), np.uint16)).encoded(longest=90))
    assert (thumbnail.width, thumbnail.height) == (90, 30)
