"""What is this image? `recognize`, `verify` and `scan`."""

from collections.abc import Sequence
from pathlib import Path

import click

from foveal.cli.batches import in_batches
from foveal.cli.inputs import IMAGE, Input, expand, images_argument, load
from foveal.cli.options import (
    COUNT,
    Numbers,
    box_option,
    json_option,
    sheet_option,
    with_client,
    with_patient_client,
)
from foveal.cli.output import as_dict, decimals, listed_values, print_json, print_table, remark, say
from foveal.cli.progress import wait_for
from foveal_client import Client
from foveal_client.results import Answer, Box


@click.command()
@images_argument
@click.option("-k", type=COUNT, default=5, metavar="N", help="List N nearest samples.")
@box_option
@sheet_option
@json_option
@with_client
def recognize(
    client: Client, images: list[str], k: int, box: Box | None, sheet: Path | None, as_json: bool
) -> None:
    """Say what each image shows, or that it is unknown.

    An IMAGE is a file, a folder of files, or - for standard input.
    """

    def ask(batch: Sequence[Input]) -> list[Answer]:
        if box:
            return [client.recognize(load(image.name), k, box=box) for image in batch]
        return client.recognize_many([load(image.name) for image in batch], k)

    outcomes = in_batches(expand(images), "Recognising", ask, singly=bool(box))
    answers = [(image.name, answer) for image, answer in outcomes.results]
    if as_json:
        outcomes.print_json(lambda _, answer: as_dict(answer))
    elif len(answers) == len(outcomes.entries) == 1:
        _print_answer(*answers[0])
    else:
        _print_answers(answers)
    if sheet and answers:
        from foveal.cli.sheets import answers_sheet, save

        save(answers_sheet(client, answers, box), sheet)
    outcomes.fail_unless_complete()


def _print_answer(name: str, answer: Answer) -> None:
    say(f"{name}: {answer}", bold=True, fg="green" if answer.known else "yellow")
    if not answer.matches:
        remark("Nothing has been learned yet; add images with `foveal learn IMAGE --label L`.")
        return
    click.echo()
    distances = decimals([match.distance for match in answer.matches])
    print_table(
        [">distance", ">id", "label", "values", "path"],
        [
            (distance, m.id, m.label, listed_values(m.values), m.path)
            for distance, m in zip(distances, answer.matches, strict=True)
        ],
    )


def _print_answers(answers: list[tuple[str, Answer]]) -> None:
    print_table(
        ["image", "label", ">confidence", "most like", "values", "nearest"],
        [
            (
                name,
                answer.label or ("(known)" if answer.known else "(unknown)"),
                f"{answer.confidence:.2f}",
                None if answer.label else answer.best,
                listed_values(answer.values),
                next((m.path or f"sample {m.id}" for m in answer.matches), None),
            )
            for name, answer in answers
        ],
    )


@click.command()
@click.argument("image", type=IMAGE)
@click.argument("label")
@box_option
@json_option
@with_client
def verify(client: Client, image: str, label: str, box: Box | None, as_json: bool) -> None:
    """Check that an image shows a label.

    The exit code is 0 only if it does.
    """
    verdict = client.verify(load(image), label, box=box)
    if as_json:
        print_json(verdict)
    else:
        word, colour = ("accepted", "green") if verdict else ("rejected", "red")
        say(f"{image}: {word} as {label} (confidence {verdict.confidence:.2f})", fg=colour)
    if not verdict:
        raise click.exceptions.Exit(1)


@click.command()
@click.argument("scene", type=IMAGE)
@click.option(
    "--size",
    "sizes",
    type=Numbers("WxH", int, 2, "x"),
    multiple=True,
    required=True,
    help="The width and height to look for; repeat it for more sizes.",
)
@sheet_option
@json_option
@with_patient_client
def scan(
    client: Client, scene: str, sizes: list[tuple[int, int]], sheet: Path | None, as_json: bool
) -> None:
    """Look for known things in a larger picture."""
    image, shapes = load(scene), [(height, width) for width, height in sizes]
    found = wait_for(client, "Scanning", lambda: client.scan(image, shapes, timeout=client.timeout))
    if as_json:
        print_json(found)
    elif found:
        print_table(
            ["label", ">confidence", ">x", ">y", ">width", ">height"],
            [(d.label, f"{d.confidence:.2f}", d.x, d.y, d.width, d.height) for d in found],
        )
    else:
        remark("Nothing known was found; try another --size.")
    if sheet:
        from foveal.cli.sheets import save, scene_sheet

        save(scene_sheet(scene, found), sheet)
