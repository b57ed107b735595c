"""`partial_fit` against ordinary training."""

import pickle

import numpy as np
import pandas as pd
import pytest

import harmonium as hm


def feed(model, rows, size, epochs, *more, **options):
    for first in list(range(0, len(rows), size)) * epochs:
        model.partial_fit(*(each[first : first + size] for each in (rows, *more)), **options)
    return model


@pytest.mark.parametrize("size", [13, 1500])
@pytest.mark.parametrize("real", [False, True], ids=["bits", "numbers"])
def test_the_size_of_the_chunks_does_not_matter(bits, size, real):
    rows = 100 * bits + np.random.default_rng(0).normal(0, 30, bits.shape) if real else bits
    rows[::11, 2] = np.nan
    options = {"sweeps": 2, "learning_rate": None if real else 0.5, "random_state": 0}
    whole, baseline = hm.RBM(4, epochs=20, **options).fit(rows), hm.Independent().fit(rows)
    streamed = feed(hm.RBM(4, **options), rows, size, 20)
    gain = whole.score(rows) - baseline.score(rows)
    assert gain > 1 and streamed.score(rows) > whole.score(rows) - 0.1 * gain


DEEP = {"n_components": (6, 4), "random_state": 0}


@pytest.mark.parametrize(
    "model",
    [hm.DBM(**DEEP), hm.DBN(**DEEP), hm.Helmholtz(**DEEP), hm.FullyVisible(), hm.Mixture(6, random_state=0)],
    ids=repr,
)
def test_other_families_learn_from_chunks(bits, model):
    assert feed(model, bits, 250, 60).score(bits) > hm.Independent().fit(bits).score(bits) + 2


def test_a_model_is_usable_after_any_chunk_and_after_pickling(bits):
    model, buffer = hm.RBM(4, random_state=0), bits[:5].copy()
    model.partial_fit(buffer)
    buffer[:] = np.inf
    assert model.transform(bits).shape == (1500, 4)
    before = feed(model, bits, 100, 30).score(bits)
    again = pickle.loads(pickle.dumps(model))
    assert again.score(bits) == before
    assert feed(again, bits[:60], 1, 1).score(bits) == pytest.approx(before, abs=0.1)
    with pytest.raises(ValueError, match="row 1, column 1"):
        again.partial_fit(np.full((1, 12), 0.5) + 300)
    assert again.partial_fit(bits).score(bits) > before - 0.1


def test_a_fitted_model_goes_on_from_where_it_is(bits):
    model = hm.RBM(4, epochs=40, random_state=0).fit(bits)
    before, weights = model.score(bits), model.components_
    assert feed(model, bits, 2, 1).score(bits) == pytest.approx(before, abs=0.05)
    assert not np.array_equal(weights, model.components_)


def test_a_bad_early_chunk_is_refused_at_once_and_forgotten(bits):
    model = hm.RBM(4, random_state=0).partial_fit(bits[:10])
    with pytest.raises(ValueError, match="infinite"):
        model.partial_fit(np.full((1, 12), np.inf))
    with pytest.raises(ValueError, match="weights"):
        model.partial_fit(bits[:3], sample_weight=[1])
    assert model.partial_fit(bits).info().training.rows == 1510


def test_frames_and_classes_come_in_chunks(table, classes):
    frame, y = pd.concat([table.drop(columns="id")] * 5), classes
    model = feed(hm.Classifier(hm.RBM(8, epochs=20), random_state=0), frame, 70, 10, y, classes=[0, 1, 2])
    assert model.score(frame, y) == 1
