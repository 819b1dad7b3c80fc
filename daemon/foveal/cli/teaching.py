"""Changing what is known: `learn`, `relabel` and `forget`."""

from typing import Any

import click

from foveal.cli.inputs import for_each_image, images_argument
from foveal.cli.options import SAMPLE_ID, Assignment, box_option, json_option, with_client
from foveal.cli.output import counted, print_json, print_table, say
from foveal_client import Client


@click.command()
@images_argument
@click.option("--label", metavar="L", help="What the images show.")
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
    as_json: bool,
    **how: Any,
) -> None:
    """Add images to the collection.

    An IMAGE is a file, a folder of files, or - for standard input.
    """
    outcomes = for_each_image(
        images, "Learning", lambda image: client.learn(image, label, values=dict(values), **how)
    )
    if as_json:
        outcomes.print_json(lambda id: {"id": id, "label": label})
    else:
        print_table(
            [">id", "label", "image"],
            [("(known)" if id is None else id, label, name) for name, id in outcomes.results],
        )
    outcomes.fail_if_refused()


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
@click.option("--label", metavar="L", help="Forget every sample of this label.")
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
        count = client.forget_label(label, timeout=client.timeout)
    if as_json:
        print_json({"forgotten": count})
    else:
        say(f"Forgot {counted(count, 'sample')}.")
