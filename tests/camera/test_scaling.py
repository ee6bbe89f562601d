"""These test how the coarse pass of `heads` sets the scale of the fine pass."""

import numpy as np
import pytest

import headcount
from headcount import HeadcountError
from headcount.camera.heads import METHOD, SCALING
from headcount.camera.heads.maps import CELL_PX, Map, decode_maps
from headcount.camera.heads.scaling import Scaling, fine_scale
from headcount.core.model import arrays_of, new_model


def coarse_pass(people, head_px, enlarged=1):
    """Returns the maps of a picture of 1024 × 768 with heads of one size, or of a larger copy."""
    maps = np.zeros((len(Map), 24, 32), np.float32)
    maps[Map.CENTRE_LOGIT] = -20
    maps[Map.LOG_DENSITY] = np.log(people / maps[0].size + 1e-9)
    maps[Map.LOG_SIZE] = np.log(head_px / 4)
    return decode_maps(maps, np.full(2, 4 * CELL_PX * enlarged))


@pytest.mark.parametrize("enlarged", [1, 4])
@pytest.mark.parametrize(
    ("people", "head_px", "zoom"),
    [(0, 10, 1), (1, 90, 1), (500, 25, 1), (500, 21, 1.2), (500, 8, 1.5), (100, 60, 0.8)],
    ids=["nobody", "one", "the wanted size", "small", "tiny", "large"],
)
def test_the_zoom_brings_many_heads_towards_the_wanted_size(people, head_px, zoom, enlarged):
    assert Scaling(wanted_head_px=25).zoom(coarse_pass(people, head_px, enlarged)) == zoom


def test_a_model_that_stores_no_wanted_size_never_zooms():
    assert Scaling().zoom(coarse_pass(500, 8)) == 1


@pytest.mark.parametrize(
    ("size", "head_px", "scale"),
    [((2048, 1536), None, 0.75), ((400, 300), None, 3), ((1024, 768), 96, 0.5)],
)
def test_the_zoom_yields_to_the_limits_on_enlargement_and_on_heads(size, head_px, scale):
    assert fine_scale(*size, head_px, zoom=1.5) == pytest.approx(scale)


def test_the_shipped_model_stores_the_settings_of_a_new_one():
    arrays = arrays_of(METHOD.default_model())
    assert Scaling(*(float(arrays[name]) for name in Scaling._fields)) == SCALING


@pytest.mark.parametrize("name", Scaling._fields)
@pytest.mark.parametrize("setting", [0.0, [25.0, 25.0]])
def test_a_model_with_an_impossible_setting_is_called_damaged(name, setting, tmp_path):
    arrays = arrays_of(METHOD.default_model()) | {name: np.array(setting)}
    new_model("heads", arrays).save(tmp_path / "m")
    with pytest.raises(HeadcountError, match="damaged"):
        headcount.load_model(tmp_path / "m")
