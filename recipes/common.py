import argparse
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from headcount.camera.marked import MarkedPhoto
from recipes.photo_sets import SOURCES

SAMPLES = Path(__file__).parents[2] / "shared/data/photos"


def parser(description: str | None) -> argparse.ArgumentParser:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("headcount").setLevel(logging.INFO)
    made = argparse.ArgumentParser(description=description)
    made.add_argument("sets", type=Path, help="the folder that holds the full photo sets")
    return made


def add_without(options: argparse._ActionsContainer) -> None:
    options.add_argument("--without", nargs="+", choices=SOURCES, default=(), help="sets to skip")


def data_card(photos: Sequence[MarkedPhoto]) -> list[dict[str, Any]]:
    used = Counter(photo.scene for photo in photos)
    return [{"photos": used[scene], **SOURCES[scene]._asdict()} for scene in sorted(used)]
