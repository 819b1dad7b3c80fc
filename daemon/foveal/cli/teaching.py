"""Changing what is known: `learn`, `relabel` and `forget`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from foveal.cli.batches import in_batches
from foveal.cli.inputs import Input, expand, images_argument, load
from foveal.cli.options import (
    SAMPLE_ID,
    Assignment,
    box_option,
    json_option,
    label_option,
    with_client,
)
from foveal.cli.output import counted, print_json, print_table, say
from foveal.cli.progress import wait_for
from foveal_client import Client
from foveal_client.results import Box, Values


@click.command()
@images_argument
@label_option("What the images show.")
@click.option("--value", "values", type=Assignment(), multiple=True, help="A number to predict.")
@box_option
@click.option("--only-if-wrong", is_flag=True, help="Pass over images that are recognised already.")
@json_option
@with_client
def learn(
    client: Client,
    images: list[str],
    label: str | None,
    values: list[tuple[str, float]],
    box: Box | None,
    only_if_wrong: bool,
    as_json: bool,
) -> None:
    """Add images to the collection.

    An IMAGE is a file, a folder of files, or - for standard input. Without --label, a folder's
    files are labelled as in a watched folder: by their subfolders, or by its labels.csv.
    """
    inputs = expand(images)
    said = _said_by_folders(inputs)
    labels = {i: label if label is not None or i not in said else said[i][0] for i in inputs}
    numbers = {i: (said[i][1] if i in said else {}) | dict(values) for i in inputs}

    def teach(batch: Sequence[Input]) -> list[int | None]:
        loaded = [load(image.name) for image in batch]
        named, valued = [labels[image] for image in batch], [numbers[image] for image in batch]
        if box:
            how: dict[str, Any] = {"box": box, "only_if_wrong": only_if_wrong}
            return [client.learn(loaded[0], named[0], values=valued[0], **how)]
        return client.learn_many(loaded, named, values=valued, only_if_wrong=only_if_wrong)

    outcomes = in_batches(inputs, "Learning", teach, singly=bool(box))
    if as_json:
        outcomes.print_json(lambda image, id: {"id": id, "label": labels[image]})
    else:
        print_table(
            [">id", "label", "image"],
            [("(known)" if id is None else id, labels[i], i.name) for i, id in outcomes.results],
        )
    outcomes.fail_unless_complete()


def _said_by_folders(inputs: Sequence[Input]) -> dict[Input, tuple[str | None, Values]]:
    """The label and values of each image that was found in a folder."""
    folders = {image.folder for image in inputs if image.folder}
    if not folders:
        return {}
    from foveal.ingest.labels import Sheet

    sheets = {folder: Sheet.in_folder(Path(folder)) for folder in folders}
    return {image: sheets[image.folder].describe(image.path) for image in inputs if image.folder}


@click.command()
@click.argument("words", metavar="ID... LABEL", nargs=-1, required=True)
@click.option("--none", is_flag=True, help="Remove the label, in place of LABEL.")
@json_option
@with_client
def relabel(client: Client, words: list[str], none: bool, as_json: bool) -> None:
    """Give samples another label."""
    numbers, label = (words, None) if none else (words[:-1], words[-1])
    if not numbers:
        raise click.UsageError("Give at least one ID, and then a LABEL or --none.")
    ids = list(dict.fromkeys(map(SAMPLE_ID, numbers)))
    client.relabel(ids, label)
    if as_json:
        print_json({"relabelled": len(ids), "label": label})
    elif label is None:
        say(f"Removed the label of {counted(len(ids), 'sample')}.")
    else:
        say(f"Relabelled {counted(len(ids), 'sample')} as {label}.")


@click.command()
@click.argument("ids", metavar="[ID]...", type=SAMPLE_ID, nargs=-1)
@label_option("Forget every sample of this label.")
@json_option
@with_client
def forget(client: Client, ids: list[int], label: str | None, as_json: bool) -> None:
    """Remove samples from the collection.

    Files in a watched folder stay where they are.
    """
    if bool(ids) == (label is not None):
        raise click.UsageError("Give either IDs or --label L.")
    if label is None:
        client.forget(set(ids))
        count = len(set(ids))
    else:
        count = wait_for(
            client, "Forgetting", lambda: client.forget_label(label, timeout=client.timeout)
        )
    if as_json:
        print_json({"forgotten": count})
    else:
        say(f"Forgot {counted(count, 'sample')}.")
