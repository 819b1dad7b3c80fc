"""Everything that a root rebuild derives from the samples. It never changes afterwards."""

from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass

import numpy as np

from foveal.recognition.calibration import Calibration
from foveal.recognition.flaws import Flaws
from foveal.recognition.space import Space
from foveal.recognition.values import Predictor

NEIGHBOURS = 32
"""How many samples have a say in an answer."""
FLAW_CAP = 6.0
"""A flaw multiplies the strangeness by this at most, so that a learned image is always known."""


@dataclass(frozen=True)
class Model:
    space: Space
    flaws: Flaws
    flaw_gain: float
    """Turns a flaw's score into a strangeness."""
    calibration: Calibration
    predictor: Predictor
    fitted: np.ndarray
    """The ids, ascending, of the samples that have left a trace here."""

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            **prefixed("space", asdict(self.space)),
            **prefixed("flaws", asdict(self.flaws)),
            **prefixed("predictor", self.predictor.to_arrays()),
            "numbers": np.array([self.flaw_gain, *astuple(self.calibration)]),
            "fitted": self.fitted,
        }

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], circular: Mapping[str, float]
    ) -> "Model":
        space = section("space", arrays)
        gain, *calibration = arrays["numbers"].tolist()
        return cls(
            Space(space["mean"], space["axes"], float(space["lift"])),
            Flaws(**section("flaws", arrays)),
            gain,
            Calibration(*calibration),
            Predictor.from_arrays(circular, section("predictor", arrays)),
            arrays["fitted"],
        )


def with_flaw(distance: float, flaw: float) -> float:
    """The strangeness of a picture at this `distance` from the samples, with this scaled `flaw`."""
    return max(distance, min(flaw, FLAW_CAP * distance))


def prefixed(name: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{name}.{key}": np.asarray(array) for key, array in arrays.items()}


def section(name: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The inverse of `prefixed`, as aligned, writable copies."""
    start = f"{name}."
    return {
        key.removeprefix(start): np.require(arrays[key], requirements=["C", "A", "W"])
        for key in arrays
        if key.startswith(start)
    }
