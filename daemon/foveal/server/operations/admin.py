"""The state of a collection, and the set of collections."""

import time
from collections.abc import Iterable

import numpy as np

from foveal.collection.settings import CollectionSettings
from foveal.server.operations.arguments import Arguments, Values
from foveal.server.operations.call import Call
from foveal.server.operations.registry import Lane, operation
from foveal.server.settings import validated
from foveal.store.state import disk_bytes
from foveal_client import __version__, results


@operation(Lane.LOOK)
def status(call: Call, args: Arguments) -> results.Status:
    collection, service = call.collection, call.service
    mirror, indexes = service.mirrors.get(collection.name), collection.indexes
    # Read before the counts, so that nothing pending means that they are complete.
    pending = (mirror.pending if mirror else 0) + indexes.behind
    counts = collection.catalogue.label_counts()
    return results.Status(
        collection=collection.name,
        features=collection.settings.features,
        patterns=collection.settings.patterns,
        samples=sum(counts.values()),
        labels={label: count for label, count in counts.items() if label is not None},
        pending=pending,
        skipped=collection.catalogue.skipped_count(),
        stale=indexes.latest.recogniser.stale,
        folder=collection.settings.folder,
        offline=mirror.offline if mirror else None,
        last_scan=mirror.last_scan if mirror else None,
        disk_bytes=disk_bytes(collection.folder),
        problem=(mirror.problem if mirror else None) or indexes.problem,
        latency={op: _latency(times) for op, times in service.latencies.copy().items() if times},
        uptime=time.monotonic() - service.started,
        version=__version__,
    )


def _latency(seconds: Iterable[float]) -> results.Latency:
    latest = list(seconds)
    return results.Latency(len(latest), *np.percentile(latest, [50, 95, 99]).tolist())


class Sync(Arguments):
    confirm_removals: bool = False


@operation(Lane.WAIT, writes=lambda args: args.confirm_removals)
def sync(call: Call, args: Sync) -> None:
    collection = call.collection
    if mirror := call.service.mirrors.get(collection.name):
        mirror.sync(call.deadline, args.confirm_removals)
    collection.indexes.settle(call.deadline)


@operation(Lane.LOOK)
def collections(call: Call, args: Arguments) -> list[str]:
    return sorted(call.service.collections)


class Named(Arguments):
    name: str


class Create(Named):
    features: str = "auto"
    patterns: bool = False
    tolerance: bool = False
    accept: float | None = None
    circular: Values | None = None


@operation(Lane.WRITE)
def create_collection(call: Call, args: Create) -> None:
    table = {key: getattr(args, key) for key in ("features", "patterns", "tolerance", "accept")}
    table["circular"] = args.circular or {}
    call.service.create(args.name, validated(CollectionSettings, table, "settings"), call.token)


@operation(Lane.WRITE)
def drop_collection(call: Call, args: Named) -> None:
    call.service.drop(args.name, call.token)
