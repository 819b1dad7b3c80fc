"""How the daemon is doing: `status`, `sync` and `skipped`."""

import time
from collections import Counter

import click

from foveal.cli.options import json_option, with_client, with_patient_client
from foveal.cli.output import counted, print_facts, print_json, print_table, remark, say
from foveal.cli.progress import wait_for
from foveal_client import Client
from foveal_client.results import Status

MOST_LABELS = 20


@click.command()
@click.option("--all-labels", is_flag=True, help=f"List more than the {MOST_LABELS} largest.")
@json_option
@with_client
def status(client: Client, all_labels: bool, as_json: bool) -> None:
    """Show what is learned, and what is waiting."""
    status = client.status()
    if as_json:
        print_json(status)
        return
    _print_summary(status)
    labels = Counter(dict(sorted(status.labels.items()))).most_common(
        None if all_labels else MOST_LABELS
    )
    if labels:
        click.echo()
        print_table([">samples", "label"], [(f"{count:,}", name) for name, count in labels])
    if hidden := len(status.labels) - len(labels):
        say(f"and {counted(hidden, 'more label')}; --all-labels lists them")
    if status.latency:
        click.echo()
        print_table(
            ["operation", ">calls", ">median ms", ">p95 ms", ">p99 ms"],
            [
                (name, f"{t.count:,}", *(f"{1000 * s:.2f}" for s in (t.p50, t.p95, t.p99)))
                for name, t in status.latency.items()
            ],
        )


def _print_summary(status: Status) -> None:
    from rich.filesize import decimal

    print_facts(
        {
            "collection": status.collection,
            "folder": status.folder,
            "offline": status.offline,
            "problem": status.problem,
            "samples": f"{status.samples:,} in {counted(len(status.labels), 'label')}",
            "pending": f"{status.pending:,}",
            "skipped": status.skipped and f"{status.skipped:,}; `foveal skipped` says why",
            "stale nodes": f"{status.stale:,}",
            "last scan": status.last_scan and f"{_span(time.time() - status.last_scan)} ago",
            "features": status.features,
            "patterns": "on" if status.patterns else "off",
            "on disk": decimal(status.disk_bytes),
            "daemon": f"{status.version}, up {_span(status.uptime)}",
        }
    )


def _span(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(0, seconds):.0f} s"


@click.command()
@click.option(
    "--confirm-removals", is_flag=True, help="Forget the files that vanished all at once."
)
@json_option
@with_patient_client
def sync(client: Client, confirm_removals: bool, as_json: bool) -> None:
    """Rescan the folder and wait until all of it is learned."""
    wait_for(
        client,
        "Catching up",
        lambda: client.sync(confirm_removals=confirm_removals, timeout=client.timeout),
        backlog=True,
    )
    status = client.status()
    if as_json:
        print_json(status)
        return
    # If `foveal serve NEW &` was refused, it is the earlier daemon that has answered.
    source = f" with {status.folder}" if status.folder else ""
    counts = f"{counted(status.samples, 'sample')}, {counted(len(status.labels), 'label')}"
    say(f"Up to date{source}: {counts}.")
    if status.skipped:
        remark(f"Skipped {counted(status.skipped, 'file')}; `foveal skipped` says why.")


@click.command()
@json_option
@with_client
def skipped(client: Client, as_json: bool) -> None:
    """List the files that could not be learned, and why."""
    files = client.skipped()
    if as_json:
        print_json(files)
    elif files:
        print_table(["path", "reason"], [(file.path, file.reason) for file in files])
    else:
        remark("No file was skipped.")
