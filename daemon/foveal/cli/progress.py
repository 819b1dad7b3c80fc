"""Progress on standard error, drawn only on a terminal and cleared when the work ends."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from foveal.cli.output import printable
from foveal_client import Busy, Client, Starting, Timeout

QUICK_SECONDS = 0.3
FRAME_SECONDS = 0.1
POLL_SECONDS = 0.5

Result = TypeVar("Result")
Report = Callable[[int, int | None], None]
"""Takes how much is done, and of how much; None if that is not known."""


@contextmanager
def progress(description: str) -> Iterator[Report]:
    """A bar that pulses until the first report gives it a total. Quick work gets none."""
    state: dict[str, Any] = {"completed": 0, "total": None}
    ended = threading.Event()
    painter = threading.Thread(target=_paint, args=(description, state, ended), daemon=True)
    painter.start()
    try:
        yield lambda done, total: state.update(completed=done, total=total)
    finally:
        ended.set()
        painter.join()


def _paint(description: str, state: dict[str, Any], ended: threading.Event) -> None:
    if not sys.stderr.isatty() or ended.wait(QUICK_SECONDS):
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn("{task.completed:,}/{task.total:,}"),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(printable(description), **state)
        while not ended.wait(FRAME_SECONDS):
            bar.update(task, refresh=True, **state)


def wait_for(
    client: Client, description: str, call: Callable[[], Result], *, backlog: bool = False
) -> Result:
    """Make a long call, and give up if the daemon goes away. The bar can show the backlog."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    # Not an executor's thread, which would hold up the exit after Ctrl-C.
    threading.Thread(target=run, daemon=True).start()
    with progress(description) as report:
        done = left = 0
        while not wait([outcome], POLL_SECONDS).done:
            with suppress(Busy, Starting, Timeout):
                status = client.status(timeout=5)
                done += max(0, left - status.pending - status.stale)
                left = status.pending + status.stale
                if backlog and left:
                    report(done, done + left)
    return outcome.result()
