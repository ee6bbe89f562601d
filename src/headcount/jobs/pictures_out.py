"""This module writes the pictures of `--draw` and `--masks` into a folder."""

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from headcount.camera.frame import Frame, with_aspect
from headcount.camera.photos import read_photo
from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import PathLike, replacing
from headcount.core.sources import Address, Source


def picture_folder(folder: PathLike | None, inputs: Sequence[Source]) -> "PictureFolder | None":
    """Returns the folder for pictures, if one was named. A live source is refused."""
    if folder is not None and any(isinstance(each, Address) for each in inputs):
        raise UsageError(
            "No picture of a live source is written to disk. To see it, use: headcount serve"
        )
    files = [each for each in inputs if isinstance(each, Path)]
    return None if folder is None else PictureFolder(Path(folder), files)


class PictureFolder:
    """Receives one file for each picture. It may not be a folder that holds the inputs."""

    def __init__(self, folder: Path, sources: Sequence[Path]) -> None:
        self._folder, self._real = folder.absolute(), Path(os.path.realpath(folder))
        for source in sources:
            home = source if os.path.isdir(source) else source.parent  # noqa: PTH112
            if self._real == Path(os.path.realpath(home)):
                raise UsageError(
                    f"{folder} holds the inputs, which could be overwritten. Name another folder."
                )
        self._stems: dict[Path, str] = {}
        self._taken: set[str] = set()

    def without_its_own(self, files: list[Path], source: Path) -> list[Path]:
        """Returns the files found in `source`, less an earlier run's output in this folder."""
        return [f for f in files if f == source or f.parent.resolve() != self._real]

    def reserve_names(self, files: Sequence[Path]) -> None:
        """Names each file's pictures now, so that no name depends on which process draws first."""
        for file in files:
            self._stem(file)

    def write(self, source: Source, frame: Frame, suffix: str, content: bytes) -> None:
        """Writes a picture that is named after its source and, for a video, its time."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise HeadcountError(f"{self._folder} cannot be made: {error.strerror}.") from error
        moment = "" if frame.origin == "photo" else f"-{frame.time_s:09.3f}s"
        with replacing(self._folder / f"{self._stem(Path(str(source)))}{moment}{suffix}") as file:
            file.write(content)

    def _stem(self, source: Path) -> str:
        """Returns the stem of a source's pictures, with a number if another source has it."""
        if (source := source.absolute()) not in self._stems:
            stems = (source.stem + (f"-{number}" if number > 1 else "") for number in count(1))
            self._stems[source] = next(s for s in stems if s.casefold() not in self._taken)
            self._taken.add(self._stems[source].casefold())
        return self._stems[source]


def at_full_size(frame: Frame, source: Source) -> Frame:
    """Returns a frame to draw on. A huge photo is counted from a quick, reduced decoding."""
    if frame.rgb.shape[1::-1] == frame.size or not isinstance(source, Path):
        return frame
    whole = read_photo(source)
    return whole if whole.size == frame.size else with_aspect(whole, frame.size[0] / frame.size[1])
