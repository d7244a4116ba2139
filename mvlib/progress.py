"""Progress: a bar on a terminal, plain log lines elsewhere, and nothing outside a phase."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Gauge = Callable[[], tuple[int, int]]

SECONDS_PER_REDRAW = 0.2
SECONDS_PER_LOG_LINE = 15

log = logging.getLogger("mvlib")
_gauges: list[Gauge] = []


@contextmanager
def phase(description: str) -> Iterator[None]:
    """Show the work inside as one named step."""
    if not log.isEnabledFor(logging.INFO):
        yield
        return
    finished = threading.Event()
    show = _draw_bar if sys.stderr.isatty() else _log_lines
    display = threading.Thread(target=show, args=(description, finished), daemon=True)
    display.start()
    try:
        yield
    finally:
        finished.set()
        display.join()


@contextmanager
def gauge(read: Gauge) -> Iterator[None]:
    """Report (done, total) to the display, which shows only the outermost of nested gauges."""
    _gauges.append(read)
    try:
        yield
    finally:
        _gauges.remove(read)


def steps(items: Sequence[Item]) -> Iterator[Item]:
    """Iterate, counting the items as the phase's progress."""
    done = 0
    with gauge(lambda: (done, len(items))):
        for item in items:
            yield item
            done += 1


def _read_gauge() -> tuple[int, int]:
    outermost = _gauges[:1]
    return outermost[0]() if outermost else (0, 0)


def _draw_bar(description: str, finished: threading.Event) -> None:
    layout = "{desc:<28}{percentage:3.0f}%|{bar:30}| {elapsed}"
    with tqdm(desc=description, total=1, bar_format=layout, leave=False) as bar:
        while not finished.wait(SECONDS_PER_REDRAW):
            done, total = _read_gauge()
            if total:
                bar.n = done / total
            bar.refresh()


def _log_lines(description: str, finished: threading.Event) -> None:
    log.info(description)
    started = time.monotonic()
    while not finished.wait(SECONDS_PER_LOG_LINE):
        done, total = _read_gauge()
        so_far = f"{done} of {total}" if total else "still going"
        log.info("%s: %s after %.0f s", description, so_far, time.monotonic() - started)
