"""What a user may choose about recognition."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from foveal.tree import TreeSettings
from foveal_client.errors import BadRequest


@dataclass(frozen=True)
class RecognitionSettings:
    accept: float = 0.95
    """The share of images of known things to accept. Lower refuses more strangers."""
    circular: Mapping[str, float] = field(default_factory=dict)
    """The period of each value that is an angle."""
    tree: TreeSettings = field(default_factory=TreeSettings)
    strangers: bool = True
    """Whether a query may show something that was never learned. In an evaluation none does."""

    def __post_init__(self) -> None:
        if not 0 < self.accept <= 1:
            raise BadRequest(f"accept is a share above 0 and at most 1, not {self.accept}")
