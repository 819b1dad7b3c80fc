"""How the folder differs from the collection, and the changes that close the gap.

A path is an *arrival* while its stamp is not the recorded one, and *missing* while it has a
record but no file. This module only ever hands a missing file's sample to the file's new path:
whether to forget it is for `losses` to say. One thread calls everything but `has_lost`.
"""

import itertools
import os
import time
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import Any, Protocol

from foveal.images import Picture
from foveal.ingest import stamps
from foveal.ingest.arrivals import Arrival, Arrivals
from foveal.ingest.journal import Journal
from foveal.ingest.labels import Labeller, folder_label
from foveal.ingest.losses import Facts
from foveal.ingest.reading import Reading
from foveal.ingest.renames import Renames
from foveal.ingest.survey import SHEET, Listing, Survey, is_within
from foveal.ingest.watching import Hint
from foveal.store.records import FileRecord

PATIENCE_SECONDS = 1.0
"""A file that fails when this fresh may be a copy that has paused, and gets a second try."""

Put = tuple[FileRecord, Any]


class Mirrored(Protocol):
    """What a mirror needs of its collection."""

    @property
    def catalogue(self) -> Facts: ...
    def files(self) -> dict[bytes, FileRecord]: ...
    def file(self, path: bytes) -> FileRecord | None: ...
    def prepare(self, picture: Picture, /) -> Any: ...
    def mirror(self, put: Sequence[Put], gone: Sequence[bytes]) -> None: ...


