"""What another package needs to add a method. docs/extending.md has an example."""

from typing import TYPE_CHECKING

from headcount.core.lazy import lazy_names

if TYPE_CHECKING:
    from headcount.camera.frame import Frame
    from headcount.camera.method import FrameMethod, FrameOptions
    from headcount.camera.pipeline import FrameProcessor
    from headcount.core.method import Processor
    from headcount.core.model import arrays_of, new_model
    from headcount.core.results import Result
    from headcount.wifi.method import WindowMethod, WindowOptions
    from headcount.wifi.windowing import Window

__all__ = [
    "Frame",
    "FrameMethod",
    "FrameOptions",
    "FrameProcessor",
    "Processor",
    "Result",
    "Window",
    "WindowMethod",
    "WindowOptions",
    "arrays_of",
    "new_model",
]

__getattr__, __dir__ = lazy_names(
    "headcount",
    Frame="camera.frame",
    FrameMethod="camera.method",
    FrameOptions="camera.method",
    FrameProcessor="camera.pipeline",
    Processor="core.method",
    Result="core.results",
    Window="wifi.windowing",
    WindowMethod="wifi.method",
    WindowOptions="wifi.method",
    arrays_of="core.model",
    new_model="core.model",
)
