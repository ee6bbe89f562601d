"""Each module prints tables of the docs. Run one as: python -m benchmarks.wifi_accuracy"""

import logging
import os

# Set before NumPy loads: every figure is for one thread.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ[name] = "1"
logging.getLogger("headcount").setLevel(logging.ERROR)
