"""What a format declares: how its files are recognised and parsed, and how it arrives live."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from headcount.core.arrays import Arrays
from headcount.wifi.capture import Block

# A file of arrays is read whole, so its size has a limit, both packed and unpacked.
ARRAY_LIMIT_MB = 1024


class BaseParser(ABC):
    """Turns one source's bytes into blocks of packets, in whatever chunks the bytes come."""

    @abstractmethod
    def feed(self, data: bytes, *, complete: bool) -> Block:
        """Returns the packets in the next bytes. `complete` says that no record runs past them."""

    def finish(self, data: bytes = b"") -> Block:
        """Returns the packets in a source's last bytes, and any that were held back."""
        return self.feed(data, complete=True)


@dataclass(frozen=True)
class LiveDatagrams:
    """Binary UDP datagrams that start with `magic`. They are stored as pcap, with arrival times.

    If a packet takes a datagram for each antenna, the `antenna_bytes` say which one.
    """

    magic: bytes
    antenna_bytes: tuple[int, int] = (0, 0)

    def recognises(self, received: bytes) -> bool:
        """Tells whether a datagram is of this format."""
        return received.startswith(self.magic)


@dataclass(frozen=True)
class LiveLines:
    """Lines of text that hold `mark`, from a serial port or by UDP. They are stored as they come.

    A datagram that ends with one of `endings` is a whole line, and is given its line break. If the
    format has a `silence_line`, it is stored after each silence, with the seconds for its `%f`.
    `tick_us` gives the radio's clock in a line, if it has one, without the parser's compile.
    """

    mark: bytes
    endings: tuple[bytes, ...] = ()
    silence_line: bytes | None = None
    tick_us: Callable[[bytes], int | None] | None = None

    def recognises(self, received: bytes) -> bool:
        """Tells whether a datagram, or what a serial port gave, holds a line of this format."""
        return self.mark in received


@dataclass(frozen=True)
class Format:
    """One format of capture file.

    `name` is what `inspect` reports, and `title` is what errors call it. `recognises` is given the
    first bytes of a file. A format that a radio also sends live says how in `live`; what is stored
    of it then goes through the same `recognises` and `parser`. `without_csi` is said of a file
    or a radio that is recognised, but gives no packet.
    """

    name: str
    title: str
    recognises: Callable[[bytes], bool]
    parser: Callable[[], BaseParser]
    live: LiveDatagrams | LiveLines | None = None
    without_csi: str = "it has no whole packet. Record it again."


@dataclass(frozen=True)
class ArrayFormat:
    """A format that holds arrays and not packets. `arrays` raises ValueError for a bad file."""

    name: str
    title: str
    recognises: Callable[[bytes], bool]
    arrays: Callable[[bytes], Arrays]
