import numpy as np
import pytest
from skimage.feature import graycomatrix, graycoprops

from headcount.texture.cooccurrence import cooccurrence, difference_statistics, haralick


@pytest.mark.parametrize(
    ("offset", "degrees"), [((1, 0), 0), ((1, 1), 45), ((0, 1), 90), ((-1, 1), 135)]
)
@pytest.mark.parametrize("levels", [8, 256])
def test_matrix_and_statistics_agree_with_scikit_image(offset, degrees, levels):
    grey = np.random.default_rng(0).integers(0, levels, (13, 31), np.uint8)
    expected = graycomatrix(grey, [1], [np.radians(degrees)], levels, normed=True)
    shares = cooccurrence(grey, levels, offset)
    np.testing.assert_allclose(shares, expected[:, :, 0, 0])
    names = ("ASM", "entropy", "contrast", "correlation")
    np.testing.assert_allclose(haralick(shares), [graycoprops(expected, n).item() for n in names])


def test_a_flat_image_has_no_texture():
    assert haralick(cooccurrence(np.full((4, 4), 3, np.uint8), 8, (1, 1))).tolist() == [1, 0, 0, 1]


def test_differences_worked_out_on_paper():
    grey = np.array([[0, 3, 1], [2, 2, 3]], np.uint8)  # diagonal differences: 2 and 0
    expected = [2, 0.5, np.log10(2), 1 / 4]
    assert difference_statistics(cooccurrence(grey, 4, (1, 1))) == pytest.approx(expected)


def test_a_level_past_the_matrix_is_refused():
    with pytest.raises(ValueError, match="levels below 4"):
        cooccurrence(np.full((2, 2), 4, np.uint8), 4, (1, 0))
