"""Count people from WiFi signals or a camera, with an honest range.

The names in `__all__` here, in `headcount.wifi` and in `headcount.extend` are public. Everything
else is private.
"""

from typing import TYPE_CHECKING

from headcount.core.lazy import lazy_names

if TYPE_CHECKING:
    from headcount import wifi
    from headcount.camera.lines import LineCounter
    from headcount.camera.tracking.tracker import Tracker
    from headcount.camera.zones import Zone
    from headcount.core.errors import HeadcountError
    from headcount.core.model import Model
    from headcount.core.records import Crossing, Description, Event, Moment, Reading, Region, Track
    from headcount.core.results import Detections
    from headcount.core.scores import Evaluation
    from headcount.jobs.counting import count
    from headcount.jobs.dataframes import to_dataframe
    from headcount.jobs.describing import describe
    from headcount.jobs.evaluating import evaluate
    from headcount.jobs.inspecting import inspect
    from headcount.jobs.labelling import label
    from headcount.jobs.models import load_model
    from headcount.jobs.searching import Hit, search
    from headcount.jobs.simulating import simulate
    from headcount.jobs.training import train
    from headcount.jobs.watching import watch

__all__ = [
    "Crossing",
    "Description",
    "Detections",
    "Evaluation",
    "Event",
    "HeadcountError",
    "Hit",
    "LineCounter",
    "Model",
    "Moment",
    "Reading",
    "Region",
    "Track",
    "Tracker",
    "Zone",
    "count",
    "describe",
    "evaluate",
    "inspect",
    "label",
    "load_model",
    "search",
    "simulate",
    "to_dataframe",
    "train",
    "watch",
    "wifi",
]

__getattr__, __dir__ = lazy_names(
    __name__,
    Crossing="core.records",
    Event="core.records",
    Description="core.records",
    Detections="core.results",
    Evaluation="core.scores",
    HeadcountError="core.errors",
    Hit="jobs.searching",
    LineCounter="camera.lines",
    Model="core.model",
    Moment="core.records",
    Reading="core.records",
    Region="core.records",
    Track="core.records",
    Tracker="camera.tracking.tracker",
    Zone="camera.zones",
    count="jobs.counting",
    describe="jobs.describing",
    evaluate="jobs.evaluating",
    inspect="jobs.inspecting",
    label="jobs.labelling",
    load_model="jobs.models",
    search="jobs.searching",
    simulate="jobs.simulating",
    to_dataframe="jobs.dataframes",
    train="jobs.training",
    watch="jobs.watching",
    wifi="wifi",
)
