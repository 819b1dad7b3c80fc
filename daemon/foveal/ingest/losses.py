"""Telling files that were deleted from files that are only out of reach."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol

from foveal.ingest.survey import Listing, is_within, shown
from foveal.store.records import FileRecord
from foveal_client.errors import DiskFull

MASS_LOSS = 100
"""Losing more files than this at once, if they are also over half of all, needs confirming."""

_FACT = "folder"
_CONFIRM = "if they are gone for good, run `foveal sync --confirm-removals`"


class Facts(Protocol):
    def fact(self, name: str) -> Any: ...
    def set_fact(self, name: str, value: Any) -> None: ...


class LossGuard:
    """Remembers, across restarts, where drives were mounted and whether a mass loss stands."""

    def __init__(self, root: bytes, facts: Facts) -> None:
        self._root, self._facts = root, facts
        self._saved = facts.fact(_FACT) or _dump(set(), False)
        remembered = json.loads(self._saved)
        self._mounts = {os.fsencode(mount) for mount in remembered["mounts"]}
        self._mass_loss: bool = remembered["mass_loss"]
        self._listing = Listing()
        self._population = 0
        self._held: str | None = None

    @property
    def offline(self) -> str | None:
        """Why the folder, or a part of it, is offline."""
        if not (unreadable := self._listing.unreadable):
            return self._held
        place = min(unreadable)
        others = f" and {len(unreadable) - 1:,} more" if len(unreadable) > 1 else ""
        return (
            f"cannot read {self._shown(place)}{others} ({unreadable[place]}); nothing learned "
            "from there is forgotten. Check the drive and the permissions"
        )

    def scanned(self, listing: Listing, missing: Mapping[bytes, FileRecord]) -> bool:
        """Take in a scan, and tell whether an earlier verdict may no longer hold."""
        before, bare = self._listing, listing.empty & {b"", *listing.mounts}
        self._listing = Listing({}, listing.unreadable, listing.mounts, bare)
        if not listing.unreadable:
            if not missing:
                self._mass_loss, self._held = False, None
            self._mounts = {mount for mount in self._mounts if _any_within(missing, mount)}
        self._mounts |= listing.mounts
        self._save()
        return self._listing != before

    def count(self, images: int, missing: Mapping[bytes, FileRecord]) -> None:
        """Note how many images there are, up to the moment that a loss begins."""
        if not missing or not self._population:
            self._population = images

    def deleted(self, missing: Mapping[bytes, FileRecord], confirmed: bool) -> set[bytes]:
        """Those of the missing files that can be given up, as of the last scan."""
        listing = self._listing
        images = {path for path, record in missing.items() if record.digest}
        unmounted = {m for m in self._mounts if m not in listing.mounts or m in listing.empty}
        stranded = {path for path in images if is_within(path, unmounted)}
        lost = len(images - stranded)
        self._mass_loss = lost > MASS_LOSS and (self._mass_loss or 2 * lost > self._population)

        held, cause = set(), ""
        if confirmed:
            self._mass_loss = False
        elif images and b"" in listing.empty:
            held, cause = images, f"{self._shown(b'')} is suddenly empty"
        elif self._mass_loss:
            held, cause = images, f"most of {self._shown(b'')} vanished at once"
        elif stranded:
            mount = min(mount for mount in unmounted if _any_within(stranded, mount))
            held, cause = stranded, f"the drive mounted at {self._shown(mount)} is gone or empty"
        self._held = (
            f"{cause}. Missing files: {len(held):,}, none of them forgotten; {_CONFIRM}"
            if held
            else None
        )
        self._save()
        if held:  # Their skipped neighbours will be back with them.
            return images - held
        self._population -= len(images)
        return set(missing)

    def _save(self) -> None:
        if (remembered := _dump(self._mounts, self._mass_loss)) != self._saved:
            with suppress(DiskFull):  # Every scan tries again.
                self._facts.set_fact(_FACT, remembered)
                self._saved = remembered

    def _shown(self, place: bytes) -> str:
        return shown(os.path.normpath(self._root + place))


def _dump(mounts: set[bytes], mass_loss: bool) -> str:
    return json.dumps({"mounts": sorted(map(os.fsdecode, mounts)), "mass_loss": mass_loss})


def _any_within(paths: Mapping[bytes, Any] | set[bytes], place: bytes) -> bool:
    return any(is_within(path, {place}) for path in paths)
