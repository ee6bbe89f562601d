import numpy as np
import pytest
import pywt
from scipy import signal
from skimage.feature import graycomatrix, graycoprops
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from headcount.wifi import TextureFeatures
from headcount.wifi.textures.features import replace_outliers
from headcount.wifi.textures.scalogram import band_hz, scalogram


def amplitudes(rate_hz, *, hz=7.0, seed=0):
    rng, time_s = np.random.default_rng(seed), np.arange(4 * rate_hz) / rate_hz
    waves = 5 * np.sin(2 * np.pi * hz * time_s + np.linspace(0, 2, 30)[:, None])
    spikes = 40 * (rng.random(waves.shape) < 0.003)
    return 20 + waves * time_s / 4 + rng.normal(0, 1, waves.shape) + spikes


def plain_features(raw, rate_hz):
    """The paper's steps, in the slowest and most obvious way."""
    fixed = raw.copy()
    for packet in range(raw.shape[1]):
        near = raw[:, max(packet - 25, 0) : packet + 26]
        wild = abs(raw[:, packet] - near.mean(axis=1)) > 3 * near.std(axis=1)
        fixed[wild, packet] = near.mean(axis=1)[wild]
    clean = np.array([np.convolve(row, np.ones(5) / 5, "valid") for row in fixed])
    _, sizes, parts = np.linalg.svd(clean - clean.mean(axis=1, keepdims=True), False)
    rows = []
    for hz in np.linspace(1, min(60, 0.4 * rate_hz), 60):
        deviation = 6 * rate_hz / (2 * np.pi * hz)
        along = np.arange(-np.ceil(4 * deviation), np.ceil(4 * deviation) + 1) / deviation
        wavelet = np.exp(6j * along - along**2 / 2) / np.sqrt(deviation)
        pair = [signal.convolve(sizes[k] * parts[k], wavelet, "same") for k in (0, 1)]
        rows.append(np.linalg.norm(pair, axis=0))
    decades = np.log10(np.array(rows) / clean.mean() + 1e-6)
    shares = clean / clean.mean() / 2, (decades + 2) / 4
    images = [np.clip(32 * share, 0, 31).astype(np.uint8) for share in shares]
    features = []
    for image in images:
        matrices = graycomatrix(image, [1], [0, np.pi / 4], 32, normed=True)
        for name in ("ASM", "entropy", "contrast", "correlation"):
            features += [graycoprops(matrices, name).mean(), graycoprops(matrices, name).std()]
    steps = abs(images[0][:-1, :-1].astype(int) - images[0][1:, 1:])
    p = np.unique(steps, return_counts=True)[1] / steps.size
    return [*features, (steps**2).mean(), p @ p, -p @ np.log10(p), steps.mean() / 32]


@pytest.mark.parametrize("rate_hz", [20, 50, 1000])
def test_features_equal_a_plain_version(rate_hz):
    raw = amplitudes(rate_hz)
    features = TextureFeatures(rate_hz=rate_hz).fit_transform(raw[None])
    np.testing.assert_allclose(features, [plain_features(raw, rate_hz)], rtol=1e-3, atol=1e-5)


def test_scalogram_agrees_with_pywavelets():
    sound, band = amplitudes(1000)[0] - 20, band_hz(1000, 60)[4:30]
    wavelet = f"cmor2.0-{6 / (2 * np.pi):.6f}"
    scales = pywt.frequency2scale(wavelet, band / 1000)
    theirs = abs(pywt.cwt(sound, scales, wavelet, method="fft", precision=16)[0])
    ours = np.sqrt(scalogram(sound[None], rate_hz=1000, frequencies=60)[4:30])
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.99


@pytest.mark.parametrize(("rate_hz", "packets"), [(1000, 4000), (1000, 90), (200, 800), (30, 120)])
def test_scalogram_is_the_power_of_a_plain_convolution(rate_hz, packets):
    signal = np.random.default_rng(0).normal(size=packets)
    power = scalogram(signal[None], rate_hz=rate_hz, frequencies=12)
    for row, hz in zip(power, band_hz(rate_hz, 12), strict=True):
        deviation = 6 * rate_hz / (2 * np.pi * hz)
        reach = int(np.ceil(4 * deviation))
        along = np.arange(-reach, reach + 1) / deviation
        plain = np.convolve(signal, np.exp(6j * along - along**2 / 2))[reach:-reach]
        np.testing.assert_allclose(row, abs(plain) ** 2 / deviation, atol=1e-3 * row.max())


def test_only_the_outlier_is_replaced():
    raw = np.tile([9.0, 11.0], (1, 100))
    raw[0, 100] = 62
    clean = replace_outliers(raw)
    assert np.flatnonzero(clean != raw).tolist() == [100]
    assert clean[0, 100] == pytest.approx(raw[0, 75:126].mean())


def test_works_in_a_scikit_learn_pipeline():
    windows = np.array([amplitudes(50, hz=2 + 4 * (i % 2), seed=i) for i in range(70)])
    pipeline = clone(make_pipeline(TextureFeatures(rate_hz=50), LinearDiscriminantAnalysis()))
    classes = np.arange(70) % 2
    assert pipeline.fit(windows[:60], classes[:60]).score(windows[60:], classes[60:]) == 1
    assert len(set(pipeline[0].get_feature_names_out())) == 20


def test_gain_changes_no_feature():
    first, second = TextureFeatures(50).transform([amplitudes(50), 8 * amplitudes(50)])
    np.testing.assert_allclose(first, second, rtol=1e-3)


@pytest.mark.parametrize("value", [0, 7])
@pytest.mark.parametrize("subcarriers", [1, 30])
def test_a_still_signal_has_finite_features(value, subcarriers):
    assert np.isfinite(TextureFeatures(50).transform(np.full((1, subcarriers, 200), value))).all()


@pytest.mark.parametrize(
    ("options", "windows", "cause"),
    [
        ((0,), np.ones((1, 30, 200)), "rate_hz"),
        ((50, 0), np.ones((1, 30, 200)), "frequencies"),
        ((50,), np.ones((30, 200)), "shape"),
        ((50,), np.ones((1, 30, 4)), "more than 5 packets"),
        ((50,), np.ones((1, 30, 200), complex), "abs"),
        ((50,), np.full((1, 30, 200), np.nan), "NaN"),
    ],
)
def test_bad_input_names_its_cause(options, windows, cause):
    with pytest.raises(ValueError, match=cause):
        TextureFeatures(*options).transform(windows)
