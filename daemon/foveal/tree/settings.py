"""What a user may set about the tree."""

import math
from dataclasses import dataclass
from typing import Literal

from foveal_client.errors import BadRequest

MOST_DISCRIMINANTS = 5


@dataclass(frozen=True)
class TreeSettings:
    ratio: float = 1.3
    """A node at level `l` has the radius `scale * ratio ** -l`."""
    scale: float | None = None
    """The root's radius. None measures it on the samples whenever the root is refitted."""
    search: Literal["margin", "published"] = "margin"
    paths: int = 10
    """How many paths the published search follows."""
    budget: int = 2500
    """The margin search stops after this many samples. A tree with no more is searched exactly."""
    reach: float = 0.5
    """The margin search skips a cell farther than this times the distance to beat."""
    leaf_size: int = 384
    """A refit splits a node that holds more samples. Small trees use smaller leaves."""
    discriminants: int = MOST_DISCRIMINANTS
    """How many of a node's directions may come from LDA; 0 leaves PCA alone."""

    def __post_init__(self) -> None:
        rules = {
            "ratio": (1.01 <= self.ratio <= 10, "between 1.01 and 10"),
            "scale": (self.scale is None or 0 < self.scale < math.inf, "a positive number"),
            "search": (self.search in ("margin", "published"), "'margin' or 'published'"),
            "paths": (1 <= self.paths <= 10_000, "between 1 and 10,000"),
            "budget": (1 <= self.budget <= 10**9, "between 1 and 1,000,000,000"),
            "reach": (0 < self.reach <= 100, "above 0 and at most 100"),
            "leaf_size": (2 <= self.leaf_size <= 10**6, "between 2 and 1,000,000"),
            "discriminants": (
                0 <= self.discriminants <= MOST_DISCRIMINANTS,
                f"between 0 and {MOST_DISCRIMINANTS}",
            ),
        }
        for name, (holds, wanted) in rules.items():
            if not holds:
                raise BadRequest(f"the tree's {name} must be {wanted}, not {getattr(self, name)!r}")
