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


def add_training(options: argparse.ArgumentParser) -> None:
    options.add_argument("--checkpoints", type=Path, default=Path("build"))
    options.add_argument("--device", default="cpu", help="a PyTorch device, such as cuda")
    options.add_argument("--workers", type=int, default=0, help="processes that make batches")


def data_card(photos: Sequence[MarkedPhoto]) -> list[dict[str, Any]]:
    used = Counter(photo.scene for photo in photos)
    return [{"photos": used[scene], **SOURCES[scene]._asdict()} for scene in sorted(used)]
