"""Count people from WiFi signals or a camera, with an honest range.

The names in `__all__` here and in `headcount.wifi` are public. Everything else is private.
"""

from typing import TYPE_CHECKING

from headcount.core.lazy import lazy_names

if TYPE_CHECKING:
    from headcount import wifi
    from headcount.camera.crowd.describer import Description, Region
    from headcount.camera.watcher import Moment, Track
    from headcount.core.errors import HeadcountError
    from headcount.core.model import Model
    from headcount.core.readings import Reading
    from headcount.core.scores import Evaluation
    from headcount.jobs.counting import count
    from headcount.jobs.describing import describe
    from headcount.jobs.evaluating import evaluate
    from headcount.jobs.models import load_model
    from headcount.jobs.training import train
    from headcount.jobs.watching import watch

__all__ = [
    "Description",
    "Evaluation",
    "HeadcountError",
    "Model",
    "Moment",
    "Reading",
    "Region",
    "Track",
    "count",
    "describe",
    "evaluate",
    "load_model",
    "train",
    "watch",
    "wifi",
]

__getattr__, __dir__ = lazy_names(
    __name__,
    Description="camera.crowd.describer",
    Evaluation="core.scores",
    HeadcountError="core.errors",
    Model="core.model",
    Moment="camera.watcher",
    Reading="core.readings",
    Region="camera.crowd.describer",
    Track="camera.watcher",
    count="jobs.counting",
    describe="jobs.describing",
    evaluate="jobs.evaluating",
    load_model="jobs.models",
    train="jobs.training",
    watch="jobs.watching",
    wifi="wifi",
)
