"""Counting from WiFi channel state information (CSI)."""

from typing import TYPE_CHECKING

from headcount.core.lazy import lazy_names

if TYPE_CHECKING:
    from headcount.wifi.capture import Capture
    from headcount.wifi.sources import read, windows
    from headcount.wifi.textures.transformer import TextureFeatures

__all__ = ["Capture", "TextureFeatures", "read", "windows"]

__getattr__, __dir__ = lazy_names(
    __name__,
    Capture="capture",
    TextureFeatures="textures.transformer",
    read="sources",
    windows="sources",
)
