import cv2
import numpy as np
import pytest
from skimage import data

from headcount.texture.gabor import SPREAD, gabor_energies, wavelengths_px
from headcount.texture.tamura import tamura


def stripes(wavelength_px, degrees):
    y, x = np.indices((128, 128))
    along = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    return 128 + 100 * np.sin(2 * np.pi * along / wavelength_px)


def plain_gabor_energies(grey, wavelengths):
    """Returns the same bank's energies from whole kernels at full size, as a slow reference."""

    def filtered(picture, kernel):
        return cv2.filter2D(picture, -1, kernel.astype("f4"), borderType=cv2.BORDER_REFLECT)

    def bell(spread_px):
        line = cv2.getGaussianKernel(2 * int(np.ceil(3 * spread_px)) + 1, spread_px)
        return line @ line.T

    found, grid = [], (grey.shape[1] // 8, grey.shape[0] // 8)
    for wavelength in wavelengths:
        envelope, smoothing = bell(SPREAD * wavelength), bell(1.6 * SPREAD * wavelength)
        y, x = np.indices(envelope.shape) - len(envelope) // 2
        for angle in np.radians(range(0, 180, 30)):
            phase = 2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / wavelength
            parts = [filtered(grey - grey.mean(), envelope * f(phase)) for f in (np.cos, np.sin)]
            smooth = filtered(cv2.magnitude(*parts), smoothing)
            found.append(cv2.resize(smooth, grid, interpolation=cv2.INTER_AREA))
    return np.dstack(found).reshape(*grid[::-1], len(wavelengths), 6)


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
