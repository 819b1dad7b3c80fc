"""What the page may ask. Each call's fields are its arguments, and msgspec checks them.

No field names a file: an image is the request's upload or one of the collection's samples.
"""

import time
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from foveal import images
from foveal_client import Client, NotFound
from foveal_client.results import Box

LONG_SECONDS = 600
PREVIEW_SIDE = 1600


class Call(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    def run(self, client: Client, upload: bytes) -> Any:
        raise NotImplementedError


class Status(Call):
    def run(self, client: Client, upload: bytes) -> Any:
        return {**vars(client.status()), "collections": client.collections()}


class Preview(Call):
    """An upload as the daemon will see it. Browsers cannot show TIFF, PGM or DICOM."""

    def run(self, client: Client, upload: bytes) -> Any:
        picture = images.decode(upload)
        url = picture.encoded(picture.depth, PREVIEW_SIDE)
        return {"width": picture.width, "height": picture.height, "url": url}


class Query(Call, kw_only=True):
    """A call about the upload, or else about a sample."""

    sample: int | None = None
    box: Box | None = None

    def image(self, client: Client, upload: bytes) -> bytes:
        return upload if self.sample is None else client.image(self.sample, box=self.box)

    @property
    def part(self) -> Box | None:
        return self.box if self.sample is None else None


class Recognize(Query):
    k: int = 8

    def run(self, client: Client, upload: bytes) -> Any:
        return client.recognize(self.image(client, upload), self.k, box=self.part)


class Trace(Query):
    def run(self, client: Client, upload: bytes) -> Any:
        return client.trace(self.image(client, upload), box=self.part)


class Learn(Query):
    label: str | None

    def run(self, client: Client, upload: bytes) -> Any:
        return client.learn(self.image(client, upload), self.label, box=self.part)


class Find(Query):
    k: Annotated[int, Meta(le=100)]
    metric: str
    scales: list[float]
    per_image: int = 1
    exclude_source: bool = False

    def run(self, client: Client, upload: bytes) -> Any:
        options = msgspec.structs.asdict(self)
        sample = options.pop("sample")
        start = time.monotonic()
        hits = client.find(
            upload if sample is None else sample, cost=True, timeout=LONG_SECONDS, **options
        )
        seconds = time.monotonic() - start
        placed = [{**vars(hit), "image": client.sample(hit.id)} for hit in hits]
        return {"hits": placed, "cost": hits.cost, "seconds": seconds}


class Samples(Call):
    label: str | None = None
    unlabelled: bool = False
    offset: int = 0
    limit: int = 100

    def run(self, client: Client, upload: bytes) -> Any:
        return client.samples(**msgspec.structs.asdict(self)).samples


class Labels(Samples):
    """Pairs of an id and its label, for selecting a long run of samples."""

    def run(self, client: Client, upload: bytes) -> Any:
        return [(sample.id, sample.label) for sample in super().run(client, upload)]


class Sample(Call):
    id: int

    def run(self, client: Client, upload: bytes) -> Any:
        return client.sample(self.id)


class Relabel(Call):
    ids: list[int]
    label: str | None

    def run(self, client: Client, upload: bytes) -> Any:
        return client.relabel(self.ids, self.label, timeout=LONG_SECONDS)


class Forget(Call):
    ids: list[int]

    def run(self, client: Client, upload: bytes) -> Any:
        return client.forget(self.ids, timeout=LONG_SECONDS)


class Evaluate(Call):
    def run(self, client: Client, upload: bytes) -> Any:
        return client.evaluate(timeout=LONG_SECONDS)


class Skipped(Call):
    def run(self, client: Client, upload: bytes) -> Any:
        return client.skipped()


class Sync(Call):
    def run(self, client: Client, upload: bytes) -> Any:
        return client.sync(timeout=LONG_SECONDS)


class Tree(Call):
    def run(self, client: Client, upload: bytes) -> Any:
        return client.tree()


class Node(Call):
    id: int

    def run(self, client: Client, upload: bytes) -> Any:
        return client.node(self.id)


class Image(Call):
    id: int
    longest: int
    box: Box | None = None

    def run(self, client: Client, upload: bytes) -> Any:
        return client.image(self.id, box=self.box, longest=self.longest)


class Routes(Call):
    def run(self, client: Client, upload: bytes) -> Any:
        return client.routes()


class Route(Call):
    """The number of frames, and for each value a column with an entry for every frame."""

    name: str

    def run(self, client: Client, upload: bytes) -> Any:
        rows = [frame.values for frame in client.route_frames(self.name, limit=None)]
        names = dict.fromkeys(name for row in rows for name in row)
        return {"frames": len(rows), "values": {n: [row.get(n) for row in rows] for n in names}}


class ForgetRoute(Call):
    name: str

    def run(self, client: Client, upload: bytes) -> Any:
        return client.forget_route(self.name, timeout=LONG_SECONDS)


class Frame(Call):
    name: str
    index: int
    longest: int

    def run(self, client: Client, upload: bytes) -> Any:
        return client.route_image(self.name, self.index, longest=self.longest)


def _by_name(*calls: type[Call]) -> dict[str, type[Call]]:
    return {call.__name__.lower(): call for call in calls}


CALLS = _by_name(
    *(Status, Preview, Recognize, Trace, Learn, Find),
    *(Samples, Labels, Sample, Relabel, Forget, Evaluate, Skipped, Sync, Tree, Node),
    *(Routes, Route, ForgetRoute),
)
PICTURES = _by_name(Image, Frame)
"""The calls that an <img> makes."""


def invoke(
    table: dict[str, type[Call]], name: str, client: Client, arguments: bytes, upload: bytes
) -> Any:
    if name not in table:
        raise NotFound(f"there is no call {name!r}")
    return msgspec.json.decode(arguments, type=table[name]).run(client, upload)
