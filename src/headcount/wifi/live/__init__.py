"""Live radios, through the same parsers as files."""

from headcount.wifi.live.listener import Listener, live_blocks

__all__ = ["Listener", "live_blocks"]
