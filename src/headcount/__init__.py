"""Count people from WiFi signals or a camera, with an honest range.

The names in `__all__` here and in `headcount.wifi` are public. Everything else is private.
"""

from typing import TYPE_CHECKING

from headcount.core.lazy import lazy_names

if TYPE_CHECKING:
    from headcount import wifi
    from headcount.core.errors import HeadcountError
    from headcount.core.model import Model
    from headcount.core.readings import Reading
    from headcount.core.scores import Evaluation
    from headcount.jobs.counting import count
    from headcount.jobs.evaluating import evaluate
    from headcount.jobs.models import load_model
    from headcount.jobs.training import train

__all__ = [
    "Evaluation",
    "HeadcountError",
    "Model",
    "Reading",
    "count",
    "evaluate",
    "load_model",
    "train",
    "wifi",
]

__getattr__, __dir__ = lazy_names(
    __name__,
    Evaluation="core.scores",
    HeadcountError="core.errors",
    Model="core.model",
    Reading="core.readings",
    count="jobs.counting",
    evaluate="jobs.evaluating",
    load_model="jobs.models",
    train="jobs.training",
    wifi="wifi",
)
