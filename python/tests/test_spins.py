"""Spins and neurons: graphs, couplings in spin terms, dimod's table, and the report's statistics beyond pairs."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harmonium as hm

RING = [(0, 1), (1, 2), (2, 3), (3, 4), (0, 4)]
STATES = np.array(list(itertools.product([-1, 1], repeat=5)))


@pytest.fixture
def spins():
    log_f = 0.3 * STATES[:, 0] + sum(0.5 * STATES[:, i] * STATES[:, j] for i, j in RING)
    return np.random.default_rng(0).choice(STATES, 3000, p=np.exp(log_f) / np.exp(log_f).sum())


def test_every_form_of_a_graph_couples_the_same_pairs(spins, command):
    matrix = np.zeros((5, 5))
    matrix[tuple(np.transpose(RING))] = 1
    np.save("matrix.npy", matrix + matrix.T)
    np.save("pairs.npy", RING)
    Path("zero.txt").write_text("".join(f"{i} {j}\n" for i, j in RING))
    Path("one.csv").write_text("source;target;weight\n\n" + "".join(f"{j + 1};{i + 1};0,5\n" for i, j in RING))
    named = [("abcde"[i], "abcde"[j]) for i, j in RING]
    Path("names.csv").write_text("".join(f"{a},{b.upper()}\n" for a, b in named))
    Path("headed.csv").write_text("from,to\n" + Path("names.csv").read_text())
    pd.DataFrame(RING, columns=["i", "j"]).to_csv("indexed.csv")
    frame = pd.DataFrame(spins, columns=list("abcde"))
    files = ["matrix.npy", "pairs.npy", "zero.txt", "one.csv", "names.csv", "headed.csv", "indexed.csv"]
    for edges in RING, matrix, named, *files:
        couplings = hm.FullyVisible(objective="pseudo", edges=edges).fit(frame).parameters_["visible_weights"]
        np.testing.assert_array_equal(couplings != 0, matrix + matrix.T, str(edges))
    for edges, cause in ([(0, 5)], "the data has 5 columns"), ([("a", "z")], "`z`"), ([(2, 2)], "no two different"):
        with pytest.raises(ValueError, match=cause):
            hm.FullyVisible(edges=edges).fit(frame)


def test_inspect_and_dimods_table_have_the_spins_own_parameters(spins, command):
    model = hm.FullyVisible(objective="pseudo", l1=0.05).fit(spins)
    fields, couplings = (model.parameters_[name] for name in ("visible_bias", "visible_weights"))
    shown = model.inspect()
    assert "pixel" not in shown.explanation
    for unit in shown.units:
        site = int(unit.unit) - 1
        assert unit.field == pytest.approx(fields[site], abs=1e-5)
        listed = {int(each.name) - 1: each.weight for each in unit.weights}
        assert listed == pytest.approx({other: value for other, value in enumerate(couplings[site]) if value})

    model.export("spins.coo")
    assert Path("spins.coo").read_text().startswith("# vartype=SPIN\n")
    lines = np.loadtxt("spins.coo")
    assert len(lines) == 5 + np.count_nonzero(couplings) // 2 < 15
    energy = sum(value * STATES[:, int(i)] * (1 if i == j else STATES[:, int(j)]) for i, j, value in lines)
    for own in model, hm.import_weights("spins.coo"):
        np.testing.assert_allclose(own.score_samples(STATES), -energy - np.logaddexp.reduce(-energy), atol=1e-4)


def test_the_report_of_plain_bits_shows_their_joint_activity(spins):
    page = hm.FullyVisible(objective="pseudo").fit(spins > 0).report(spins > 0, steps=20).html
    assert "Joint activity" in page and "Pearson, triplet correlations" in page
