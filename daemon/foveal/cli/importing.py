"""Learning a robot's recordings: `import`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from foveal.cli.options import box_option, json_option, with_client
from foveal.cli.output import counted, print_json, print_table, remark, say
from foveal.cli.progress import progress
from foveal_client import BadRequest, Client
from foveal_client.results import Box, Skipped

NAMES_SHOWN = 5


@click.command("import")
@click.argument(
    "paths",
    metavar="RECORDING...",
    type=click.Path(exists=True, path_type=Path),
    nargs=-1,
    required=True,
)
@click.option("--route", metavar="NAME", help="Teach a route, instead of adding samples.")
@click.option("--replace", is_flag=True, help="Replace the route, or values imported before.")
@click.option("--append", is_flag=True, help="Add to a route of that name.")
@click.option("--label", metavar="L", help="A label for all the samples.")
@click.option("--camera", metavar="NAME", help="The field, column or topic of the images.")
@click.option("--values", metavar="NAME", multiple=True, help="A field, column or topic of values.")
@click.option("--moving", is_flag=True, help="Leave out the frames in which the robot stood still.")
@box_option
@json_option
@with_client
def import_recordings(
    client: Client,
    paths: list[Path],
    route: str | None,
    replace: bool,
    append: bool,
    label: str | None,
    camera: str | None,
    values: list[str],
    moving: bool,
    box: Box | None,
    as_json: bool,
) -> None:
    """Learn a recorded drive, as samples or as a route.

    A RECORDING is a Donkeycar tub, a Udacity log, a ROS 1 or ROS 2 bag, or a folder of frames.
    Importing it again adds only what is new.
    """
    from foveal.ingest.recordings import Choices, Frame, Skip, open_recording, sending

    if append and (replace or route is None):
        raise click.UsageError("--append goes with --route NAME, and without --replace.")
    if label is not None and route is not None:
        raise click.UsageError("A route's frames have no --label.")
    chosen = Choices(camera, values, box)
    recordings = {path: open_recording(path, chosen) for path in paths}
    total = sum(recording.length for recording in recordings.values())
    skipped: list[Skipped] = []
    usable = bare = 0

    def frames() -> Iterator[Frame]:
        nonlocal usable, bare
        for path, recording in recordings.items():
            for entry in recording.entries:
                if moving and isinstance(entry, Frame) and sending.is_standing(entry):
                    entry = Skip(entry.name, "the robot stood still")
                if isinstance(entry, Frame):
                    usable += 1
                    bare += not (entry.values or entry.label or label)
                    yield entry
                else:
                    name = f"{path}: {entry.name}" if len(recordings) > 1 else entry.name
                    skipped.append(Skipped(name, entry.reason))
                report(usable + len(skipped), total)

    with progress("Importing") as report:
        if route is None:
            added = sending.send_samples(client, frames(), label, replace=replace)
        else:
            added = sending.send_route(client, frames(), route, replace=replace, append=append)

    if as_json:
        print_json({"added": added, "present": usable - added, "route": route, "skipped": skipped})
    else:
        kinds = " and ".join(dict.fromkeys(f"a {r.kind}" for r in recordings.values()))
        noun, place = ("sample", "") if route is None else ("frame", f" to the route {route}")
        present = f"; {usable - added:,} were there already" if usable > added else ""
        say(f"Added {counted(added, noun)}{place} from {kinds}{present}.")
        _print_skipped(skipped)
    if not usable:
        raise BadRequest("the recording has no usable frames")
    if bare == usable:
        remark(
            "The frames have no values to drive by; a folder's go in its labels.csv. "
            "For photographs in labelled folders, use `foveal learn`."
        )


def _print_skipped(skipped: list[Skipped]) -> None:
    names = defaultdict(list)
    for skip in skipped:
        names[skip.reason].append(skip.path)
    rows = []
    for reason, all_of in names.items():
        more = f" and {len(all_of) - NAMES_SHOWN:,} more" * (len(all_of) > NAMES_SHOWN)
        rows.append((f"{len(all_of):,}", reason, ", ".join(all_of[:NAMES_SHOWN]) + more))
    print_table([">skipped", "because", "which (--json lists all)"], rows)