class Ledger:
    def __init__(
        self, collection: Mirrored, survey: Survey, labeller: Labeller, journal: Journal
    ) -> None:
        self._collection, self._survey = collection, survey
        self._labeller, self._journal = labeller, journal
        self.arrivals = Arrivals()
        self.missing: dict[bytes, FileRecord] = {}
        self.missing_version = 0
        """Rises whenever a file goes missing, is displaced or turns up."""
        self._missing_by_digest: dict[bytes, dict[bytes, None]] = {}

        records = collection.files()
        self._sheet = records.pop(SHEET, None)
        self._sheet_was_read = False
        self._stamps = {path: record.stamp for path, record in records.items()}
        # A record has a digest exactly if it stands for an image, learned or forgotten.
        self._images = {path for path, record in records.items() if record.digest}
        self._renames = Renames(self.arrivals, self._images, self._has_left)
        for path in self._images:
            self._renames.recorded(path, self._stamps[path])

    @property
    def image_count(self) -> int:
        return len(self._images)

    def has_lost(self, digest: bytes) -> bool:
        return digest in self._missing_by_digest

    def compare(self, listing: Listing) -> None:
        """Take in a scan of the whole folder."""
        files, recorded = listing.files, self._stamps
        differing = {path for path, stamp in files.items() if recorded.get(path) != stamp}
        differing.update(recorded.keys() - files.keys(), self.arrivals, self.missing)
        for path in sorted(differing):
            if path in files or not is_within(path, listing.unreadable):
                self._observe(path, files.get(path))
            else:
                self.arrivals.pop(path, None)
                self._no_longer_missing(path)

    def look(self, path: bytes, hint: Hint = Hint.AMONG_MANY) -> None:
        """Take in the present state of one path."""
        try:
            self._observe(path, self._survey.stamp(path), hint)
        except OSError:
            self.arrivals.pop(path, None)  # The next scan reports it.

    def _observe(self, path: bytes, stamp: bytes | None, hint: Hint = Hint.AMONG_MANY) -> None:
        # A broken link may point into a missing drive, so its image counts as a loss.
        if stamp is None or (
            stamps.kind(stamp) == stamps.Kind.BROKEN_LINK and path in self._images
        ):
            self.arrivals.pop(path, None)
            if path not in self.missing and (record := self._record(path)):
                self.missing[path] = record
                self.missing_version += 1
                if record.digest:
                    self._missing_by_digest.setdefault(record.digest, {})[path] = None
            return
        self._no_longer_missing(path)
        if (waiting := self.arrivals.get(path)) and waiting.stamp == stamp:
            return
        if stamp == self._stamps.get(path) and hint != Hint.WRITTEN:
            self.arrivals.pop(path, None)
            return
        arrival = Arrival(path, stamp, urgent=hint != Hint.AMONG_MANY)
        known = self._stamps[path] if path in self._images else stamps.UNKNOWN
        if known and stamps.inode(known) != stamps.inode(stamp) and not arrival.urgent:
            # Only another scan can tell whether the image that was here is gone, or on its way.
            self.arrivals.hold(arrival)
            self.missing_version += 1
        else:
            self.arrivals.add(arrival, stamps.time_to_settle(stamp))
        self._renames.arrived(arrival)

    def take_settled(self, most_files: int, most_bytes: int) -> list[Arrival]:
        """The next arrivals to read. Each must come back through `record`."""
        taken: list[Arrival] = []
        now = time.monotonic()  # Before the renames, so that nothing settles unseen by them.
        if self.arrivals.next_due() <= now:
            self.follow_renames()
        while (
            len(taken) < most_files
            and most_bytes > 0
            and (arrival := self.arrivals.take_settled(now))
        ):
            record = self._record(arrival.path)
            arrival.known_digest = record.digest if record else b""
            most_bytes -= stamps.size(arrival.stamp)
            taken.append(arrival)
        return taken

    def follow_sheet(self, folder_is_whole: bool) -> None:
        """Apply any change to labels.csv."""
        self._sheet_was_read |= self._labeller.refresh(folder_is_whole)
        sheet = self._labeller.record
        if not self._sheet_was_read or sheet == self._sheet:
            return
        changed = list(self._labeller.outdated(self._collection.files()))
        put = [(record, None) for record in [*changed, sheet] if record]
        self._collection.mirror(put, [] if sheet else [SHEET])
        self._sheet = sheet
        if sheet and sheet.problem:
            self._journal.note("skipped", SHEET, reason=sheet.problem)
        for record in changed:
            self._journal.note("updated", record.path, label=record.label)

    def report_stray_rows(self) -> None:
        if strays := self._labeller.new_strays(self._stamps):
            self._journal.strays(strays)

    def follow_renames(self, expiring: Container[bytes] = ()) -> None:
        """Move records to where their inodes now are, all at once so that files can swap names.

        Each keeps its old stamp, so a file that has also changed is still read afterwards.
        `expiring` are the missing files that are about to be forgotten.
        """
        with self._renames.found(self._stamps, expiring) as moves:
            moved = (self._moved(self._record(source), path) for source, path in moves.items())
            self._commit([(record, None) for record in moved if record], list(moves))
        for source, path in moves.items():
            self._journal.note("moved", source, destination=path)
        for path in itertools.chain(moves, moves.values()):
            self.arrivals.pop(path, None)
            self.look(path)

    def _has_left(self, path: bytes) -> bool:
        """Whether the file that was recorded at this path is no longer there."""
        if path not in self.missing:
            self.look(path)  # Its event may be yet to come.
        if successor := self.arrivals.get(path):
            return stamps.identity(successor.stamp) != stamps.identity(self._stamps[path])
        return path in self.missing

    def _moved(self, record: FileRecord | None, path: bytes) -> FileRecord | None:
        """The record under a new path; None if it was forgotten and is now to be learned anew."""
        if record is None:
            return None
        if record.sample is None and folder_label(path) != folder_label(record.path):
            return None
        label, values = self._labeller.describe(path, record)
        return replace(record, path=path, label=label, values=values)

    def record(self, readings: Sequence[Reading]) -> None:
        """Write what was read to the collection, in one transaction."""
        if readings:
            self.follow_renames()  # An image about to be replaced may have turned up elsewhere.
        put: list[Put] = []
        sources: dict[bytes, bytes] = {}
        done: list[Reading] = []
        again: list[Arrival] = []
        for reading in readings:
            arrival = reading.arrival
            if not self.arrivals.is_waiting(arrival):
                continue
            if reading.problem and not arrival.failed_before and (wait := _patience(arrival)):
                arrival.failed_before = True
                self.arrivals.add(arrival, wait)
            elif change := self._change_for(reading, sources):
                put.append(change)
                done.append(reading)
            else:
                again.append(arrival)
        news = [(record, new) for record, new in put if new or record != self._record(record.path)]
        self._commit(news, list(sources))

        for source, path in sources.items():
            self._journal.note("moved", source, destination=path)
        for record, prepared in news:
            if prepared or record.problem:
                verb = "learned" if prepared else "skipped"
                self._journal.note(verb, record.path, label=record.label, reason=record.problem)
        for reading in done:
            path, stamp = reading.arrival.path, reading.arrival.stamp
            del self.arrivals[path]
            if reading.problem and not reading.unreadable:
                self._stamps[path] = stamp  # If not stored as well, it holds until a restart.
        for arrival in again:
            self.look(arrival.path, Hint.CHANGED if arrival.urgent else Hint.AMONG_MANY)
            if self.arrivals.is_waiting(arrival):
                self.arrivals.add(arrival, 0)

    def _change_for(self, reading: Reading, sources: dict[bytes, bytes]) -> Put | None:
        """None if the file must be looked at again. Notes in `sources` where it came from."""
        path, stamp = reading.arrival.path, reading.arrival.stamp
        old = self._record(path)
        if reading.problem:
            if old and reading.unreadable:
                return replace(old, stamp=stamps.UNKNOWN, problem=reading.problem), None
            lasting = stamp if reading.content_at_fault else stamps.UNKNOWN
            return FileRecord(path, lasting, b"", problem=reading.problem), None
        if not reading.digest:
            return None
        if old and old.digest == reading.digest:
            return replace(old, stamp=stamp, problem=None), None
        # A move between drives, or a restored backup, keeps the content but not the inode.
        if source := self._lost_twin(reading.digest, path, taken=sources.__contains__):
            sources[source] = path
            if moved := self._moved(self._record(source), path):
                return replace(moved, stamp=stamp, problem=None), None
        if reading.prepared is None:
            return None
        label, values = self._labeller.describe(path, old)
        return FileRecord(path, stamp, reading.digest, label, values), reading.prepared

    def _lost_twin(
        self, digest: bytes, path: bytes, taken: Callable[[bytes], bool]
    ) -> bytes | None:
        """A missing file with this content, for preference one with the same name."""
        twins = itertools.filterfalse(taken, self._missing_by_digest.get(digest, ()))
        name = os.path.basename(path)
        few = itertools.islice(twins, 100)
        return max(few, key=lambda twin: os.path.basename(twin) == name, default=None)

    def forget(self, paths: Sequence[bytes]) -> None:
        """Give missing files up for lost."""
        learned = [path for path in paths if self.missing[path].sample is not None]
        self._commit([], paths)
        for path in learned:
            self._journal.note("forgot", path)
        for path in paths:
            if not self._survey.ignores(path):
                self.look(path)  # A broken link is still there, to be listed as skipped.

    def _record(self, path: bytes) -> FileRecord | None:
        """Asked for afresh each time, since a user may have forgotten its sample."""
        return self._collection.file(path) if path in self._stamps else None

    def _commit(self, put: Sequence[Put], gone: Sequence[bytes]) -> None:
        if not put and not gone:
            return
        self._collection.mirror(put, gone)
        for path in itertools.chain(gone, (record.path for record, _ in put)):
            self._no_longer_missing(path)
            self._images.discard(path)
            self._renames.dropped(path, self._stamps.pop(path, b""))
        for record, _ in put:
            self._stamps[record.path] = record.stamp
            if record.digest:
                self._images.add(record.path)
                self._renames.recorded(record.path, record.stamp)

    def _no_longer_missing(self, path: bytes) -> None:
        if not (record := self.missing.pop(path, None)):
            return
        self.missing_version += 1
        if record.digest:
            twins = self._missing_by_digest[record.digest]
            del twins[path]
            if not twins:
                del self._missing_by_digest[record.digest]


def _patience(arrival: Arrival) -> float:
    if stamps.kind(arrival.stamp) != stamps.Kind.FILE:
        return 0
    return min(PATIENCE_SECONDS, max(0, PATIENCE_SECONDS - stamps.age(arrival.stamp)))
