"""Holding the numerical libraries to one thread, where the work is already spread over cores."""

import os


def use_one_thread() -> None:
    """They read these as they load, so it must be called first, or in a parent process."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ[name] = "1"
