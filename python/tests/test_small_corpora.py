"""A few hundred documents, with more words in the vocabulary than they can pin down."""

import numpy as np
import pytest

import harmonium as hm

WORDS = 600
TOPICS = np.random.default_rng(0).dirichlet(40 / np.arange(1, WORDS + 1), 4)


def documents(count, seed):
    """Each is mostly of one topic. The words' frequencies follow Zipf's law."""
    random = np.random.default_rng(seed)
    chances = 0.3 * TOPICS.mean(0) + 0.7 * TOPICS[random.integers(4, size=count)]
    return random.multinomial(random.integers(20, 80, count), chances)


def fit(estimator, rows, seed):
    return estimator.set_params(reading={"visible_units": "counts"}, random_state=seed).fit(rows)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_corpus_beats_its_word_frequencies(seed):
    rows, new = documents(250, seed), documents(1000, 99)
    gains = fit(hm.RBM(8), rows, seed).score_samples(new) - fit(hm.Independent(), rows, seed).score_samples(new)
    assert gains.mean() > 3 * gains.std() / np.sqrt(len(gains))


def test_a_word_that_was_never_seen_counts_as_seen_once():
    rows = documents(100, 0)
    rows[:, -20:] = 0
    model = fit(hm.RBM(4), rows, 0)
    unseen = np.exp(model.score_samples(np.eye(WORDS, dtype=int)[-20:]))
    np.testing.assert_allclose(unseen.mean() * (rows.sum() + WORDS), 1, rtol=0.3)
