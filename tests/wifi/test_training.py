import pytest

import headcount
from headcount import HeadcountError
from headcount.wifi.simulation.recording import Scene, simulate


@pytest.fixture
def train(room, tmp_path):
    def trained(rows, header="file,count,start_s,end_s"):
        lines = [header, *(f"{room}/{row}" for row in rows)]
        (tmp_path / "labels.csv").write_text("\n".join(lines))
        return headcount.train("wifi", tmp_path / "labels.csv")

    return trained


def test_row_order_and_repeats_change_no_byte(train, room_model, tmp_path):
    train(["2.dat,2,,", "0.dat,0,0,60", "1.dat,1,,", "2.dat,2,,"]).save(tmp_path / "m")
    assert (tmp_path / "m").read_bytes() == room_model.read_bytes()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1.dat,1,0,90", r"row 3: .* runs past the end of 1.dat, which lasts 60"),
        ("1.dat,1,70,", "row 3: .* runs past the end"),
        ("1.dat,1,0,3", "row 3: it has no window of 4 s"),
        ("1.dat,,,", "row 3: it has no count"),
        ("0.dat,1,30,", "row 3: its span overlaps .*row 2"),
        ("labels.csv,1,,", "row 3: .* not a WiFi capture"),
        ("1.dat,0,,", "only one count"),
    ],
)
def test_labels_that_cannot_train_name_their_row(train, row, cause):
    with pytest.raises(HeadcountError, match=cause):
        train(["0.dat,0,,", row])


def test_too_little_data_asks_for_more(train):
    with pytest.raises(HeadcountError, match="at least 20 s"):
        train(["0.dat,0,0,8", "1.dat,1,0,8"])


@pytest.mark.parametrize("method", ["wifi", "wifi-texture"])
def test_names_the_activity_with_the_count(tmp_path, method):
    states = [(0, ""), (1, "walking"), (1, "raising-hand"), (2, "walking")]
    rows = ["file,count,activity"]
    for seed, (people, activity) in enumerate(states * 3):
        scene = Scene(people, 32, [activity or "walking"])
        simulate(tmp_path / f"{seed}.dat", [scene], rate_hz=100, room=0, seed=seed)
        rows.append(f"{seed}.dat,{people},{activity}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    result = headcount.evaluate(tmp_path / "labels.csv", method=method, split="group", folds=3)
    assert result.samples == 96
    assert result.accuracy > 0.85


@pytest.fixture(scope="module")
def walking(shared):
    return shared / "data/wifi/walking"


@pytest.fixture(scope="module")
def real_models(walking):
    return {name: headcount.train("wifi", walking / f"room-{name}/train.csv") for name in "ab"}


@pytest.mark.parametrize("name", "ab")
def test_real_room_is_counted_well(walking, real_models, name):
    result = headcount.evaluate(walking / f"room-{name}/test.csv", model=real_models[name])
    assert result.exact >= 0.85
    assert result.mae <= 0.2
    assert result.coverage >= 0.85
    assert result.mean_width <= 1.8


@pytest.mark.parametrize(("trained", "used"), ["ab", "ba"])
def test_real_room_never_seen_is_counted_roughly(walking, real_models, trained, used):
    result = headcount.evaluate(walking / f"room-{used}/test.csv", model=real_models[trained])
    assert result.mae <= 1.1
    assert result.coverage >= 0.8
    assert result.mean_width <= 4.5


def test_one_model_learns_two_real_rooms(walking):
    model = headcount.train("wifi", sorted(walking.glob("*/train.csv")))
    assert headcount.evaluate(sorted(walking.glob("*/test.csv")), model=model).mae <= 0.25


@pytest.mark.parametrize("name", "ab")
def test_real_room_by_texture(walking, name):
    model = headcount.train("wifi-texture", walking / f"room-{name}/train.csv")
    assert headcount.evaluate(walking / f"room-{name}/test.csv", model=model).mae <= 1


def test_a_split_that_hides_a_whole_count_says_so(room, caplog):
    assert headcount.evaluate(room / "labels.csv", method="wifi", split="group").exact == 0
    assert "tests a count of 0" in caplog.text


@pytest.mark.parametrize(("name", "way"), [("later-2.dat", "more"), ("later-0.dat", "fewer")])
def test_a_typed_label_that_looks_wrong_is_kept_with_a_warning(room, caplog, name, way):
    rows = [
        {"file": room / f"{people}.dat", "count": people, "start_s": at_s, "end_s": at_s + 20}
        for people in range(3)
        for at_s in (0, 20, 40)
    ]
    doubtful = {"file": room / name, "count": 1}
    cards = [headcount.train("wifi", each).card for each in (rows, [*rows, doubtful])]
    assert f"10 is kept, but check it: it looks like one person {way}" in caplog.text
    assert cards[1]["held_out"]["samples"] > cards[0]["held_out"]["samples"]
