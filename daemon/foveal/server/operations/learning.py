"""Adding, relabelling and removing samples."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from foveal.collection.collection import Lesson
from foveal.collection.indexes import Prepared
from foveal.collection.originals import Original
from foveal.server.operations.arguments import Arguments, Id, Image, Values, finite, label_or_none
from foveal.server.operations.call import Call
from foveal.server.operations.registry import Lane, operation
from foveal.store.records import clean_label
from foveal_client.protocol import MAX_BATCH

PIXELS_HELD = 256 << 20
"""Past this many in one batch, the pattern index reads the rest back from the store."""


class NewSample(Arguments):
    image: Image
    label: str | None = None
    values: Values | None = None
    key: Annotated[str, Meta(min_length=1, max_length=4096)] | None = None


class Learn(Arguments):
    samples: Annotated[list[NewSample], Meta(max_length=MAX_BATCH)]
    only_if_wrong: bool = False


@operation(Lane.WRITE)
def learn(call: Call, args: Learn) -> list[int] | list[int | None]:
    for sample in args.samples:
        sample.label, sample.values = label_or_none(sample.label), finite(sample.values)
    lessons = _lessons(call, args.samples)
    call.check_deadline()
    if args.only_if_wrong:
        return _learn_mistakes(call, lessons)
    return call.collection.learn(lessons, call.token)


def _lessons(call: Call, samples: list[NewSample]) -> list[Lesson]:
    pixels = 0

    def prepare(original: Original) -> Prepared:
        nonlocal pixels
        prepared = call.collection.prepare(original, for_search=pixels < PIXELS_HELD)
        pixels += prepared.size[0] * prepared.size[1]
        return prepared

    ready = call.each_packed([sample.image for sample in samples], prepare)
    return [Lesson(*r, s.label, s.values or {}, s.key) for r, s in zip(ready, samples, strict=True)]


def _learn_mistakes(call: Call, lessons: list[Lesson]) -> list[int | None]:
    """Each image is judged knowing those before it, so each is a write of its own."""
    collection = call.collection
    index = collection.recognition(call.deadline)
    ids: list[int | None] = []
    for place, lesson in enumerate(lessons):
        token = call.token and call.token + place.to_bytes(2)
        vector = lesson.prepared.derived[index][0].astype(np.float32)
        wrong = index.recogniser.is_wrong(vector, lesson.label, lesson.values)
        # A retry is no longer wrong, but is owed the id that its first attempt was given.
        learned = (
            collection.learn([lesson], token) if wrong else collection.catalogue.receipt(token)
        )
        ids.append(learned[0] if learned else None)
    return ids


class Forget(Arguments):
    ids: list[Id]


@operation(Lane.WRITE)
def forget(call: Call, args: Forget) -> None:
    call.collection.forget(args.ids, call.token)


class Relabel(Forget):
    label: str | None


@operation(Lane.WRITE)
def relabel(call: Call, args: Relabel) -> None:
    call.collection.relabel(args.ids, label_or_none(args.label), call.token)


class ForgetLabel(Arguments):
    label: str


@operation(Lane.WRITE)
def forget_label(call: Call, args: ForgetLabel) -> int:
    return call.collection.forget_label(clean_label(args.label), call.token)
