"""What the daemon, the driver and the shards tell each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foveal.patterns import Choice, Hit, Query
from foveal.patterns.tally import Cost, Limit


class Interrupted(Exception):
    """A part of the search was lost. It has to begin again."""


class Order(NamedTuple):
    query: Query
    live: dict[str, NDArray[np.bool_] | None]
    """For each segment by name, which of its images are still in the index; None for all."""
    choice: Choice


class Round(NamedTuple):
    """Shards work for a while under one limit, and then pool their hits for the next."""

    limit: Limit
    seconds: float


class Report(NamedTuple):
    """A shard's answer to a round."""

    hits: list[tuple[int, Hit]]
    """Those that it has not reported before, as `Best.offer` takes them."""
    cost: Cost | None
    """Given once it has finished."""


class State(NamedTuple):
    """Of the cluster, as the driver sees it."""

    served: Sequence[int] = ()
    """The segments that each node serves."""
    settled: bool = False
    """Whether every segment is served by the node that should."""
    trouble: str | None = None
