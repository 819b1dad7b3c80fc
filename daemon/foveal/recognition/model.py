"""Everything that a root rebuild derives from the samples. It never changes afterwards."""

import json
from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass, replace

import numpy as np

from foveal.recognition.calibration import Calibration
from foveal.recognition.flaws import Flaws
from foveal.recognition.kernels import ABSENT
from foveal.recognition.space import Space
from foveal.recognition.values import Predictor

ANY = ABSENT
"""In `Model.flaws`: every class that has no strict check of its own."""


@dataclass(frozen=True)
class Model:
    space: Space
    calibration: Calibration
    flaws: dict[int, Flaws]
    defects: dict[int, list[int]]
    """For a class of sound parts, the labels that its flawed pictures go by."""
    predictor: Predictor
    fitted: np.ndarray
    """The ids, ascending, of the samples that have left a trace here."""
    doubted: np.ndarray
    """Those of them that seem mislabelled. They have a say only about pictures nearly the same."""

    def flaw(self, vector: np.ndarray, kind: int) -> float:
        """How flawed features (d,) are as a picture of this class. Above 1 is too much."""
        own = self.flaws.get(kind)
        checks = [own] if own and own.is_strict else [own, self.flaws.get(ANY)]
        return max((check.score(vector) for check in checks if check), default=0.0)

    def to_arrays(self) -> dict[str, np.ndarray]:
        *numbers, thresholds = astuple(self.calibration)
        facts = [numbers, list(thresholds.items()), list(self.flaws), list(self.defects.items())]
        arrays = {
            **prefixed("space", asdict(self.space)),
            **prefixed("predictor", self.predictor.to_arrays()),
            "facts": np.frombuffer(json.dumps(facts).encode(), np.uint8),
            "fitted": self.fitted,
            "doubted": self.doubted,
        }
        for kind, flaws in self.flaws.items():
            arrays |= prefixed(f"flaws {kind}", asdict(flaws))
        return arrays

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], circular: Mapping[str, float]
    ) -> "Model":
        space = section("space", arrays)
        numbers, thresholds, checked, defects = json.loads(arrays["facts"].tobytes())
        return cls(
            Space(space["mean"], space["axes"], float(space["lift"])),
            replace(Calibration(*numbers), thresholds=dict(thresholds)),
            {kind: Flaws.from_arrays(section(f"flaws {kind}", arrays)) for kind in checked},
            dict(defects),
            Predictor.from_arrays(circular, section("predictor", arrays)),
            arrays["fitted"],
            arrays["doubted"],
        )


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
