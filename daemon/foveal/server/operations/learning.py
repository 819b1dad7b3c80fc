"""Adding, relabelling and removing samples."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from foveal.collection.collection import Lesson
from foveal.collection.originals import Original, measure, pack
from foveal.server.operations.arguments import Arguments, Id, Image, Values, finite, label_or_none
from foveal.server.operations.call import Call
from foveal.server.operations.registry import Lane, operation
from foveal.store.records import clean_label
from foveal_client.errors import TooLarge
from foveal_client.protocol import MAX_BATCH, MAX_REQUEST_BYTES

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
    taught = _lessons(call, args.samples)
    if args.only_if_wrong:
        return _learn_mistakes(call, taught)
    lessons = [lesson for _, lesson in taught]
    call.check_deadline()
    return call.collection.learn(lessons, call.token)


def _lessons(call: Call, samples: list[NewSample]) -> Iterator[tuple[Original, Lesson]]:
    pixels = packed_bytes = 0
    for sample, original in zip(samples, call.originals([s.image for s in samples]), strict=True):
        prepared = call.collection.prepare(original, for_search=pixels < PIXELS_HELD)
        packed = pack(original)
        width, height, _ = measure(original)
        pixels += width * height
        packed_bytes += len(packed)
        if packed_bytes > MAX_REQUEST_BYTES:
            raise TooLarge("these images decode to over a gigabyte; send fewer at once")
        yield original, Lesson(prepared, packed, sample.label, sample.values or {}, sample.key)


def _learn_mistakes(call: Call, taught: Iterator[tuple[Original, Lesson]]) -> list[int | None]:
    """Each image is judged knowing those before it, so each is a write of its own."""
    collection = call.collection
    index = collection.recognition(call.deadline)
    judged = [
        (index.features.describe(collection.working(original)), lesson)
        for original, lesson in taught
    ]
    ids: list[int | None] = []
    for place, (vector, lesson) in enumerate(judged):
        token = call.token and call.token + place.to_bytes(2)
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
