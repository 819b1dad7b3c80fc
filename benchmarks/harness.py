"""What the benchmarks share: a real daemon, timing and a Markdown table."""

import time

from tests.support.daemon import Daemon

__all__ = ["Daemon", "print_table", "timed"]


def timed(function, *arguments, **options):
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def print_table(headings, rows):
    print()
    for row in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
