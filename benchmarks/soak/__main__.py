"""python -m benchmarks.soak [TRIAL...] [--seed N]"""

import sys
import tempfile
from pathlib import Path

import click

from benchmarks.harness import print_table, timed
from benchmarks.soak import crowd, damage, full_disk, kills, malformed, outages

TRIALS = {
    "kills": kills.run,
    "full-disk": full_disk.run,
    "damage": damage.run,
    "crowd": crowd.run,
    "malformed": malformed.run,
    "outages": outages.run,
}


@click.command()
@click.argument("trials", nargs=-1, type=click.Choice(list(TRIALS)))
@click.option("--seed", default=0)
def main(trials, seed):
    """Run some of the trials, or all. Exits with 1 if any finds a fault."""
    rows = []
    for name in trials or TRIALS:
        with tempfile.TemporaryDirectory() as folder:
            seconds, tally = timed(TRIALS[name], Path(folder), seed)
        for fault in tally.faults[:50]:
            print(f"{name}: {fault}", file=sys.stderr)
        counts = "; ".join(f"{count:,} {what}" for what, count in tally.counts.items())
        rows.append([name, counts, f"{seconds / 60:.1f}", len(tally.faults)])
        print(f"{name}: {counts}; {len(tally.faults)} faults", file=sys.stderr)
    print_table(["Trial", "Counts", "Minutes", "Faults"], rows)
    sys.exit(any(row[-1] for row in rows))


if __name__ == "__main__":
    main()
