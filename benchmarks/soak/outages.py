"""The watched folder's troubles, for real: events that overflow, and a drive that is unmounted."""

import shutil
import signal
import subprocess

from PIL import Image

from benchmarks.harness import Daemon
from benchmarks.soak.full_disk import small_disk
from benchmarks.soak.tally import Tally
from benchmarks.soak.teacher import PATIENCE, picture

ON_THE_DRIVE = 20


def run(folder, seed, burst=50_000, unmounts=10):
    """Routine scans are a day apart, and `sync` is never called."""
    tally, root, config = Tally(), folder / "photos", folder / "foveal.toml"
    (root / "drive").mkdir(parents=True)
    config.write_text('[collections.default]\nfolder = "photos"\nrescan = 86400\n')
    with (
        small_disk(folder / "disk") as (enter, disk),
        Daemon("--config", config, prefix=enter) as daemon,
        daemon.client(timeout=PATIENCE) as client,
    ):

        def comes_to(count, fault):
            def has_count():
                status = client.status()
                return (status.samples, status.pending, status.offline) == (count, 0, None)

            tally.eventually(has_count, fault, PATIENCE)

        comes_to(0, "the first scan never ended")
        _fill(root / "burst", [seed])
        comes_to(1, "a file was missed")
        daemon.process.send_signal(signal.SIGSTOP)  # The kernel queues 16,384 events by default.
        _fill(root / "burst", range(seed + 1, seed + burst))
        daemon.process.send_signal(signal.SIGCONT)
        comes_to(burst, "files of the burst were missed")
        tally.count("files learned from a burst at a frozen daemon", client.status().samples)

        _fill(disk, range(ON_THE_DRIVE))
        mount = [*enter, "mount", "--bind", folder / "disk", root / "drive"]
        subprocess.run(mount, check=True)
        comes_to(burst + ON_THE_DRIVE, "a new drive was missed")
        before = client.samples("drive").samples
        for _ in range(unmounts):
            subprocess.run([*enter, "umount", "--lazy", root / "drive"], check=True)
            tally.eventually(lambda: client.status().offline, "an unmount went unnoticed")
            subprocess.run(mount, check=True)
            comes_to(burst + ON_THE_DRIVE, "the drive's return went unnoticed")
            tally.expect(client.samples("drive").samples == before, "samples were learned anew")
            tally.count("unmounts of a drive below the root")

        shutil.rmtree(root / "burst")
        tally.eventually(lambda: client.status().offline, "a mass loss went unnoticed")
        tally.expect(client.status().labels["burst"] == burst, "a mass loss was followed")
        client.sync(confirm_removals=True)
        comes_to(ON_THE_DRIVE, "a confirmed loss was not followed")
        tally.count("mass losses held until confirmed")
        tally.expect_clean_stop(daemon)
    return tally


def _fill(folder, numbers):
    folder.mkdir(exist_ok=True)
    for number in numbers:
        Image.fromarray(picture(number)).save(folder / f"{number}.pgm")
