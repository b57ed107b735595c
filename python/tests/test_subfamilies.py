"""An alignment of subfamilies that lie far apart, whose shares swing by tens of nats during training."""

import numpy as np

import harmonium as hm

LETTERS = np.array(list("ACDEFGHIKLMNPQRSTVWY"))
SUBFAMILIES, SITES, ROWS = 8, 60, 1200


def test_a_default_rbm_comes_near_the_true_likelihood(tmp_path):
    random = np.random.default_rng(0)
    shape = (SUBFAMILIES, SITES)
    chances = 0.65 * np.eye(20)[random.integers(20, size=shape)] + 0.35 * random.dirichlet([0.3] * 20, shape)
    own = chances[random.integers(SUBFAMILIES, size=ROWS + 300)]
    drawn = random.multinomial(1, own).argmax(2)
    for name, rows in ("train", drawn[:ROWS]), ("test", drawn[ROWS:]):
        (tmp_path / f"{name}.fasta").write_text("".join(f">s\n{''.join(LETTERS[row])}\n" for row in rows))
    truth = np.log(np.take_along_axis(own, drawn[..., None], 2))[ROWS:].sum(1).mean() - np.log(SUBFAMILIES)

    model = hm.RBM(random_state=0).fit(tmp_path / "train.fasta")
    # Even the true form of model loses half a nat for each parameter, shared among the training rows (Akaike, 1974).
    least_loss = SUBFAMILIES * SITES * (len(LETTERS) - 1) / (2 * ROWS)
    assert 0 < truth - model.score(tmp_path / "test.fasta") < 1.5 * least_loss
