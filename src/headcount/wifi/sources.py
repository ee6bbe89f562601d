"""Files and live radios, as the same windows."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from headcount.core.addresses import Address, now_text
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.method import Source
from headcount.core.model import Model
from headcount.core.readings import Reading
from headcount.wifi import selection
from headcount.wifi.selection import Wish
from headcount.wifi.windows import WINDOW_S, Window, cut_windows


def windows_of(source: Source, wish: Wish | None = None) -> Iterator[Window]:
    if isinstance(source, Path):
        blocks = selection.of_file(source, wish or Wish())
        yield from (window for _, window in cut_windows(blocks, source))
    elif isinstance(source, Address) and source.kind == "capture":
        from headcount.wifi.live import Listener, live_blocks

        with closing(Listener(source)) as listener:
            blocks = selection.of_live(live_blocks(listener), wish or Wish())
            yield from (window for _, window in cut_windows(blocks, source))
    else:
        raise UsageError("An array or a camera gives pictures, and a WiFi model counts captures.")


def readings_of(
    source: Source,
    model: Model,
    reading: Callable[[Window], Reading],
    too_short: Reading | None = None,
) -> Iterator[Reading]:
    window = None
    for window in windows_of(source, Wish.of(model)):
        found = reading(window)
        yield replace(found, taken_at=now_text()) if isinstance(source, Address) else found
    if window is None and too_short:
        yield too_short
    elif window is None:
        raise HeadcountError(
            f"{source} is shorter than the {WINDOW_S:g} s that one count needs. Record for longer."
        )
