import json
import zipfile
from io import BytesIO

import numpy as np
import pytest

from headcount import HeadcountError, load_model
from headcount.core.files import replacing


def with_member(model, out, name, content):
    with zipfile.ZipFile(model) as old, zipfile.ZipFile(out, "w") as new:
        for member in old.namelist():
            if member != name or content is not None:
                new.writestr(member, content if member == name else old.read(member))
    return out


def npy(array):
    np.save(buffer := BytesIO(), array)
    return buffer.getvalue()


def test_saving_and_loading_changes_no_byte(room_model, tmp_path):
    load_model(room_model).save(tmp_path / "again.model")
    assert (tmp_path / "again.model").read_bytes() == room_model.read_bytes()


def test_the_card_says_what_the_model_was_made_from(room_model):
    card = load_model(room_model).card
    assert (card["method"], card["format_version"], card["simulated"]) == ("wifi", 1, True)
    assert card["data"] == {"files": ["0.dat", "1.dat", "2.dat"], "seconds": 180}
    assert card["packet_shapes"] == [{"rx": 3, "tx": 1, "subcarriers": 30}]
    assert (card["rate_hz"], card["held_out"]["samples"]) == (50, 45)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 7}, "version 7, which is newer"),
        ({"method": "sonar"}, "'sonar', which this Headcount lacks"),
        ({"rate_hz": None}, "damaged"),
        ({"classes": [[0, ""]]}, "damaged"),
    ],
)
def test_a_card_that_cannot_be_used_is_refused_by_name(room_model, tmp_path, change, cause):
    card = json.dumps(dict(load_model(room_model).card) | change)
    with pytest.raises(HeadcountError, match=cause):
        load_model(with_member(room_model, tmp_path / "m", "card.json", card))


@pytest.mark.parametrize(
    "content",
    [None, b"text", npy(np.zeros(2)), npy(np.full(3, np.nan)), npy(np.array([{}, {}, {}]))],
    ids=["missing", "not an array", "wrong shape", "not numbers", "pickle"],
)
def test_a_bad_array_is_damage(room_model, tmp_path, content):
    with pytest.raises(HeadcountError, match="damaged"):
        load_model(with_member(room_model, tmp_path / "m", "biases.npy", content))


@pytest.mark.parametrize(
    ("part", "cause"),
    [(slice(0), "empty"), (slice(2000), "cut short"), (slice(9, None), "not a Headcount model")],
)
def test_an_empty_cut_or_foreign_model_says_which(room_model, tmp_path, part, cause):
    (tmp_path / "m").write_bytes(room_model.read_bytes()[part])
    with pytest.raises(HeadcountError, match=cause):
        load_model(tmp_path / "m")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fill_the_disk():
        with replacing(tmp_path / "kept") as file:
            file.write(b"half")
            raise OSError(28, "No space left on device")

    (tmp_path / "kept").write_text("old")
    with pytest.raises(HeadcountError, match="No space left"):
        fill_the_disk()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
