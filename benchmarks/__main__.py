"""Prints every table of the docs, in about two hours. Each module has its own process."""

import pkgutil
import subprocess
import sys
from pathlib import Path

from benchmarks.common import sets_folder

HELPERS = {"__main__", "common", "days", "peers", "radios", "stock_tracker"}

sets, failed = sets_folder(__doc__), []
for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
    if module.name not in HELPERS:
        print(f"\n## {module.name}", flush=True)
        if subprocess.call([sys.executable, "-m", f"benchmarks.{module.name}", sets]):
            failed.append(module.name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
