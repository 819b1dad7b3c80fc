"""The log of a folder: a line for each file, or for every few seconds of a burst."""

import logging
import time
from collections import Counter

from foveal.ingest.survey import shown

log = logging.getLogger(__name__)

LINES_IN_FULL = 10
"""For each kind of change. Only a quiet period earns more."""
PERIOD_SECONDS = 5.0


class Journal:
    def __init__(self, name: str) -> None:
        self._name = name
        self._told: Counter[str] = Counter()
        self._untold: Counter[str] = Counter()
        self._period_start = time.monotonic()

    def note(
        self,
        verb: str,
        path: bytes,
        *,
        label: str | None = None,
        destination: bytes | None = None,
        reason: str | None = None,
    ) -> None:
        if self._told[verb] >= LINES_IN_FULL:
            self._untold[verb] += 1
            return
        self._told[verb] += 1
        line = f"{self._name}: {verb} {shown(path)}"
        if reason:
            log.warning("%s: %s", line, reason)
        elif destination:
            log.info("%s to %s", line, shown(destination))
        else:
            log.info("%s%s", line, f" as {label!r}" if label else "")

    def summarise(self, waiting: int, *, last: bool = False) -> None:
        """Call often. Counts what was not told in full, once a period and when the work ends."""
        now = time.monotonic()
        if now < self._period_start + PERIOD_SECONDS and not last:
            return
        if self._untold:
            counts = ", ".join(f"{verb} {count:,} more" for verb, count in self._untold.items())
            hint = " (see `foveal skipped`)" if "skipped" in self._untold else ""
            log.info("%s: %s%s; %s waiting", self._name, counts, hint, f"{waiting:,}")
        self._told = Counter(dict.fromkeys(self._untold, LINES_IN_FULL))
        self._untold.clear()
        self._period_start = now

    def strays(self, rows: list[str]) -> None:
        line = "%s: rows of labels.csv that name no file here so far: %s, such as %.200r"
        log.warning(line, self._name, f"{len(rows):,}", rows[0])

    def connection(self, offline: str | None) -> None:
        if offline:
            log.warning("%s: offline: %s", self._name, offline)
        else:
            log.info("%s: online again", self._name)
