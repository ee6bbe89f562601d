"""Each module prints tables of the docs. Run one as: python -m benchmarks.wifi_accuracy"""

import logging
import os

# Set before NumPy loads: every figure is for one thread.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
logging.getLogger("headcount").setLevel(logging.ERROR)
