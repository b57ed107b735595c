"""Grey pictures are learned as bits, and come back grey."""

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit

import harmonium as hm

RAMP = np.linspace(-1, 1, 8)


def ramps(count, seed=0):
    """Smooth 8 × 8 pictures, each with a slope of its own across and down."""
    across, down = np.random.default_rng(seed).uniform(-1, 1, (2, count, 1, 1))
    return (255 * expit(across * RAMP + down * RAMP[:, None])).round().astype(np.uint8)


def distance_from_ramps(levels):
    """The root mean square of what no plane explains."""
    planes = np.c_[np.ones(64), np.tile(RAMP, 8), RAMP.repeat(8)]
    levels = np.reshape(levels, (-1, 64))
    return np.std(levels - levels @ planes @ np.linalg.pinv(planes))


@pytest.fixture(scope="module")
def model():
    return hm.RBM(16, random_state=0).fit(ramps(500))


def test_a_sample_is_the_chances_of_its_bits_given_their_hidden_means(model):
    bits = model.sample(50, bits=True)
    assert set(np.unique(bits)) == {0, 1}
    hidden = expit(bits @ model.components_.T + model.intercept_hidden_)
    np.testing.assert_allclose(
        model.sample(50), expit(hidden @ model.components_ + model.intercept_visible_), atol=1e-4
    )


def test_a_held_pixel_stays(model):
    samples = model.sample(5, fix=["3=1"])
    assert (samples == 1).all(0).nonzero()[0].tolist() == [2]


@pytest.mark.parametrize("family", [hm.RBM(8), hm.DBM((8, 4)), hm.DBN((8, 8)), hm.Mixture(4), hm.FullyVisible()])
def test_samples_of_smooth_pictures_are_smooth(family):
    samples = family.set_params(epochs=30, random_state=0).fit(ramps(1000)).sample(30)
    # Bits would be about 0.47 from any plane.
    assert distance_from_ramps(samples) < 0.15


def test_one_of_several_inputs_is_grey_and_the_other_stays_bits():
    pictures = ramps(300)
    corners = pictures[:, [0, 0, 7], [0, 7, 0]] > 127
    both = hm.Multimodal((8, 8), pretraining_epochs=20, epochs=5, random_state=0)
    both.fit({"corners": corners, "image": pictures})
    assert distance_from_ramps(both.sample(20, input="image")) < 0.15
    assert set(np.unique(both.sample(20, input="corners"))) == {0, 1}


@pytest.mark.parametrize(("edge", "is_grey"), [(128, True), (255, False)])
def test_strokes_are_bits_in_an_array_and_as_grey_as_the_data_in_a_picture(edge, is_grey):
    rows = np.arange(300) % 6 + 1
    strokes = np.zeros((300, 8, 8), np.uint8)
    strokes[np.arange(300), rows], strokes[np.arange(300), rows + 1] = 255, edge
    samples = hm.RBM(8, epochs=30, random_state=0).fit(strokes).sample(16, output="drawn.png")
    assert set(np.unique(samples)) == {0, 1}
    # Black, white, and the lines between the tiles.
    assert (len(np.unique(Image.open("drawn.png"))) > 3) == is_grey


def test_drawn_completions_are_as_smooth_as_the_rest(model):
    whole = ramps(20, seed=1).reshape(20, 64) / 255
    halves = np.where(np.arange(64) < 32, whole, np.nan)
    draws = np.array(model.complete(halves, draws=2))
    np.testing.assert_allclose(draws[:, :, :32], [whole[:, :32]] * 2, atol=1e-6)
    assert distance_from_ramps(draws) < 0.1
    assert (draws[0] != draws[1]).any(1).all()


def test_denoising_smooth_pictures_beats_their_reconstruction(model):
    clean = ramps(200, seed=1)
    noisy = np.random.default_rng(2).normal(clean, 20).clip(0, 255).round().astype(np.uint8)
    rebuilt = 255 * expit(model.transform(noisy) @ model.components_ + model.intercept_visible_)
    errors = [(own.reshape(clean.shape).astype(float) - clean) ** 2 for own in (rebuilt, model.denoise(noisy))]
    gains = (errors[0] - errors[1]).mean((1, 2))
    assert gains.mean() > 3 * gains.std() / np.sqrt(len(gains))
