"""Trains on rows that fall into groups far apart, with default settings, and compares the groups' shares among samples.

A case passes if every share is within 3 points of the training rows', and within a factor of 1.5.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from common import harmonium

ROWS = 3000
SAMPLES = 10_000
LEAST_SHARE = 0.015

# The kind of rows, the number of groups, and the flags that name the model.
CASES = [
    ("bits", 2, ""),
    ("bits", 5, ""),
    ("bits", 20, ""),
    ("spins", 8, ""),
    ("reals", 3, ""),
    ("reals", 12, ""),
    ("colours", 10, "--visible-units categorical"),
    ("counts", 4, "--visible-units counts"),
    ("incomplete bits", 6, ""),
    ("bits", 4, "--hidden-units relu"),
    ("bits", 4, "--model visible"),
    ("bits", 5, "--model dbm"),
    ("bits", 5, "--model dbn"),
]


def shares_of(groups: int) -> np.ndarray:
    """Shares that fall geometrically, to the least one."""
    above = 0.6 ** np.arange(groups)
    above -= above[-1]
    return LEAST_SHARE + (1 - groups * LEAST_SHARE) * above / above.sum()


def draw(kind: str, members: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A row for each member of a group, and each group's centre."""
    groups = members.max() + 1
    if kind == "reals":
        centres = random.normal(0, 4, (groups, 10))
        return random.normal(centres[members]), centres
    if kind == "counts":
        centres = random.dirichlet([0.1] * 100, groups)
        return random.multinomial(random.integers(20, 60, len(members)), centres[members]), centres
    colours, columns, noise = (5, 24, 0.15) if kind == "colours" else (2, 64, 0.1)
    patterns = random.integers(colours, size=(groups, columns))
    rows = patterns[members].astype(float)
    rows = np.where(random.random(rows.shape) < noise, random.integers(colours, size=rows.shape), rows)
    if kind == "incomplete bits":
        rows[random.random(rows.shape) < 0.2] = np.nan
    return (2 * rows - 1, 2 * patterns - 1) if kind == "spins" else (rows, patterns)


def nearest(kind: str, rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    if kind == "counts":
        return (rows @ np.log(centres + 1e-4).T).argmax(1)
    differences = rows[:, None] - centres
    return (differences**2 if kind == "reals" else differences != 0).sum(2).argmin(1)


def run(kind: str, groups: int, flags: str, seed: int, folder: Path) -> bool:
    random = np.random.default_rng([seed, groups])
    members = np.repeat(np.arange(groups), np.round(ROWS * shares_of(groups)).astype(int))
    rows, centres = draw(kind, random.permutation(members), random)
    np.save(folder / "rows.npy", rows.astype(np.float32))
    harmonium("train", folder / "rows.npy", *flags.split(), "--seed", seed, "-o", folder / "model")
    harmonium("sample", folder / "model", "-n", SAMPLES, "--seed", seed, "-o", folder / "samples.npy")
    wanted = np.bincount(members) / len(members)
    found = (
        np.bincount(nearest(kind, np.load(folder / "samples.npy").astype(float), centres), minlength=groups) / SAMPLES
    )
    points = 100 * np.abs(found - wanted).max()
    factor = np.exp(np.abs(np.log(found / wanted + 1e-9)).max())
    passes = bool(points <= 3 and factor <= 1.5)
    name = f"{groups} groups of {kind} {flags}"
    print(f"{name:50} seed {seed}: {points:4.1f} points, factor {factor:.2f}{'' if passes else ', FAILS'}", flush=True)
    return passes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)), help="their places in the list")
    args = parser.parse_args()
    failures = 0
    for seed in args.seeds:
        for case in args.cases:
            with tempfile.TemporaryDirectory() as folder:
                kind, groups, flags = CASES[int(case)]
                failures += not run(kind, groups, flags, seed, Path(folder))
    sys.exit(f"{failures} failed" if failures else 0)


if __name__ == "__main__":
    main()
