"""Pattern search."""

from typing import Annotated, Any

from msgspec import Meta

from foveal.images import Picture
from foveal.patterns import Query
from foveal.server.operations.arguments import Arguments, Box, Id, Image
from foveal.server.operations.call import Call
from foveal.server.operations.registry import Lane, operation
from foveal.store.records import clean_label
from foveal_client import results
from foveal_client.errors import BadRequest


class Find(Arguments):
    """`Query` checks the ranges of its own arguments."""

    image: Image | None = None
    sample: Id | None = None
    box: Box | None = None
    exclude_source: bool = False
    label: str | None = None
    k: int | None = 10
    metric: Annotated[str, Meta(max_length=40)] = "l2"
    stride: int = 1
    scales: tuple[float, ...] = (1.0,)
    max_distance: float | None = None
    per_image: int = 1


@operation(Lane.SEARCH)
def find(call: Call, args: Find) -> dict[str, Any]:
    collection = call.collection
    index = collection.indexes.search
    if index is None:
        raise BadRequest(
            f"the collection {collection.name} has no pattern index: serve it with --patterns "
            "(or `patterns = true`), which also indexes what is there already"
        )
    query = Query(
        _pattern(call, args).grey(collection.indexes.depth),
        k=args.k,
        metric=args.metric,
        stride=args.stride,
        scales=args.scales,
        max_distance=args.max_distance,
        per_image=args.per_image,
    )
    found = index.find(
        query,
        among=None if args.label is None else collection.labelled(clean_label(args.label)),
        excluding=args.sample if args.exclude_source else None,
        deadline=call.deadline,
        mirror=call.service.mirrors.get(collection.name),
    )
    samples = collection.catalogue.samples([hit.id for hit in found.hits])
    hits = [
        results.Hit(hit.id, sample.label, sample.file_name, *hit[1:])
        for hit in found.hits
        if (sample := samples.get(hit.id))  # or it was forgotten a moment ago
    ]
    return {"hits": hits, "truncated": found.truncated, "cost": found.cost}


def _pattern(call: Call, args: Find) -> Picture:
    if args.image and args.sample is None:
        if args.exclude_source:
            raise BadRequest("`exclude_source` needs the pattern to be given as a sample's id")
        whole = call.picture(args.image)
    elif args.sample is not None and not args.image:
        whole = call.collection.picture(args.sample)
    else:
        raise BadRequest("a pattern is either an `image` or a `sample`")
    return whole.crop(args.box) if args.box else whole
