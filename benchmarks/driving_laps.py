"""CarRacing on unseen tracks, through a real daemon: python -m benchmarks.driving_laps"""

import numpy as np

from benchmarks.harness import print_table
from examples.car_racing import TAUGHT_TRACKS, Race, demonstration, new_daemon, pilot_of, teach

TRACKS = range(1000, 1010)
"""The teacher was tuned on tracks below 100."""


def main():
    rows = []
    with new_daemon() as client:
        teach(client, [pair for track in TAUGHT_TRACKS for pair in demonstration(track)])
        for track in TRACKS:
            race = Race(track).run(pilot_of(client))
            tiles = f"{race.world.tile_visited_count} of {len(race.middle)}"
            rows.append(
                [track, "yes" if race.finished else "no", tiles, f"{np.mean(race.speeds):.1f}"]
            )
    print_table(["Track", "Finished", "Tiles touched", "Mean speed"], rows)


if __name__ == "__main__":
    main()
