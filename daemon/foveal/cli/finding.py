"""Where does this pattern occur? `find`."""

from pathlib import Path
from typing import Any

import click

from foveal.cli.inputs import IMAGE, load
from foveal.cli.options import (
    COUNT,
    SAMPLE_ID,
    Numbers,
    box_option,
    json_option,
    label_option,
    sheet_option,
    with_patient_client,
)
from foveal.cli.output import decimals, print_json, print_table, remark
from foveal.cli.progress import wait_for
from foveal_client import Client
from foveal_client.results import Box, Cost, Hits


@click.command()
@click.argument("pattern", type=IMAGE, required=False)
@click.option("--sample", type=SAMPLE_ID, metavar="ID", help="Take the pattern from this sample.")
@box_option
@click.option("-k", type=COUNT, metavar="N", help="List N hits: 10, or all within --max-distance.")
@click.option(
    "--metric",
    type=click.Choice(["l2", "correlation"]),
    default="l2",
    help="Correlation ignores brightness and contrast.",
)
@click.option("--scales", type=Numbers("1,0.5", float), default="1", help="Resize the pattern.")
@click.option("--max-distance", type=float, metavar="D", help="Only hits this close.")
@click.option("--per-image", type=COUNT, default=1, metavar="N", help="Up to N hits in an image.")
@click.option("--stride", type=COUNT, default=1, metavar="N", help="Try every Nth offset.")
@label_option("Search only this label's samples.")
@click.option("--exclude-source", is_flag=True, help="Leave out the image of --sample.")
@click.option("--cost", is_flag=True, help="Report the work done at each level.")
@sheet_option
@json_option
@with_patient_client
def find(
    client: Client,
    pattern: str | None,
    sample: int | None,
    box: Box | None,
    k: int | None,
    sheet: Path | None,
    as_json: bool,
    **search: Any,
) -> None:
    """Find where a pattern occurs in the collection's images.

    The daemon must have been started with --patterns.
    """
    source = pattern if sample is None else sample
    if source is None or (pattern is not None and sample is not None):
        raise click.UsageError("Give either a PATTERN or --sample ID.")
    if search["exclude_source"] and sample is None:
        raise click.UsageError(
            "--exclude-source goes with --sample ID. Search without it first: "
            "the source is the first hit, and its id is listed."
        )
    if k is None and search["max_distance"] is None:
        k = 10
    wanted = load(source) if isinstance(source, str) else source
    hits = wait_for(
        client,
        "Searching",
        lambda: client.find(wanted, k, box=box, timeout=client.timeout, **search),
        backlog=True,
    )
    if as_json:
        print_json({"hits": hits, "cost": hits.cost} if hits.cost else hits)
    else:
        _print_hits(hits)
    if hits.truncated:
        remark("There are more hits than these; narrow the search to see them all.")
    if sheet:
        from foveal.cli.sheets import hits_sheet, save

        save(hits_sheet(client, source, box, hits), sheet)


def _print_hits(hits: Hits) -> None:
    if not hits:
        remark("No hits.")
    distances = decimals([hit.distance for hit in hits])
    print_table(
        [">distance", ">id", ">x", ">y", ">width", ">height", ">scale", "label", "path"],
        [
            (d, h.id, *h.box, f"{h.scale:g}", h.label, h.path)
            for d, h in zip(distances, hits, strict=True)
        ],
    )
    if hits.cost:
        _print_cost(hits.cost)


def _print_cost(cost: Cost) -> None:
    rows = [(f"{c.block} x {c.block}", c.windows, c.comparisons) for c in cost.levels]
    rows.append(("a plain scan", cost.windows, cost.comparisons))
    click.echo()
    print_table(
        ["blocks", ">windows", ">comparisons"],
        [(name, f"{windows:,}", f"{comparisons:,}") for name, windows, comparisons in rows],
    )
