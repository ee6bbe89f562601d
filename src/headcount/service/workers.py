"""This module runs threads that start their work again after a fault."""

import logging
import threading
from collections.abc import Callable, Iterable
from typing import TypeAlias

from headcount.core.errors import HeadcountError
from headcount.service.reports import Report

ReportSink: TypeAlias = Callable[[Report], None]
"""A sensor sends each of its reports to the site by calling this."""

# The wait starts from this and doubles before each new try, so a broken sensor costs little.
FIRST_RETRY_S = 1.0
# The wait grows no further, so a sensor that is mended is soon back.
LONGEST_RETRY_S = 15.0

log = logging.getLogger(__name__)


def keep_running(
    work: Callable[[], None],
    sensors: Callable[[], Iterable[str]],
    send_report: ReportSink,
    stop: threading.Event,
) -> threading.Thread:
    """Returns a started thread that runs `work` until it returns, or `stop` is set.

    Each failure is reported as the fault of the `sensors` that it then serves, and the work is
    tried again.
    """

    def run() -> None:
        retry_s, logged = FIRST_RETRY_S, None
        while not stop.is_set():
            try:
                work()
                return
            except Exception as error:  # one sensor must never take the site down
                known = isinstance(error, HeadcountError)
                fault = str(error) if known else f"an internal fault ({type(error).__name__})"
                if fault != logged:
                    log.error("%s: %s", ", ".join(sensors()), logged := fault, exc_info=not known)
                for name in () if stop.is_set() else sensors():
                    send_report(Report(sensor=name, fault=fault))
            stop.wait(retry_s := min(2 * retry_s, LONGEST_RETRY_S))

    (thread := threading.Thread(target=run, daemon=True)).start()
    return thread
