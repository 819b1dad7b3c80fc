"""One call for many images, of which some may be refused."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import click

from foveal.cli.inputs import Input
from foveal.cli.output import print_json, remark
from foveal.cli.progress import progress
from foveal_client import BadRequest, FovealError

# Enough to spread the cost of a commit, and little enough for the bar to move.
MOST_IMAGES = 1024
MOST_BYTES = 8 << 20

Result = TypeVar("Result")
Call = Callable[[Sequence[Input]], Sequence[Result]]


@dataclass
class Outcomes(Generic[Result]):
    """What became of each image, in order: its result, or why it was refused."""

    entries: list[tuple[Input, Result | BadRequest]] = field(default_factory=list)
    stopped: str | None = None
    """Why the rest were not done."""

    @property
    def results(self) -> list[tuple[Input, Result]]:
        return [(image, r) for image, r in self.entries if not isinstance(r, BadRequest)]

    def print_json(self, fields: Callable[[Input, Result], dict[str, Any]]) -> None:
        print_json(
            [
                {"image": image.name}
                | ({"error": str(r)} if isinstance(r, BadRequest) else fields(image, r))
                for image, r in self.entries
            ]
        )

    def fail_unless_complete(self) -> None:
        errors = [
            str(error) if f" {image.name}" in str(error) else f"{image.name}: {error}"
            for image, error in self.entries
            if isinstance(error, BadRequest)
        ]
        errors += [self.stopped] if self.stopped else []
        for error in errors:
            remark(f"Error: {error}")
        if errors:
            raise click.exceptions.Exit(1)


def in_batches(
    images: Sequence[Input], description: str, call: Call[Result], *, singly: bool = False
) -> Outcomes[Result]:
    """A refused image does not stop the others. What was done before a failure is still told."""
    outcomes: Outcomes[Result] = Outcomes()
    done = outcomes.entries

    def attempt(batch: Sequence[Input]) -> None:
        try:
            done.extend(zip(batch, call(batch), strict=True))
        except FovealError as error:
            done.extend(zip(batch, error.done, strict=False))
            rest = batch[len(error.done) :]
            if not isinstance(error, BadRequest):
                raise
            if len(batch) == 1:
                return done.append((batch[0], error))
            for half in filter(None, (rest[: len(rest) // 2], rest[len(rest) // 2 :])):
                attempt(half)

    try:
        with progress(description) as report:
            for batch in _batches(images, 1 if singly else MOST_IMAGES):
                report(len(done), len(images))
                attempt(batch)
    except (FovealError, KeyboardInterrupt) as error:
        if not done:
            raise
        outcomes.stopped = (
            f"{str(error) or 'interrupted'}. {len(done):,} of {len(images):,} images were done, "
            f"up to {done[-1][0].name}, and perhaps some after it"
        )
    return outcomes


def _batches(images: Sequence[Input], most: int) -> Iterator[list[Input]]:
    batch: list[Input] = []
    size = 0
    for image in images:
        # A pipe gives its bytes only once, so it is not among images that may be sent again.
        if batch and not (os.path.isfile(image.name) and len(batch) < most and size < MOST_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(image)
        size += _size(image.name)
    yield batch


def _size(name: str) -> int:
    with suppress(OSError):
        return os.path.getsize(name) or MOST_BYTES
    return MOST_BYTES
