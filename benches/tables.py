"""Harmonium, with no options, beside specialist tools on tables. All run on one thread.

Each folder holds train.csv.gz and test.csv.gz. A line of JSON is printed for each table and method, with CPU seconds and:

rmse, error   of the fills of a fifth of the test cells: in standard deviations for numbers, and a rate for categories
coverage      the share of continuous values that lie within their predicted 90% intervals
detection     the AUC of boosted trees that tell held-out rows from samples; 0.5 is ideal, and small tables vary by 0.05
copies        the share of the samples that are training rows
auc           of the rows' scores, where the test file has a column `anomaly`
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import json
import shlex
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from common import harmonium
from table_peers import Cart, Forests, Miceforest, Neighbours, as_floats, numbers

Figures = dict[str, float]

UNSCORED = ["year", "tailnum", "time_hour"]
"""The columns of `flights` that the peers cannot take: a constant, an id and a timestamp."""

CONTINUOUS = 40
"""A column counts as continuous if it has so many values, and none fills a tenth of the rows."""


class Harmonium:
    def __init__(self, train: pd.DataFrame, options: list[str]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.model, self.given, self.made = (
            Path(self.folder.name, name) for name in ("model.safetensors", "in.csv", "out.csv")
        )
        harmonium("train", self.put(train), "-o", self.model, "--threads", 1, *options)

    def put(self, frame: pd.DataFrame) -> Path:
        frame.to_csv(self.given, index=False, float_format="%.9g")
        return self.given

    def get(self, command: str, *arguments: object) -> pd.DataFrame:
        harmonium(command, self.model, *arguments, "-o", self.made, "--threads", 1)
        return pd.read_csv(self.made)

    def fill(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self.get("complete", self.put(frame))

    def interval(self, frame: pd.DataFrame, name: str) -> np.ndarray:
        return (
            self.get("predict", self.put(frame), "--target", name, "--quantiles", "0.05,0.95").iloc[:, -2:].to_numpy()
        )

    def sample(self, count: int) -> pd.DataFrame:
        return self.get("sample", "-n", count)

    def oddness(self, frame: pd.DataFrame) -> np.ndarray:
        # All rows share one Z, so a short run ranks them as a long one does.
        return -self.get("evaluate", self.put(frame), "--method", "ais", "--steps", 100).iloc[:, -1].to_numpy()


def imputation(model: Any, train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    hidden = (np.random.default_rng(0).random(test.shape) < 0.2) & test.notna()
    filled = model.fill(test.mask(hidden))
    rmse = {
        name: ((filled[name] - test[name])[hidden[name]] ** 2).mean() ** 0.5 / train[name].std()
        for name in numbers(train)
    }
    errors = [(filled[name] != test[name])[hidden[name]].mean() for name in train if name not in rmse]
    return {"rmse": pd.Series(rmse).mean()} | ({"error": float(np.mean(errors))} if errors else {})


def intervals(model: Any, train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    inside = []
    for name in numbers(train):
        if train[name].nunique() >= CONTINUOUS and train[name].value_counts(normalize=True).max() < 0.1:
            known = test.dropna(subset=name).head(500)
            low, high = model.interval(known, name).T
            # A value that the others fix has no interval.
            inside += list(known[name].between(low, high)[low < high])
    return {"coverage": float(np.mean(inside))} if inside else {}


def synthesis(model: Any, train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    made, real, seen = (as_floats(frame[list(train)], train) for frame in (model.sample(len(train)), test, train))
    # Only whole rows are compared, so that missing values give nothing away.
    whole = [rows[~np.isnan(rows).any(1)] for rows in (real, made)]
    count = min(map(len, whole))
    labels = np.repeat([0, 1], count)
    trees = LGBMClassifier(n_jobs=1, verbose=-1, random_state=0, min_child_weight=0.1, reg_lambda=1)
    guesses = cross_val_predict(
        trees, np.vstack([rows[:count] for rows in whole]), labels, cv=3, method="predict_proba"
    )
    known = set(map(bytes, seen))
    return {
        "detection": roc_auc_score(labels, guesses[:, 1]),
        "copies": float(np.mean([bytes(row) in known for row in made])),
    }


def anomalies(model: Any, train: pd.DataFrame, test: pd.DataFrame) -> Figures:
    return {"auc": roc_auc_score(test["anomaly"], model.oddness(test[list(train)]))}


def read(folder: Path, rows: int, validation: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    train, test = (pd.read_csv(folder / f"{part}.csv.gz") for part in ("train", "test"))
    train = train.drop(columns=UNSCORED if folder.name == "flights" else [])
    if "anomaly" in test:
        return train.head(rows), test
    if validation:
        rows = min(rows, 3 * len(train) // 4)
        test = train.iloc[rows:].reset_index(drop=True)
    return train.head(rows), test.head(2000)[list(train)]


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def score(kind: Callable[..., Any], train: pd.DataFrame, test: pd.DataFrame, options: list[str]) -> Figures:
    every = (
        {"oddness": anomalies}
        if "anomaly" in test
        else {"fill": imputation, "interval": intervals, "sample": synthesis}
    )
    jobs = {method: job for method, job in every.items() if hasattr(kind, method)}
    if not jobs:
        return {}
    start = cpu_seconds()
    model = kind(train, options) if kind is Harmonium else kind(train)
    figures = {"train_cpu": cpu_seconds() - start}
    for method, job in jobs.items():
        start = cpu_seconds()
        figures |= job(model, train, test)
        figures[f"{method}_cpu"] = cpu_seconds() - start
    return {name: round(float(figure), 3) for name, figure in figures.items()}


def main() -> None:
    warnings.filterwarnings("ignore")
    methods = {kind.__name__: kind for kind in (Harmonium, Forests, Miceforest, Cart, Neighbours)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--methods", default=",".join(methods))
    parser.add_argument("--rows", type=int, default=5000, help="the most training rows")
    parser.add_argument("--validation", action="store_true", help="score spare training rows, for tuning")
    parser.add_argument("--options", default="", help="for `harmonium train`")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        train, test = read(folder, arguments.rows, arguments.validation)
        for name in arguments.methods.split(","):
            if figures := score(methods[name], train, test, shlex.split(arguments.options)):
                print(json.dumps({"table": folder.name, "method": name} | figures), flush=True)


if __name__ == "__main__":
    main()
