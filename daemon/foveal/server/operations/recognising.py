"""Questions for the recognition tree."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from foveal.recognition import Verdict
from foveal.server.operations.arguments import Arguments, Image
from foveal.server.operations.call import Call
from foveal.server.operations.registry import Lane, operation
from foveal.store.records import SampleRecord, clean_label
from foveal_client import results
from foveal_client.errors import NotFound
from foveal_client.protocol import MAX_BATCH

MAX_MATCHES = 1000
QUICK_MATCHES = 50


class Recognize(Arguments):
    images: Annotated[list[Image], Meta(min_length=1, max_length=MAX_BATCH)]
    k: Annotated[int, Meta(ge=0, le=MAX_MATCHES)] = 5


def _is_one_frame(call: Call, args: Recognize) -> bool:
    index = call.collection.indexes.answering
    small = len(args.images) == 1 and args.k <= QUICK_MATCHES and call.is_small(args.images[0])
    return small and index.features.quick and not index.backlog.moving


@operation(Lane.ASK, quick=_is_one_frame)
def recognize(call: Call, args: Recognize) -> list[results.Answer]:
    collection = call.collection
    index = collection.recognition(call.deadline)
    vectors = call.each(args.images, lambda o: index.features.describe(collection.working(o)))
    verdicts = index.recogniser.recognise(np.array(vectors), args.k)
    samples = collection.catalogue.samples([id for verdict in verdicts for id in verdict.ids])
    return [_answer(verdict, samples) for verdict in verdicts]


def _answer(verdict: Verdict, samples: dict[int, SampleRecord]) -> results.Answer:
    matches = [
        results.Match(id, sample.label, sample.file_name, distance, sample.values)
        for id, distance in zip(verdict.ids, verdict.distances, strict=True)
        if (sample := samples.get(id))  # or it was forgotten a moment ago
    ]
    return results.Answer(
        verdict.label,
        verdict.best,
        verdict.known,
        verdict.confidence,
        verdict.distance,
        verdict.threshold,
        verdict.values,
        verdict.spread,
        matches,
    )


class Trace(Arguments):
    image: Image


@operation(Lane.ASK)
def trace(call: Call, args: Trace) -> list[int]:
    index = call.collection.recognition(call.deadline)
    vector = index.features.describe(call.collection.working(call.original(args.image)))
    return list(index.recogniser.path(vector))


class Verify(Trace):
    label: str


@operation(Lane.ASK)
def verify(call: Call, args: Verify) -> results.Verification:
    label = clean_label(args.label)
    if not call.collection.catalogue.page(1, label):
        raise NotFound(f"no sample is labelled {label!r}; `status` lists the labels")
    index = call.collection.recognition(call.deadline)
    vector = index.features.describe(call.collection.working(call.original(args.image)))
    return results.Verification(*index.recogniser.verify(vector, label))
