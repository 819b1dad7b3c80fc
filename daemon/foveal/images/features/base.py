"""What all kinds of features have in common."""

from abc import ABC, abstractmethod

import numpy as np

from foveal.images.features.tolerance import perturbed


class Features(ABC):
    """Turns a picture into a vector. Safe to share between threads."""

    quick = True
    """Whether `describe` is cheap enough for the thread that serves the socket."""
    blocks: tuple[int, ...] = ()
    """The lengths of the vector's parts, if it has parts that are worth weighting separately."""
    cells: np.ndarray | None = None
    """For each feature, the cell of a grid over the picture that it describes, or -1."""
    mirror: np.ndarray | None = None
    """For each of the leading features, the one that it trades places with in a mirror image."""
    reach = 0.6
    """How far apart two views of one thing may lie, as a share of a vector's length.

    It decides what is unknown only until the samples themselves can tell.
    """
    burst = 0.25
    """Likewise for two shots of an unchanged scene."""
    copy = 0.04
    """Likewise for a picture and its copy, saved again or resized."""
    shrinkage = 0.05
    """How far LDA is shrunk, unless cross-validation speaks for another value."""

    def __init__(self, name: str, tolerance: bool) -> None:
        self.tolerance = tolerance
        self.key = name + ("+tolerance-1" if tolerance else "")
        """Changes whenever stored vectors would."""

    @abstractmethod
    def describe(self, pixels: np.ndarray) -> np.ndarray:
        """uint8 (h, w) or (h, w, 3) -> float32 (d,)."""

    def views(self, pixels: np.ndarray) -> np.ndarray:
        """The (v, d) vectors to store: the picture's, then with tolerance its perturbations'."""
        pictures = [pixels, *perturbed(pixels)] if self.tolerance else [pixels]
        return np.array([self.describe(picture) for picture in pictures], np.float16)

    def softened(self, vectors: np.ndarray) -> np.ndarray:
        """Rows with less of what a small change of pose alters. The map is linear and symmetric."""
        return vectors

    def picture(self, vector: np.ndarray) -> np.ndarray | None:
        """A vector, or a direction among vectors, as a uint8 picture; None if it is none."""
        return None

    def warm_up(self) -> None:
        """Compile or load whatever the first picture would have to wait for."""
        self.views(np.zeros((8, 8, 3), np.uint8))
