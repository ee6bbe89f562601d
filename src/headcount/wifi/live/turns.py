"""Radios take turns at their short bursts of work.

Hundreds of threads that all want the interpreter at once spend their time on handing it round.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Nobody waits for a turn that has lasted longer than this.
LONGEST_TURN_S = 0.25


class _Turns:
    """A lock that is only a courtesy: a thread that has waited too long goes ahead without it."""

    def __init__(self) -> None:
        self._lock, self._ends_s = threading.Lock(), math.inf

    @contextmanager
    def take(self, patience_s: float = math.inf) -> Iterator[None]:
        """Waits up to `patience_s` for a turn, but not for one that overruns, as in a compile."""
        taken, due_s = False, time.monotonic() + patience_s
        while not taken and (left_s := min(due_s, self._ends_s) - time.monotonic()) > 0:
            taken = self._lock.acquire(timeout=min(left_s, LONGEST_TURN_S))
        if taken:
            self._ends_s = time.monotonic() + LONGEST_TURN_S
        try:
            yield
        finally:
            if taken:
                self._ends_s = math.inf
                self._lock.release()


turn = _Turns().take
