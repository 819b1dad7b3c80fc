"""What a trial did, and what went wrong."""

import time
from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    counts: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)

    def count(self, what, number=1):
        self.counts[what] += number

    def expect(self, holds, fault):
        if not holds:
            self.faults.append(fault)
        return holds

    def eventually(self, condition, fault, seconds=120):
        deadline = time.monotonic() + seconds
        while not (holds := condition()) and time.monotonic() < deadline:
            time.sleep(0.05)
        return self.expect(holds, fault)

    def expect_clean_stop(self, daemon):
        """The daemon is still up, stops when told, and has met nothing that it did not foresee."""
        if self.expect(daemon.process.poll() is None, f"the daemon died:\n{daemon.log[-2000:]}"):
            self.expect(daemon.stop() == 0, "the daemon did not stop cleanly")
        _, trace, rest = daemon.log.partition("Traceback")
        self.expect(not trace, f"the log has a traceback:{rest[:3000]}")
