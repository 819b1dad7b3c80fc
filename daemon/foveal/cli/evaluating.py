"""How good are the labels? `evaluate`."""

from collections.abc import Sequence
from pathlib import Path

import click

from foveal.cli.options import json_option, sheet_option, with_patient_client
from foveal.cli.output import counted, print_json, print_table, say
from foveal.cli.progress import wait_for
from foveal_client import Client

MOST_ROWS = 15


@click.command()
@sheet_option
@json_option
@with_patient_client
def evaluate(client: Client, sheet: Path | None, as_json: bool) -> None:
    """Measure accuracy, and list likely mistakes in the labels.

    The sheet is the confusion matrix.
    """
    report = wait_for(client, "Cross-validating", lambda: client.evaluate(timeout=client.timeout))
    if as_json:
        print_json(report)
    else:
        if report.samples:
            tested = counted(report.samples, "held-out sample")
            say(f"Accuracy {report.accuracy:.1%} on {tested}", bold=True)
        _print_part(
            "Confusions",
            [">count", "label", "taken for"],
            [(c.count, c.label, c.predicted) for c in report.confusions],
        )
        _print_part(
            "Possibly mislabelled (correct one with `foveal relabel ID LABEL`)",
            [">id", "label", "looks like", ">confidence", "path"],
            [(s.id, s.label, s.predicted, f"{s.confidence:.2f}", s.path) for s in report.suspects],
        )
        _print_part(
            "Duplicates (remove one with `foveal forget ID`)",
            [">id", ">same as", "path"],
            [(d.id, d.original, d.path) for d in report.duplicates],
        )
        for advice in report.advice:
            click.echo()
            say(advice)
    if sheet:
        from foveal.cli.matrix import confusion_matrix
        from foveal.cli.sheets import save

        save(confusion_matrix(report), sheet)


def _print_part(title: str, headings: list[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        click.echo(f"\n{title}")
        print_table(headings, rows[:MOST_ROWS])
    if len(rows) > MOST_ROWS:
        say(f"and {len(rows) - MOST_ROWS:,} more; --json lists them")
