"""scikit-learn's own checks, and its tools."""

import pickle

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from harmonium import DBM, DBN, RBM, Autoencoder, BernoulliRBM, Classifier, Imputer

RANDOM = "a weight and a repeated row give the same objective, but other batches and random numbers"
WEIGHTS = {f"check_sample_weight_equivalence_on_{kind}_data": RANDOM for kind in ("dense", "sparse")}
PLACED = "score_samples draws the cell to flip by a row's place, as scikit-learn's does"
ORDER = {f"check_methods_{kind}_invariance": PLACED for kind in ("subset", "sample_order")}
DEEP = {"n_components": (8, 8), "epochs": 2, "pretraining_epochs": 30}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (BernoulliRBM(), ORDER),
        (RBM(8, epochs=5), WEIGHTS),
        (Imputer(RBM(8, epochs=5)), WEIGHTS),
        *(
            (Classifier(model, epochs=60, learning_rate=0.1), WEIGHTS)
            for model in (RBM(8, epochs=20), DBN(**DEEP), DBM(**DEEP), Autoencoder(**DEEP))
        ),
    ],
    ids=lambda each: "" if isinstance(each, dict) else type(getattr(each, "model", None) or each).__name__,
)
def test_the_checks_of_scikit_learn(estimator, expected):
    results = check_estimator(estimator, expected_failed_checks=expected, on_fail=None)
    assert len(results) > 40
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_a_grid_search_in_two_processes_finds_the_larger_model(bits, backend):
    RBM(2, epochs=1).fit(bits)
    with joblib.parallel_config(backend):
        search = GridSearchCV(RBM(epochs=200, random_state=0), {"n_components": [1, 6]}, cv=2, n_jobs=2).fit(bits)
    assert search.best_params_ == {"n_components": 6}
    # One unit cannot tell three patterns apart.
    assert np.ptp(search.cv_results_["mean_test_score"]) > 1


def test_a_pipeline_fills_encodes_and_classifies(bits, classes):
    bits[::7, 3] = np.nan
    steps = Imputer(RBM(6, epochs=20), random_state=0), BernoulliRBM(6, random_state=0), LogisticRegression()
    search = GridSearchCV(make_pipeline(*steps), {"bernoullirbm__n_iter": [0, 5]}, cv=2, n_jobs=2).fit(bits, classes)
    assert search.best_score_ > 0.97
    assert pickle.loads(pickle.dumps(search)).score(bits, classes) == search.score(bits, classes)


def test_clones_are_unfitted_and_names_follow_the_frame(table):
    model = RBM(3, epochs=2, random_state=0).set_output(transform="polars").fit(table)
    assert list(model.feature_names_in_) == list(table.columns)
    assert model.transform(table).columns == list(model.get_feature_names_out()) == ["rbm0", "rbm1", "rbm2"]
    with pytest.raises(NotFittedError):
        clone(model).sample()
