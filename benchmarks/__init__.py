"""Each module prints tables of the docs. Run them all as: python -m benchmarks SETS"""

from headcount.core.threads import use_one_thread

use_one_thread()
