"""Questions about a frame's columns, and dates in frames."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer

from harmonium import RBM

QUICK = {"n_components": 12, "epochs": 150, "sweeps": 2, "random_state": 0}


@pytest.fixture
def visits():
    random = np.random.default_rng(0)
    kind = random.integers(2, size=300)
    return pd.DataFrame(
        {
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(200 * kind + random.integers(30, size=300), "D"),
            "season": np.array(["winter", "summer"])[kind],
            "degrees": (20 * kind + random.normal(0, 2, 300)).round(1),
        },
        index=range(500, 800),
    )


def test_predictions_and_explanations_are_frames_with_the_rows_index(visits):
    model = RBM(**QUICK).fit(visits)
    found = model.predict_target(visits.drop(columns="degrees"), "degrees", quantiles=(0.05, 0.95))
    assert list(found) == ["predicted", "q0.05", "q0.95"]
    assert found.index.equals(visits.index)
    assert ((found.predicted > 10) == (visits.season == "summer")).all()
    chances = model.predict_target(visits, "season", probabilities=True)
    assert (chances.idxmax(axis=1) == visits.season).all()
    assert np.allclose(chances.sum(axis=1), 1)
    with pytest.raises(ValueError, match="no probabilities"):
        model.predict_target(visits, "degrees", probabilities=True)

    why = model.explain(visits.head(3).assign(degrees=90.0))
    assert (why.most_surprising == "degrees").all()
    assert (why.degrees_expected < 30).all()
    assert model.components_.shape == (12, 3)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_dates_keep_their_type_in_fills_and_samples(visits, library):
    visits.loc[500:504, "day"] = pd.NaT
    days = [None if pd.isna(day) else day.date() for day in visits.day]
    frame = visits if library == "pandas" else pl.DataFrame({"day": days, **visits.iloc[:, 1:].to_dict("list")})
    model = RBM(**QUICK).fit(frame)
    filled = model.complete(frame)
    samples = model.sample(30, fix={"degrees": ">15", "season": ["summer", "winter"]}, sweeps=50)
    assert filled["day"].dtype == samples["day"].dtype == frame["day"].dtype
    assert [day.month > 4 for day in filled["day"][:5]] == list(visits.season[:5] == "summer")
    assert min(samples["degrees"]) > 15


def test_a_weak_term_of_a_formula_is_never_solved_for():
    """Powers such as 0.006 turn up here, whose solutions would be thousands of standard deviations off."""
    whole = load_breast_cancer(as_frame=True).frame
    blank = np.random.default_rng(0).random(whole.shape) < 0.2
    filled = RBM(**QUICK).fit(whole.mask(blank)).complete(whole.mask(blank))
    assert np.mean(((filled - whole) / whole.std()).to_numpy()[blank] ** 2) < 0.5


def test_a_typed_date_that_could_be_either_way_round_is_refused(visits):
    model = RBM(**QUICK).fit(
        visits.assign(town=[f"{a}{b}ton" for a in "abcdefghijklmno" for b in "abcdefghijklmnopqrst"])
    )
    for typed in "25/07/2021", "07/25/2021":
        drawn = model.sample(5, fix={"day": typed})
        assert set(drawn.day) == {pd.Timestamp("2021-07-25")} and "town" not in drawn
    with pytest.raises(ValueError, match="the value must be"):
        model.sample(5, fix=["day>03/04/2021"])


@pytest.mark.parametrize(
    ("change", "units"),
    [
        (lambda x: x, "gaussian"),
        (lambda x: x + 4 * np.sign(x[:, :1]), "gaussian"),
        (lambda x: np.c_[x, np.exp(x[:, 0])], "ordered"),
        (lambda x: np.c_[x, x[:, 0] > 0], "ordered"),
        (lambda x: np.c_[x, np.ones(len(x))], "gaussian"),
        (lambda x: np.exp(x).reshape(-1, 2, 3), "gaussian"),
    ],
)
def test_an_array_with_skewed_or_repeated_values_is_modelled_as_a_table(change, units):
    rows = change(np.random.default_rng(0).normal(size=(400, 6)))
    assert [layer.units for layer in RBM(4, epochs=2).fit(rows).info().visible] == [units]


def test_samples_of_a_skewed_array_have_its_quantiles():
    rows = np.exp(np.random.default_rng(0).normal(size=(1000, 3)))
    samples = RBM(8, random_state=0).fit(rows).sample(2000)
    for share in 0.05, 0.5, 0.95:
        below = (samples < np.quantile(rows, share, axis=0)).mean(0)
        assert np.abs(below - share).max() < 4 * np.sqrt(share * (1 - share) * (1 / 1000 + 1 / 2000))
