"""What the collection holds: `samples`, `image` and `tree`."""

import io
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import click

from foveal.cli.inputs import IMAGE, load
from foveal.cli.options import (
    COUNT,
    SAMPLE_ID,
    PictureFile,
    Whole,
    box_option,
    json_option,
    label_option,
    sheet_option,
    with_client,
)
from foveal.cli.output import counted, listed_values, print_json, print_table, remark, say
from foveal_client import Client
from foveal_client.results import Box, Node, Sample

PAGE = 10_000


@click.command()
@label_option("Only this label's samples.")
@click.option("--unlabelled", is_flag=True, help="Only samples without a label.")
@click.option("--after", type=SAMPLE_ID, default=0, metavar="ID", help="Start after this sample.")
@click.option("--limit", type=COUNT, metavar="N", help="List at most N.")
@sheet_option
@json_option
@with_client
def samples(
    client: Client,
    label: str | None,
    unlabelled: bool,
    after: int,
    limit: int | None,
    sheet: Path | None,
    as_json: bool,
) -> None:
    """List samples, oldest first."""
    if unlabelled and label is not None:
        raise click.UsageError("Give either --label or --unlabelled.")
    found = list(islice(_paged(client, label, unlabelled, after, min(limit or PAGE, PAGE)), limit))
    if as_json:
        print_json(found)
    elif found:
        print_table(
            [">id", "label", ">size", "values", "path"],
            [(s.id, s.label, _size(s), listed_values(s.values), s.path) for s in found],
        )
    else:
        remark("No samples.")
    if sheet:
        from foveal.cli.sheets import samples_sheet, save

        save(samples_sheet(client, found), sheet)


def _paged(
    client: Client, label: str | None, unlabelled: bool, after: int, size: int
) -> Iterator[Sample]:
    while True:
        page = client.samples(label, unlabelled=unlabelled, after=after, limit=size)
        yield from page.samples
        if page.next is None:
            return
        after = page.next


def _size(sample: Sample) -> str:
    return f"{sample.width}x{sample.height}" if sample.height else str(sample.width)


@click.command()
@click.argument("id", type=SAMPLE_ID)
@click.argument("out", metavar="OUT.png", type=PictureFile())
@box_option
@json_option
@with_client
def image(client: Client, id: int, out: Path, box: Box | None, as_json: bool) -> None:
    """Save a sample's picture."""
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # the daemon has its own limit
    png = client.image(id, box=box, timeout=client.timeout)
    picture = Image.open(io.BytesIO(png))
    if out.suffix.lower() == ".png":
        out.write_bytes(png)
    else:
        picture.save(out, quality=95)
    if as_json:
        print_json({"file": str(out), "width": picture.width, "height": picture.height})
    else:
        say(f"Wrote {out} ({picture.width}x{picture.height}).")


@click.command()
@click.option("--depth", type=Whole(0), default=1, metavar="N", help="Show N generations.")
@click.option("--trace", type=IMAGE, metavar="IMAGE", help="Show the path that this image takes.")
@json_option
@with_client
def tree(client: Client, depth: int, trace: str | None, as_json: bool) -> None:
    """Show the nodes of the recognition tree."""
    tree = client.tree()
    path = None if trace is None else client.trace(load(trace))
    if as_json:
        print_json(
            tree if path is None else {"scale": tree.scale, "nodes": tree.nodes, "path": path}
        )
        return
    children: dict[int | None, list[Node]] = defaultdict(list)
    for node in tree.nodes:
        children[node.parent].append(node)

    def walk(parent: int | None, generation: int) -> Iterator[tuple[object, ...]]:
        for node in children[parent]:
            if generation <= depth if path is None else node.id in path:
                yield (
                    f"{'  ' * generation}{node.id}",
                    node.level,
                    f"{node.radius:.4g}",
                    f"{node.size:,}",
                    len(children[node.id]),
                    "yes" if node.stale else None,
                )
                yield from walk(node.id, generation + 1)

    say(f"{counted(len(tree.nodes), 'node')}, scale {tree.scale:.4g}")
    print_table(["node", ">level", ">radius", ">samples", ">children", "stale"], walk(None, 0))
