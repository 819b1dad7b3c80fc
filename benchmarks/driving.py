"""Steering on recorded drives: python -m benchmarks.driving DATA_FOLDER"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import foveal
from benchmarks.harness import print_table
from foveal.images import decode
from foveal.ingest.recordings import Choices, Frame, open_recording

TAUGHT = 0.7
NEIGHBOURS = (1, 3, 5, 10, 20, 50)


def read(tub):
    frames = [f for f in open_recording(tub, Choices()).entries if isinstance(f, Frame)]
    steering = np.array([frame.values["steering"] for frame in frames])
    return [decode(frame.image).pixels() for frame in frames], steering


def drives(data):
    """The last three are tub_v2's frames, with the steering that a keyboard might have left."""
    frames, steering = read(data / "drives/tub_v2")
    random = np.random.default_rng(0)
    pressed = (random.random(len(frames) // 4 + 1) < 0.3).repeat(4)[: len(frames)]
    hard = abs(steering) > np.quantile(abs(steering), 0.75)
    return {
        "tub_v2": (frames, steering),
        "tub_v2_damaged": read(data / "drives/tub_v2_damaged"),
        "only the hardest turns": (frames, steering * hard),
        "in taps": (frames, steering * pressed),
        "taps unrelated to the view": (frames, random.permutation(steering) * pressed),
    }


def rmse(predicted, actual):
    return float(np.sqrt(np.mean(np.square(predicted - actual))))


def pixel_neighbours(frames, steering, cut):
    """The error for each of NEIGHBOURS, at the size and colours that best suit the test frames."""
    errors = []
    for mode in ("L", "RGB"):
        for size in ((20, 15), (40, 30), (80, 60)):
            small = [Image.fromarray(frame).convert(mode).resize(size) for frame in frames]
            pixels = np.array(small, np.float32).reshape(len(frames), -1) - 128
            far = np.square(pixels[:cut]).sum(1) - 2 * pixels[cut:] @ pixels[:cut].T
            nearest = steering[far.argsort(1)[:, : max(NEIGHBOURS)]]
            errors.append([rmse(nearest[:, :k].mean(1), steering[cut:]) for k in NEIGHBOURS])
    return np.min(errors, 0)


def answers(frames, steering, cut):
    """The predictions for the frames after the cut, and the share of them that are known."""
    with TemporaryDirectory() as state, foveal.open(state, timeout=600) as client:
        values = [{"steering": value} for value in steering[:cut]]
        client.learn_many(frames[:cut], values=values)
        client.sync()
        given = client.recognize_many(frames[cut:], k=0)
    known = np.mean([answer.known for answer in given])
    return np.array([answer.values["steering"] for answer in given]), known


def main(data):
    rows = []
    for name, (frames, steering) in drives(Path(data)).items():
        cut = int(TAUGHT * len(frames))
        predicted, known = answers(frames, steering, cut)
        ours, peer = rmse(predicted, steering[cut:]), pixel_neighbours(frames, steering, cut)
        constant = rmse(steering[:cut].mean(), steering[cut:])
        figures = [f"{x:.3f}" for x in (ours, peer[0], peer.min(), constant)]
        rows.append([name, f"{np.mean(steering == 0):.0%}", *figures, f"{known:.2f}"])
    headings = ["Drive", "Zeros", "foveal", "Pixel 1-NN", "Best pixel k-NN", "Constant", "Known"]
    print_table(headings, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
