"""Whatever is done to a folder, once things settle the collection equals it."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from support.folders import Mirrored, eventually, picture

TOPS = ["cat", "dog", os.fsdecode(b"b\xe4r")]
PATHS = [f"{top}{name}" for top in TOPS for name in ("/a.png", "/b", "/in/a.png")] + ["a.png"]
paths = st.sampled_from(PATHS)
picks = st.integers(0, 99)


@dataclass
class File:
    number: int | None
    """None for junk."""
    id: int | None = None
    """Set while the sample is bound to keep it."""


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.base = Path(tempfile.mkdtemp())
        self.folder = Mirrored(self.base)
        self.folder.write("anchor.png", 0)  # An empty root would be offline.
        self.files = {"anchor.png": File(0)}
        self.made, self.watching = 0, True
        self.folder.start()

    def teardown(self):
        try:
            self.settle(by_events=False)
        finally:
            self.folder.close()
            shutil.rmtree(self.base)

    def has_files(self):
        return len(self.files) > 1

    def pick(self, index):
        names = sorted(self.files.keys() - {"anchor.png"})
        return names[index % len(names)]

    @rule(path=paths, how=st.sampled_from(["at once", "in parts", "preallocated", "by rename"]))
    def write(self, path, how):
        self.made += 1
        data = picture(self.made, "BMP" if self.made % 2 else "PNG")
        if how == "by rename":
            self.folder.write(path + ".part", data)
            self.folder.move(path + ".part", path)
        else:
            first = {"at once": b"", "in parts": data[:40], "preallocated": bytes(len(data))}[how]
            self.folder.write(path, first)
            with open(self.folder.root / path, "r+b") as file:
                file.write(data)
        self.files[path] = File(self.made)

    @rule(path=paths)
    def write_junk(self, path):
        self.folder.write(path, b"junk")
        self.files[path] = File(None)

    @precondition(has_files)
    @rule(index=picks, path=paths)
    def move(self, index, path):
        self.folder.move(self.pick(index), path)
        self.files[path] = self.files.pop(self.pick(index))

    @precondition(has_files)
    @rule(index=picks, path=paths)
    def copy(self, index, path):
        source = self.pick(index)
        self.folder.write(path, (self.folder.root / source).read_bytes())
        number = self.files[source].number
        self.files[path] = File(number)
        for twin in self.files.values():  # Among identical files, ids may change hands.
            twin.id = None if twin.number == number else twin.id

    @precondition(has_files)
    @rule(index=picks)
    def delete(self, index):
        os.unlink(self.folder.root / self.pick(index))
        del self.files[self.pick(index)]

    @precondition(has_files)
    @rule(index=picks)
    def touch(self, index):
        os.utime(self.folder.root / self.pick(index), (index, index))
        self.files[self.pick(index)].id = None  # Moved and touched, it may be read too late.

    @rule(old=st.sampled_from(TOPS), new=st.sampled_from(TOPS))
    def rename_folder(self, old, new):
        if old == new or not (self.folder.root / old).exists():
            return
        self.remove_folder(new, at_once=False)
        self.folder.move(old, new)
        for path in [path for path in self.files if path.startswith(old + "/")]:
            self.files[new + path.removeprefix(old)] = self.files.pop(path)

    @precondition(has_files)
    @rule(first=picks, second=picks)
    def swap_files(self, first, second):
        one, other = self.pick(first), self.pick(second)
        if one != other:
            for move in [(one, "aside"), (other, one), ("aside", other)]:
                self.folder.move(*move)
            self.files[one], self.files[other] = self.files[other], self.files[one]

    @rule(top=st.sampled_from(TOPS), at_once=st.booleans())
    def remove_folder(self, top, at_once):
        if at_once and (self.folder.root / top).exists():
            os.rename(self.folder.root / top, Path(tempfile.mkdtemp(dir=self.base)) / "out")
        shutil.rmtree(self.folder.root / top, ignore_errors=True)
        self.files = {p: file for p, file in self.files.items() if not p.startswith(top + "/")}

    @rule()
    def stop(self):
        self.folder.stop()

    @rule(watch=st.booleans())
    def restart(self, watch):
        self.watching = watch
        self.folder.start(watch=watch)

    @rule(by_events=st.booleans())
    def settle(self, by_events):
        folder = self.folder
        expected = {path: f.number for path, f in self.files.items() if f.number is not None}
        junk = self.files.keys() - expected.keys()
        if by_events and self.watching and folder.mirror:
            eventually(lambda: (folder.contents(), folder.skipped().keys()) == (expected, junk))
        folder.sync()
        assert folder.contents() == expected and folder.skipped().keys() == junk
        for path, sample in folder.samples().items():
            top = os.fsencode(path.partition("/")[0]).decode(errors="backslashreplace")
            assert sample.label == (top if "/" in path else None)
            assert self.files[path].id in (None, sample.id)
            is_unique = list(expected.values()).count(expected[path]) == 1
            self.files[path].id = sample.id if is_unique else None


def test_the_collection_equals_the_folder(hurried):
    examples = int(os.environ.get("FOVEAL_EXAMPLES", 15))
    run_state_machine_as_test(
        History,
        settings=settings(
            max_examples=examples,
            stateful_step_count=30,
            deadline=None,
            derandomize=True,
            database=None,
            phases=[Phase.generate],  # Races do not shrink.
            suppress_health_check=list(HealthCheck),
        ),
    )
