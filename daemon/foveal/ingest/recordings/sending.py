"""A recording's frames, sent to a collection as samples or as a route."""

from collections.abc import Iterable, Iterator

from foveal.ingest.recordings.entries import Frame
from foveal_client.errors import AlreadyExists, NotFound
from foveal_client.methods import Methods
from foveal_client.results import Values

BATCH_FRAMES, BATCH_BYTES = 256, 16 << 20
SPEEDS = ("throttle", "speed", "linear_x", "linear_y", "linear_z", "angular_z")

Taught = list[tuple[str | None, Values]]
"""The key and the values of each of a route's frames."""


def is_standing(frame: Frame) -> bool:
    speeds = [frame.values[name] for name in SPEEDS if name in frame.values]
    return bool(speeds) and not any(speeds)


def send_samples(
    client: Methods, frames: Iterable[Frame], label: str | None, *, replace: bool
) -> int:
    """Returns how many were new. `replace` is for frames that came before with other values."""

    def learn(batch: Iterable[Frame]) -> list[int | None]:
        _, images, values, keys, labels = zip(*batch, strict=True)
        return client.learn_many(images, [label or own for own in labels], values=values, keys=keys)

    last = client.samples(offset=max(client.status().samples - 1, 0)).samples
    newest = last[-1].id if last else 0
    added: set[int] = set()
    for batch in _batches(frames):
        ids = learn(batch)
        outdated = {
            id: frame
            for id, frame in zip(ids, batch, strict=True)
            if id and id <= newest and client.sample(id).values != frame.values
        }
        if outdated:
            if not replace:
                raise _other_values(next(iter(outdated.values())))
            client.forget(list(outdated))
            ids += learn(outdated.values())
        added.update(id for id in ids if id and id > newest)
    return len(added)


def send_route(
    client: Methods, frames: Iterable[Frame], name: str, *, replace: bool, append: bool
) -> int:
    """Returns how many were new. The route is touched only once there is a frame for it."""
    try:
        had = [] if replace else _taught(client, name)
        route = None if replace else client.route(name)
    except NotFound:
        had, route = [], None
    length = len(had)
    for batch in _batches(frames if append else _beyond(had, frames, name)):
        route = route or client.teach(name, replace=replace)
        _, images, values, keys, _ = zip(*batch, strict=True)
        length = max(length, 1 + max(route.add_many(images, values, keys=keys)))
    return length - len(had)


def _taught(client: Methods, name: str) -> Taught:
    return [(frame.key, frame.values) for frame in client.route_frames(name, limit=None)]


def _beyond(taught: Taught, frames: Iterable[Frame], name: str) -> Iterator[Frame]:
    """What remains of an import that was cut short, or of a recording that has grown."""
    for index, frame in enumerate(frames):
        if index >= len(taught):
            yield frame
        elif frame.key != taught[index][0]:
            raise AlreadyExists(
                f"the route {name!r} has other frames already; "
                "choose another name, or add --replace or --append"
            )
        elif frame.values != taught[index][1]:
            raise _other_values(frame)


def _other_values(frame: Frame) -> AlreadyExists:
    return AlreadyExists(
        f"{frame.name} was imported before with other values; add --replace to take the new ones"
    )


def _batches(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    batch: list[Frame] = []
    size = 0
    for frame in frames:
        batch.append(frame)
        size += len(frame.image) if isinstance(frame.image, bytes) else frame.image.nbytes
        if len(batch) == BATCH_FRAMES or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
