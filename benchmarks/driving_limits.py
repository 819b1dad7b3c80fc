"""How well can one frame tell the steering? python -m benchmarks.driving_limits DATA_FOLDER

Learners that train, or that bring a pretrained encoder, are given foveal's task on tub_v2.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from torch import nn
from transformers import AutoModel

from benchmarks.driving import TAUGHT, answers, pixel_neighbours, read, rmse
from benchmarks.harness import print_table
from foveal.navigation import look_at
from foveal.navigation.looks import BINS, COLUMNS, ROWS

NETWORKS, EPOCHS, BATCH = 3, 40, 32
RIDGE = 0.3


def as_tensor(frames):
    return (torch.tensor(np.array(frames)).permute(0, 3, 1, 2) / 255 - 0.45) / 0.225


def network(pictures, steering, asked, seed):
    """A small CNN, trained on shifted, dimmed and mirrored copies of grey frames."""
    torch.manual_seed(seed)
    layers = []
    for before, after in (1, 16), (16, 32), (32, 48), (48, 48):
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.3), nn.Linear(48 * 4 * 5, 1))
    steps = EPOCHS * len(pictures) // BATCH
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    padded = nn.functional.pad(nn.functional.avg_pool2d(pictures, 2), (2, 2, 6, 6), "replicate")
    for _ in range(steps):
        rows = torch.randint(len(pictures), (BATCH,))
        top, left = torch.randint(13, ()), torch.randint(5, ())
        batch = padded[rows, :, top : top + 60, left : left + 80]
        batch = batch * (0.7 + 0.6 * torch.rand(BATCH, 1, 1, 1))
        signs = torch.where(torch.rand(BATCH) < 0.5, -1.0, 1.0)
        batch[signs < 0] = batch[signs < 0].flip(3)
        optimiser.zero_grad()
        nn.functional.mse_loss(model(batch)[:, 0], signs * steering[rows]).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        small = nn.functional.avg_pool2d(asked, 2)
        return ((model.eval()(small) - model(small.flip(3)))[:, 0] / 2).numpy()


def networks(frames, steering, cut):
    pictures = as_tensor(frames).mean(1, keepdim=True)
    targets = torch.tensor(steering[:cut], dtype=torch.float32)
    runs = [network(pictures[:cut], targets, pictures[cut:], seed) for seed in range(NETWORKS)]
    return np.mean(runs, 0)


@torch.no_grad()
def encoded(frames):
    """DINOv2-small's patches, pooled on an 8 x 6 grid so that their places count."""
    model, grids = AutoModel.from_pretrained("facebook/dinov2-small"), []
    for batch in as_tensor(frames).split(8):
        patches = model(nn.functional.interpolate(batch, (168, 224), mode="bicubic"))[0][:, 1:]
        grids.append(nn.functional.avg_pool2d(patches.mT.unflatten(2, (12, 16)), 2).flatten(1))
    features = torch.cat(grids).numpy()
    return features / np.sqrt(features.var(0).sum())


def ridge(features, steering, cut):
    return Ridge(RIDGE).fit(features[:cut], steering[:cut]).predict(features[cut:])


def finer_edges(frames, steering, cut):
    """Kernel ridge on the edges that routes use, with mirror images and smoothed steering."""
    looks = np.array([[look_at(frame[:, ::way]) for frame in frames] for way in (1, -1)], float)
    grids = gaussian_filter(looks.reshape(2, -1, BINS, ROWS, COLUMNS), (1.2, 1.6), axes=(3, 4))
    features = grids[..., 1::3, 2::4].reshape(2, len(frames), -1)
    features = (features - features.mean((0, 1))) / np.sqrt(features.var((0, 1)).sum())
    own, mirrored = (
        features[0] @ side[:cut].T + rbf_kernel(features[0], side[:cut], 1) for side in features
    )
    kernel, targets = own - 0.7 * mirrored + 1, gaussian_filter(steering[:cut], 2)
    return kernel[cut:] @ np.linalg.solve(kernel[:cut] + 0.25 * np.eye(cut), targets)


def main(data):
    frames, steering = read(Path(data) / "drives/tub_v2")
    cut = int(TAUGHT * len(frames))
    predictions = {
        "foveal": answers(frames, steering, cut)[0],
        f"{NETWORKS} small CNNs": networks(frames, steering, cut),
        "DINOv2-small with ridge": ridge(encoded(frames), steering, cut),
        "Kernel ridge on finer edges": finer_edges(frames, steering, cut),
    }
    predictions["The mean of these four"] = np.mean(list(predictions.values()), 0)
    peer = pixel_neighbours(frames, steering, cut).min()
    errors = {name: rmse(given, steering[cut:]) for name, given in predictions.items()}
    rows = [[name, f"{error:.3f}", f"{error / peer:.2f}"] for name, error in errors.items()]
    print_table(["Learner", "RMSE", "Against the best pixel k-NN"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
