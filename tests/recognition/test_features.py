import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from foveal.images.features import features_named, kernels
from foveal_client.errors import BadRequest, TooLarge
from support.scenes import view

describe = features_named("auto").describe


def gap(a, b):
    return np.linalg.norm(describe(a) - describe(b))


@pytest.mark.parametrize("size", [(64, 64), (120, 160), (28, 28), (300, 37)])
def test_the_fovea_is_pillows_bilinear_resize(size, random):
    pixels = random.integers(0, 256, (*size, 3), np.uint8)
    grey = Image.fromarray((pixels @ [0.299, 0.587, 0.114] / 255).astype(np.float32))
    expected = np.asarray(grey.resize((64, 64), Image.Resampling.BILINEAR))
    assert np.allclose(kernels.fovea(kernels.as_channels(pixels), 64)[0], expected, atol=1e-4)


def test_warping_agrees_with_scipy():
    pixels, middle = view(1)[..., 0], np.array([23.5, 31.5])
    matrix = np.array([[np.cos(0.2), -np.sin(0.2)], [np.sin(0.2), np.cos(0.2)]]) / 1.1
    offset = middle - matrix @ (middle + np.array([-2, 3]))
    expected = ndimage.affine_transform(pixels * 1.0, matrix, offset, order=1, mode="nearest")
    warped = kernels.warp(kernels.as_channels(pixels), 3.0, -2.0, 1.1, 0.2)[..., 0]
    assert np.abs(warped - expected).max() <= 0.501


def test_texture_counts_local_binary_patterns(random):
    pixels = 4 * random.integers(0, 64, (64, 64), np.uint8)
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    counts = []
    for r in kernels.RADII:
        brighter = [np.roll(pixels, (-r * y, -r * x), (0, 1)) > pixels for y, x in ring]
        codes = np.packbits(brighter, axis=0, bitorder="little")[0, r:-r, r:-r]
        counts += np.bincount(kernels.PATTERN_BINS[codes].ravel(), minlength=59).tolist()
    texture = describe(pixels)[kernels.BLOCKS[0] :][: kernels.BLOCKS[1]]
    assert np.allclose(texture**2, counts / np.sum(counts), atol=1e-6)


@pytest.mark.parametrize("name", ["auto", "pixels"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (3, 2, 3), (700, 9, 3)])
@pytest.mark.parametrize("level", [0, 255])
def test_any_picture_gives_finite_features(name, shape, level):
    features = features_named(name, tolerance=True)
    views = features.views(np.full(shape, level, np.uint8))
    assert np.isfinite(views).all() and views.shape == (25, len(features.cells))


def test_grey_is_the_same_in_one_channel_or_three():
    grey = view(1)[..., 0]
    assert gap(grey, np.dstack([grey] * 3)) < 1e-3


def test_size_and_light_matter_less_than_content():
    larger = np.asarray(Image.fromarray(view(1)).resize((200, 170)))
    changes = [gap(view(1), larger), gap(view(1), (view(1) * 0.7).astype(np.uint8))]
    assert max(changes) < gap(view(1), view(2)) / 4


def test_plain_greys_and_swapped_colours_differ():
    assert gap(np.full((9, 9), 60, np.uint8), np.full((9, 9), 200, np.uint8)) > 0.05
    flag = np.array([[[200, 60, 60]] * 8 + [[36, 143, 60]] * 8] * 16, np.uint8)  # equally bright
    assert gap(flag, flag[:, ::-1]) > 0.2


@pytest.mark.parametrize(
    ("vector", "error"),
    [
        (np.zeros((2, 2)), BadRequest),
        (np.zeros(0), BadRequest),
        (np.array([1, np.nan]), BadRequest),
        (np.array([1e30]), BadRequest),
        (np.zeros(20_000), TooLarge),
    ],
)
def test_bad_vectors_are_refused(vector, error):
    with pytest.raises(error):
        features_named("vectors").describe(vector)
