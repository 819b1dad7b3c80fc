"""Looking at samples and at the tree."""

import os
from typing import Annotated

from msgspec import Meta

from foveal.images import from_array
from foveal.server.operations.arguments import Arguments, Box, Id, label_or_none
from foveal.server.operations.call import Call
from foveal.server.operations.registry import Lane, operation
from foveal.store.records import SampleRecord
from foveal_client import results
from foveal_client.errors import BadRequest

MAX_PAGE = 10_000


class Samples(Arguments):
    label: str | None = None
    unlabelled: bool = False
    after: Id = 0
    offset: Id = 0
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 100


@operation(Lane.LOOK)
def samples(call: Call, args: Samples) -> results.Page:
    catalogue, label = call.collection.catalogue, label_or_none(args.label)
    if label and args.unlabelled:
        raise BadRequest("ask for a label's samples or for the unlabelled ones, not both")
    which = label if label or args.unlabelled else ...
    records = catalogue.page(args.limit + 1, which, args.after, args.offset)
    page = [_sample(record) for record in records[: args.limit]]
    return results.Page(page, page[-1].id if len(records) > args.limit else None)


class ById(Arguments):
    id: Id


@operation(Lane.LOOK)
def sample(call: Call, args: ById) -> results.Sample:
    return _sample(call.collection.sample(args.id))


def _sample(s: SampleRecord) -> results.Sample:
    return results.Sample(s.id, s.label, s.file_name, s.values, s.width, s.height)


class SampleImage(ById):
    box: Box | None = None
    longest: Annotated[int, Meta(ge=1, le=65_535)] | None = None


@operation(Lane.LOOK)
def image(call: Call, args: SampleImage) -> bytes:
    if args.longest and not args.box:
        return call.collection.thumbnail(args.id, args.longest)
    picture = call.collection.picture(args.id)
    shown = picture.crop(args.box) if args.box else picture
    return shown.encoded(call.collection.indexes.depth, args.longest)


@operation(Lane.LOOK)
def skipped(call: Call, args: Arguments) -> list[results.Skipped]:
    records = call.collection.catalogue.skipped()
    return [results.Skipped(os.fsdecode(file.path), file.problem or "") for file in records]


@operation(Lane.LOOK)
def tree(call: Call, args: Arguments) -> results.Tree:
    recogniser = call.collection.indexes.answering.recogniser
    nodes = [results.Node(*node) for node in recogniser.nodes()]
    return results.Tree(recogniser.scale, nodes, recogniser.scanned)


@operation(Lane.LOOK)
def node(call: Call, args: ById) -> results.NodeView:
    view = call.collection.indexes.answering.recogniser.node(args.id)
    ids = [int(id) for id in view.ids]
    known = call.collection.catalogue.samples(ids)
    points = [
        results.Point(id, known[id].label, *point)
        for id, point in zip(ids, view.points.tolist(), strict=True)
        if id in known
    ]
    pictures = {name: from_array(pixels).encoded(8, None) for name, pixels in view.pictures.items()}
    return results.NodeView(points, pictures)
