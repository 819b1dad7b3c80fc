"""Long questions for the recogniser: about a whole scene, and about the whole collection."""

import threading
import time
from typing import Annotated

import numpy as np
from msgspec import Meta

from foveal.recognition.advice import on_strangers
from foveal.recognition.evaluate import Survey
from foveal.recognition.scan import scan as scan_scene
from foveal.server.operations.arguments import Arguments, Extent, Image
from foveal.server.operations.call import Call
from foveal.server.operations.registry import Lane, operation
from foveal_client import results

MOST_SIZES = 32
MOST_LISTED = 10_000
"""Of suspects, and of duplicates."""

_evaluating = threading.Lock()
"""An evaluation holds a second tree, so they take turns."""


class Scan(Arguments):
    image: Image
    sizes: Annotated[list[tuple[Extent, Extent]], Meta(min_length=1, max_length=MOST_SIZES)]


@operation(Lane.SEARCH)
def scan(call: Call, args: Scan) -> list[results.Detection]:
    collection = call.collection
    recogniser = collection.recognition(call.deadline).recogniser
    scene = call.picture(args.image).pixels(collection.indexes.depth)
    found = scan_scene(recogniser, scene, args.sizes, call.check_deadline)
    left, top = args.image.box[:2] if args.image.box else (0, 0)
    for detection in found:
        detection.x += left
        detection.y += top
    return found


@operation(Lane.WAIT)
def evaluate(call: Call, args: Arguments) -> results.Evaluation:
    while not _evaluating.acquire(timeout=0.1):
        call.check_deadline()
    try:
        report = _cross_validate(call)
    finally:
        _evaluating.release()
    index = call.collection.recognition(call.deadline)
    report.advice[:0] = on_strangers(index.recogniser.strangers_named, index.features)
    for name, listed in (("suspects", report.suspects), ("duplicates", report.duplicates)):
        if len(listed) > MOST_LISTED:
            report.advice.append(
                f"Of {len(listed):,} {name}, the first {MOST_LISTED:,} are listed."
            )
        samples = call.collection.catalogue.samples([item.id for item in listed[:MOST_LISTED]])
        for item in listed:
            item.path = samples[item.id].file_name if item.id in samples else None
        del listed[MOST_LISTED:]
    return report


def _cross_validate(call: Call) -> results.Evaluation:
    """Takes as many steps as the deadline allows."""
    catalogue, index = call.collection.catalogue, call.collection.recognition(call.deadline)

    def fetch(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        call.check_deadline()
        return index.fetch(ids)

    survey = Survey(index.features, index.settings, fetch, catalogue.ids(), catalogue.labels())
    longest = 0.0
    for done, step in enumerate(survey.steps):
        start = time.monotonic()
        if done and start + 2 * longest > call.deadline:
            report = survey.report()
            report.advice.append(
                f"There was time for {done} of {len(survey.steps)} steps. "
                "Allow more to test every sample and to confirm the suspects."
            )
            return report
        step()
        longest = max(longest, time.monotonic() - start)
    return survey.report()
