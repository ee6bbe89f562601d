"""What was public stays, and what was stored opens with the same results."""

import json
import shutil
from pathlib import Path

import pytest

from tests.release.interface import facts, recorded
from tests.release.results import results, results_of_2

STORED = Path(__file__).with_name("stored")


def assert_holds(now, then, place=""):
    """A later release may add fields. Numbers may move as far as libraries and CPUs move them."""
    if isinstance(then, dict):
        for name, part in then.items():
            assert_holds(now[name], part, f"{place}/{name}")
    elif isinstance(then, list):
        for index, (new, old) in enumerate(zip(now, then, strict=True)):
            assert_holds(new, old, f"{place}/{index}")
    elif isinstance(then, float):
        assert now == pytest.approx(then, abs=min(0.01 + 0.05 * abs(then), 1)), place
    else:
        assert now == then, place


def test_nothing_public_has_gone():
    assert recorded() - facts() == set()


def test_whatever_is_new_in_public_is_recorded():
    assert facts() - recorded() == set(), "Run: python -m tests.release.interface"


@pytest.mark.parametrize(("version", "results_of"), [("1", results), ("2", results_of_2)])
def test_what_a_release_stored_gives_the_same_results(version, results_of, tmp_path):
    folder = shutil.copytree(STORED / version, tmp_path / version)
    assert_holds(results_of(folder), json.loads((folder / "results.json").read_text()))
