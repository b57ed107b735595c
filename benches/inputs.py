"""Scores what models of several inputs have written. Arrays are FILE.npy or FILE.npz:NAME."""

import argparse
import csv
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from common import read_array


def mean_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """Over the classes that some row has."""
    return average_precision_score(truth[:, truth.any(0)], scores[:, truth.any(0)])


def codes(*files: str) -> None:
    """The labels of TRAIN VALID TEST, then their codes, and any other codes of TEST.

    There is a logistic regression for each class, with its penalty chosen on VALID.
    """
    labels, rows = list(map(read_array, files[:3])), list(map(read_array, files[3:]))
    rows = [(each - rows[0].mean(0)) / rows[0].std(0).mean() for each in rows]

    def scores(penalty: float) -> list[np.ndarray]:
        models = [LogisticRegression(C=1 / penalty, max_iter=300).fit(rows[0], own) for own in labels[0].T]
        return [np.transpose([model.decision_function(each) for model in models]) for each in rows[1:]]

    found = [scores(penalty) for penalty in (30, 100, 300, 1000)]
    best = max(found, key=lambda each: mean_precision(labels[1], each[0]))
    for name, truth, own in zip(files[4:], [labels[1]] + [labels[2]] * len(best), best, strict=False):
        early = np.take_along_axis(truth, np.argsort(-own, axis=0)[:50], 0).mean()
        print(f"{Path(name).stem}: MAP {mean_precision(truth, own):.3f}, precision at 50 {early:.3f}")


def tags(guesses: str, truth: str, training: str) -> None:
    """How often a row's five likeliest tags are right, beside the five commonest in training."""
    true = read_array(truth)
    own = np.take_along_axis(true, np.argsort(-read_array(guesses), axis=1)[:, :5], 1).mean()
    common = true[:, np.argsort(-read_array(training).sum(0, dtype=int))[:5]].mean()
    print(f"right: {own:.1%}; the commonest: {common:.1%}; {own / common:.2f} times")


def tag_tables(guesses: str, truth: str, training: str) -> None:
    """The same for tables of files and tags, with the folder of training pictures. Pictures with no tags are left out."""
    made, true = (
        {row[0]: set(row[1].replace(",", " ").split()) for row in read_lines(each)} for each in (guesses, truth)
    )
    counts = Counter(tag for file in sorted(Path(training).iterdir()) for tag in sorted(true[file.name]))
    common, files = {tag for tag, _ in counts.most_common(5)}, [file for file in made if true[file]]
    own, usual = (
        sum(len(true[file] & (each or made[file])) for file in files) / 5 / len(files) for each in (None, common)
    )
    print(f"right: {own:.1%}; the commonest: {usual:.1%}; {own / usual:.2f} times")


def matches(table: str, labels: str) -> None:
    """For a search among the rows that the queries came from: how many matches are of the query's class."""
    classes = read_array(labels)
    pairs = np.array([[int(row[0]), int(row[2])] for row in read_lines(table)]) - 1
    own, chance = np.mean(classes[pairs[:, 0]] == classes[pairs[:, 1]]), np.mean(classes == classes[:, None])
    print(f"of the query's class: {own:.1%}; by chance: {chance:.1%}; {own / chance:.1f} times")


def analogies(made: str, wanted: str, new: str) -> None:
    """The share of pictures that are exactly right, and their correlation with the wanted ones."""
    guess, truth, before = (each.reshape(len(each), -1).astype(float) for each in map(read_array, (made, wanted, new)))

    def correlation(rows: np.ndarray) -> float:
        return float(np.nanmean([np.corrcoef(*pair)[0, 1] for pair in zip(rows, truth, strict=True)]))

    print(f"every pixel right: {np.mean((guess == truth).all(1)):.1%}", end="; ")
    print(f"correlation {correlation(guess):.3f}, and {correlation(before):.3f} if nothing is changed")


def read_lines(path: str) -> list[list[str]]:
    return list(csv.reader(Path(path).read_text().splitlines()))[1:]


def main() -> None:
    jobs: list[Callable[..., None]] = [codes, tags, tag_tables, matches, analogies]
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for job in jobs:
        command = commands.add_parser(job.__name__, help=job.__doc__)
        command.add_argument("files", nargs="+")
        command.set_defaults(job=job)
    args = parser.parse_args()
    args.job(*args.files)


if __name__ == "__main__":
    main()
