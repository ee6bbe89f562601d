import numpy as np
import pytest

from headcount.wifi import read
from headcount.wifi.simulation.channel import channel
from headcount.wifi.simulation.recording import Scene, simulate
from headcount.wifi.simulation.room import CARRIER_HZ, LIGHT_M_PER_S, build_room


@pytest.fixture
def record(tmp_path):
    def recorded(people=1, activity="walking", *, room=0, seed=0):
        scene = Scene(people, 8, [activity])
        simulate(tmp_path / "a.dat", [scene], rate_hz=200, room=room, seed=seed)
        return read(tmp_path / "a.dat")

    return recorded


def shape_of(capture):
    amplitude = abs(capture.csi).reshape(len(capture.csi), -1)
    return amplitude / amplitude.mean(axis=1, keepdims=True)


def test_a_reflector_shifts_by_the_doppler_of_its_speed():
    room, time_s = build_room(0), np.arange(2000) / 1000

    def leaving(time_s):  # straight up and far away, so that both legs grow at 1 m/s
        return np.tile(np.outer(200 + time_s, [0, 0, 1])[:, None], (1, 3, 1))

    moving = (channel(room, [leaving], time_s) - channel(room, [], time_s))[:, 0, 0]
    peak_hz = np.fft.fftfreq(2000, 1e-3)[abs(np.fft.fft(moving)).argmax()]
    assert peak_hz == pytest.approx(-2 / (LIGHT_M_PER_S / CARRIER_HZ), abs=0.5)


def test_livelier_people_move_the_channel_more(record):
    casts = [(0, "sitting"), (1, "sitting"), (1, "raising hand"), (1, "walking"), (3, "walking")]
    spreads = [shape_of(record(*cast)).std(axis=0).mean() for cast in casts]
    assert spreads == sorted(spreads)


def test_room_fixes_the_pattern_and_seed_the_rest(record):
    pattern = shape_of(record(0)).mean(axis=0)
    assert abs(shape_of(record(0, seed=1)).mean(axis=0) - pattern).max() < 0.02
    assert abs(shape_of(record(0, room=1)).mean(axis=0) - pattern).max() > 0.2
    assert np.array_equal(record().csi, record().csi)
    assert not np.array_equal(record().csi, record(seed=1).csi)


def test_the_card_adds_gain_and_phase_jumps(record):
    csi = record(0).csi[:, 0, 0]
    assert abs(np.exp(1j * np.angle(csi[:, 0])).mean()) < 0.1
    assert np.ptp(20 * np.log10(abs(csi).mean(axis=1))) > 1.5
