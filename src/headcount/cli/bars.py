"""Progress bars, on standard error."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn


class Bars:
    """One bar for each running loop. The display is live only while there is one."""

    def __init__(self) -> None:
        self.shown = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )

    def __call__(self, items: Iterable[Any], doing: str, total: float | None) -> Iterator[Any]:
        task = self.shown.add_task(doing, total=total)
        self.shown.start()
        try:
            for item in items:
                yield item
                self.shown.advance(task)
        finally:
            self.shown.remove_task(task)
            if not self.shown.tasks:
                self.shown.stop()
