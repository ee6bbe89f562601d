import numpy as np
import pytest
from skimage import data

from benchmarks.crowd_studies import plain_gabor_energies
from headcount.texture.gabor import gabor_energies, wavelengths_px
from headcount.texture.tamura import tamura


def stripes(wavelength_px, degrees):
    y, x = np.indices((128, 128))
    along = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    return 128 + 100 * np.sin(2 * np.pi * along / wavelength_px)


@pytest.mark.parametrize(("octave", "turn"), [(1, 0), (2, 1), (3, 3), (2, 5)])
def test_stripes_excite_their_own_filter(octave, turn):
    middle = gabor_energies(stripes(2 * 2**octave, 30 * turn), wavelengths_px((128, 128)))[8, 8]
    assert np.unravel_index(middle.argmax(), middle.shape) == (octave, turn)
    assert middle.max() == pytest.approx(50, rel=0.05)


def test_the_pyramid_agrees_with_whole_kernels():
    grey, wavelengths = data.camera()[:128, 128:320].astype(np.float32), np.array([4.0, 8, 16, 32])
    fast, plain = gabor_energies(grey, wavelengths), plain_gabor_energies(grey, wavelengths)
    assert np.abs(fast - plain).mean() < 0.08 * plain.mean()


def test_tamura_orders_textures_as_the_eye_does():
    noise = np.random.default_rng(0).integers(100, 156, (128, 128), np.uint8)
    coarse = np.kron(noise[:16, :16], np.ones((8, 8), np.uint8))
    assert tamura(coarse)[0] > tamura(noise)[0]
    assert tamura(noise)[1] == pytest.approx(noise.std() / 1.8**0.25, rel=0.02)
    assert (tamura(stripes(16, 0).astype("u1"))[2] > 0.95, tamura(noise)[2] < 0.2) == (True, True)
