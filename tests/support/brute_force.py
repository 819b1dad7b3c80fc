"""Pattern search done the slow and obvious way, and images to try it on."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy import ndimage

KINDS = ("smooth", "textured", "noise", "flat", "saturated", "faint", "patchy")


def picture(rng, height, width, kind=None):
    kind = kind or rng.choice(KINDS)
    noise = rng.normal(size=(height, width))
    smooth = ndimage.gaussian_filter(noise, rng.uniform(3, 12))
    smooth = (smooth - smooth.mean()) / (smooth.std() + 1e-9)
    values = {
        "smooth": 128 + 50 * smooth,
        "textured": 128 + 40 * smooth + 4 * noise,
        "noise": rng.integers(0, 256, (height, width)),
        "flat": np.full((height, width), rng.choice([0, 7, 255])),
        "saturated": 255 * (smooth > 0),
        "faint": 200 + 0.4 * smooth + 0.1 * noise,
        "patchy": 90 * smooth,
    }[kind]
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def distance_map(image, pattern, metric, stride=1, weight=1.0):
    """Each window's distance, from exact sums. Infinity where it is undefined."""
    windows = sliding_window_view(image.astype(np.int64), pattern.shape)[::stride, ::stride]
    wanted, n = pattern.astype(np.int64), pattern.size
    squares = np.einsum("yxij,yxij->yx", windows, windows)
    dots = np.einsum("yxij,ij->yx", windows, wanted)
    if metric == "l2":
        return np.sqrt((squares - 2 * dots + (wanted**2).sum()) * weight)
    totals = np.einsum("yxij->yx", windows)
    spreads = (n * squares - totals**2) * float(n * (wanted**2).sum() - wanted.sum() ** 2)
    with np.errstate(all="ignore"):
        r = (n * dots - totals * wanted.sum()) / np.sqrt(spreads)
    return np.where(spreads > 0, np.round(abs(1 - r), 12), np.inf)


def search(images, query):
    """Every hit that `query` admits among {id: pixels}, best first, whatever its k."""
    patterns = {}
    for scale in query.scales:
        height, width = (max(round(side * scale), 1) for side in query.pattern.shape)
        resized = Image.fromarray(query.pattern).resize((width, height), Image.Resampling.BICUBIC)
        patterns.setdefault((height, width), (scale, np.asarray(resized)))
    farthest = math.inf if query.max_distance is None else query.max_distance
    hits = []
    for image_id, image in images.items():
        windows = [np.empty((0, 6))]
        for (height, width), (scale, pattern) in patterns.items():
            if height <= image.shape[0] and width <= image.shape[1]:
                weight = query.pattern.size / pattern.size
                distances = distance_map(image, pattern, query.metric, query.stride, weight)
                y, x = np.indices(distances.shape) * query.stride
                columns = np.broadcast_arrays(distances, y, x, scale, height, width)
                windows.append(np.stack(columns, -1).reshape(-1, 6))
        left = np.concatenate(windows)
        left = left[np.isfinite(left[:, 0]) & (left[:, 0] <= farthest)]
        left = left[np.lexsort(left.T[3::-1])]
        for _ in range(query.per_image):
            if len(left):
                distance, y, x, scale, height, width = left[0]
                hits.append((image_id, int(x), int(y), int(width), int(height), scale, distance))
                apart = (left[:, 1] >= y + height) | (left[:, 1] + left[:, 4] <= y)
                left = left[apart | (left[:, 2] >= x + width) | (left[:, 2] + left[:, 5] <= x)]
    return sorted(hits, key=lambda hit: (hit[6], hit[0], hit[2], hit[1], hit[5]))


def assert_same(hits, expected):
    assert [tuple(hit)[:6] for hit in hits] == [hit[:6] for hit in expected]
    np.testing.assert_allclose([h[6] for h in hits], [h[6] for h in expected], rtol=0, atol=2e-12)
