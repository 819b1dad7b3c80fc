"""What calls return. The fields of each class are the keys of its map on the wire."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from foveal_client.notebook import Illustrated, Tile

Values = dict[str, float]
Box = tuple[int, int, int, int]
"""x, y, width and height, in pixels of the upright, full-size image."""


@dataclass
class Match:
    id: int
    label: str | None
    path: str | None
    distance: float
    values: Values


@dataclass
class Answer(Illustrated):
    label: str | None
    """None means unknown."""
    best: str | None
    """The likeliest label, even when unknown."""
    known: bool
    confidence: float
    distance: float | None
    """How strange the image is. It is known while this is within `threshold`."""
    threshold: float | None
    values: Values
    spread: Values
    matches: list[Match]

    def __str__(self) -> str:
        name = self.label or ("known" if self.known else "unknown")
        guess = f", most like {self.best}" if self.best and not self.label else ""
        values = "".join(f", {name} {value:.3g}" for name, value in self.values.items())
        return f"{name} (confidence {self.confidence:.2f}{guess}{values})"

    def _tiles(self) -> list[Tile]:
        return [Tile(m.id, None, m.label, m.distance) for m in self.matches]


@dataclass
class Verification:
    accepted: bool
    confidence: float

    def __bool__(self) -> bool:
        return self.accepted


@dataclass
class Detection:
    label: str
    x: int
    y: int
    width: int
    height: int
    confidence: float


@dataclass
class Hit:
    id: int
    label: str | None
    path: str | None
    x: int
    y: int
    width: int
    height: int
    scale: float
    distance: float

    @property
    def box(self) -> Box:
        return self.x, self.y, self.width, self.height


@dataclass
class LevelCost:
    block: int
    """The side, in pixels, of the blocks compared at this level; 1 for the pixels."""
    windows: int
    comparisons: int


@dataclass
class Cost:
    """The work of one search by level, and the `windows` and `comparisons` of a plain scan."""

    levels: list[LevelCost]
    windows: int
    comparisons: int


class Hits(Illustrated, list[Hit]):
    """Hits, best first."""

    truncated: bool = False
    """Whether there are more hits than were returned."""
    cost: Cost | None = None

    def __str__(self) -> str:
        lines = [f"{h.distance:10.4g}  {h.path or f'sample {h.id}'} at {h.box}" for h in self]
        return "\n".join(lines) or "no hits"

    def _tiles(self) -> list[Tile]:
        return [Tile(h.id, h.box, h.label, h.distance) for h in self]


@dataclass
class Sample:
    id: int
    label: str | None
    path: str | None
    values: Values
    width: int
    """For a vector, its length."""
    height: int
    """0 for a vector."""


@dataclass
class Page(Illustrated):
    samples: list[Sample]
    next: int | None
    """The `after` of the next page; None on the last."""

    def __str__(self) -> str:
        return f"{len(self.samples)} samples" + (f", more after {self.next}" if self.next else "")

    def _tiles(self) -> list[Tile]:
        return [Tile(s.id, None, s.label, None) for s in self.samples]


@dataclass
class Latency:
    """Seconds inside the daemon, over the latest requests of one operation."""

    count: int
    p50: float
    p95: float
    p99: float


@dataclass
class Status:
    collection: str
    features: str
    patterns: bool
    samples: int
    labels: dict[str, int]
    pending: int
    """Files not yet learned, and samples that an index has not yet caught up with."""
    skipped: int
    stale: int
    """Nodes whose projection is due for a rebuild."""
    folder: str | None
    offline: str | None
    """Why the folder, or a part of it, is offline."""
    last_scan: float | None
    """When the last complete scan ended, in seconds since the epoch."""
    disk_bytes: int
    problem: str | None
    """Why background work is held up, such as a full disk."""
    latency: dict[str, Latency]
    uptime: float
    version: str


@dataclass
class Skipped:
    path: str
    reason: str


@dataclass
class Node:
    id: int
    parent: int | None
    level: int
    radius: float
    size: int
    stale: bool


@dataclass
class Tree:
    scale: float
    nodes: list[Node]
    scanned: float
    """How many samples a query has been compared with, on average since the last root rebuild."""


@dataclass
class Point:
    """A sample in a node's first two discriminant directions."""

    id: int
    label: str | None
    x: float
    y: float


@dataclass
class NodeView:
    points: list[Point]
    pictures: dict[str, bytes] = field(repr=False)
    """PNGs of the node's mean, MEFs and MDFs, by name. Only `pixels` features have them."""


@dataclass
class Confusion:
    """`count` samples labelled `label` were taken for `predicted`."""

    label: str
    predicted: str
    count: int


@dataclass
class Suspect:
    """A sample that may be mislabelled."""

    id: int
    label: str
    predicted: str
    confidence: float
    path: str | None = None


@dataclass
class Duplicate:
    """A sample that is all but identical to an earlier one."""

    id: int
    original: int
    path: str | None = None


@dataclass
class Evaluation:
    samples: int
    """How many samples were held out and tested."""
    accuracy: float
    matrix: list[Confusion]
    """The confusion matrix's non-zero cells, the diagonal too, largest first."""
    suspects: list[Suspect]
    duplicates: list[Duplicate]
    advice: list[str]

    @property
    def confusions(self) -> list[Confusion]:
        return [cell for cell in self.matrix if cell.label != cell.predicted]


Result = TypeVar("Result")


def build(kind: type[Result], wire: Any) -> Result:
    """A result from its form on the wire. Keys that a newer daemon adds are ignored."""
    builder = _builder(kind)  # type: ignore[arg-type]
    return builder(wire) if builder else wire


@cache
def _builder(kind: Any) -> Callable[[Any], Any] | None:
    """What turns a wire value into `kind`; None if it is one already."""
    if get_origin(kind) in (list, dict):
        item = _builder(get_args(kind)[-1])
        if item is None:
            return None
        if get_origin(kind) is list:
            return lambda wire: [item(value) for value in wire]
        return lambda wire: {key: item(value) for key, value in wire.items()}
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return None
    hints = get_type_hints(kind)
    parts = [(f.name, _path if f.name == "path" else _builder(hints[f.name])) for f in fields(kind)]
    return lambda wire: kind(*[part(wire[name]) if part else wire[name] for name, part in parts])


def _path(wire: bytes | None) -> str | None:
    return None if wire is None else os.fsdecode(wire)
