"""Draws small models, and compares the default AIS and RAISE with their exact likelihood.

An estimate covers the truth if that lies between the two figures, each widened by three of its errors.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from common import harmonium

ROWS = 300
KINDS = ["random", "many-moded", "trained"]

# The data, and how a model of it is trained.
TRAINED = [
    ("bits", "--hidden 12"),
    ("bits", "--hidden 12 --sampler cd --sweeps 1"),
    ("bits", "--hidden 8 --hidden-units spin"),
    ("few bits", "--hidden 4 --hidden-units relu"),
    ("few bits", "--hidden 4 --hidden-units drelu"),
    ("reals", "--hidden 10"),
    ("colours", "--hidden 10 --visible-units categorical"),
    ("counts", "--hidden 6 --visible-units counts"),
    ("few bits", "--model visible"),
    ("bits", "--model mixture --hidden 6"),
    ("bits", "--model dbm --hidden 8,6"),
    ("bits", "--model dbn --hidden 8,6"),
]


def clustered(kind: str, random: np.random.Generator) -> np.ndarray:
    """Rows around a few centres, of unequal shares."""
    count, columns = random.integers(2, 7), 14 if kind == "few bits" else random.integers(16, 40)
    cluster, noise = random.choice(count, 2 * ROWS, p=random.dirichlet([2] * count)), random.uniform(0.02, 0.2)
    if kind == "reals":
        return random.normal(random.normal(size=(count, columns))[cluster], 4 * noise)
    if kind == "counts":
        return random.multinomial(random.integers(3, 12, 2 * ROWS), random.dirichlet([0.3] * columns, count)[cluster])
    colours = 4 if kind == "colours" else 2
    rows = random.integers(colours, size=(count, columns))[cluster]
    return np.where(random.random(rows.shape) < 2 * noise, random.integers(colours, size=rows.shape), rows)


def drawn(many_moded: bool, random: np.random.Generator) -> tuple[str, dict[str, np.ndarray]]:
    """Plain weights. Those with many modes are a Hopfield net's, with a hidden unit for each pattern."""
    units = str(random.choice(["binary", "spin", "gaussian", "categorical", "deep"]))
    columns, hidden, scale = random.integers(12, 40), random.integers(4, 13), 10 ** random.uniform(-1, 0.5)
    shape = (columns, 3) if units == "categorical" else (columns,)
    weights = scale * random.normal(size=(*shape, hidden))
    if many_moded:
        scale = random.uniform(0.5, 2)
        weights = scale * np.sign(weights)
    weights /= {"gaussian": 3, "spin": 2}.get(units, 1)
    arrays = {
        "weights": weights,
        "visible_bias": random.normal(0, 0.3, shape),
        "hidden_bias": random.normal(0, 0.3, hidden),
    }
    if many_moded:
        # No unit then prefers a value, so that the modes have like shares.
        arrays["visible_bias"] = 0.3 * arrays["visible_bias"] - weights.sum(-1) / 2
        mean = {"categorical": 1 / 3, "spin": 0, "gaussian": 0}.get(units, 1 / 2)
        arrays["hidden_bias"] -= mean * weights.reshape(-1, hidden).sum(0)
    if units == "deep":
        arrays |= {"weights_2": scale * random.normal(size=(hidden, 5)), "hidden_bias_2": random.normal(0, 0.3, 5)}
    arrays |= {"gaussian": {"sigma": np.ones(columns)}, "spin": {"visible_spin": np.ones(1)}}.get(units, {})
    return f"{units}, scale {scale:.2f}", arrays


def make(kind: str, number: int, seed: int, folder: Path) -> str:
    """Writes `model` and its `test.npy`."""
    random, (model, train, test) = (
        np.random.default_rng([seed, number]),
        (folder / each for each in ("model", "train.npy", "test.npy")),
    )
    if kind == "trained":
        data, flags = TRAINED[number // 2 % len(TRAINED)]
        for path, rows in zip((train, test), np.split(clustered(data, random).astype(np.float32), 2), strict=True):
            np.save(path, rows)
        harmonium("train", train, *flags.split(), "--no-monitor", "--seed", number, "-o", model)
        return f"{data} {flags}"
    name, arrays = drawn(kind == "many-moded", random)
    np.savez(folder / "plain.npz", allow_pickle=False, **arrays)
    harmonium("import", folder / "plain.npz", "-o", model)
    for own, path in enumerate((train, test)):
        harmonium("sample", model, "-n", ROWS, "--sampler", "anneal", "--sweeps", 500, "--seed", own, "-o", path)
    harmonium("import", folder / "plain.npz", "--data", train, "-o", model)
    return name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args, tally = parser.parse_args(), Counter[tuple[str, str]]()
    for number in range(args.models):
        kind = KINDS[2 if number % 2 else number // 2 % 2]
        with tempfile.TemporaryDirectory() as folder:
            name = make(kind, number, args.seed, Path(folder))
            evaluate = ["evaluate", Path(folder, "model"), Path(folder, "test.npy"), "--seed", number, "--method"]
            exact, found = (
                harmonium(*evaluate, "exact")["log_likelihood"]["exact"]["value"],
                harmonium(*evaluate, "ais,raise"),
            )
        both = found["log_likelihood"].values()
        covers = (
            min(own["value"] - 3 * own["error"] for own in both)
            <= exact
            <= max(own["value"] + 3 * own["error"] for own in both)
        )
        agrees = found["verdict"] == "agree"
        for group in kind, "all":
            tally.update({(group, "models"): 1, (group, "agree"): agrees, (group, "covered"): agrees and covers})
        if not (agrees and covers):
            figures = ", ".join(f"{own['value'] - exact:+.4f} ± {own['error']:.4f}" for own in both)
            print(f"{number}, {kind}, {name}: {found['verdict']}; off by {figures}", flush=True)
    for group in *KINDS, "all":
        print(f"{group}:", ", ".join(f"{tally[group, what]} {what}" for what in ("models", "agree", "covered")))


if __name__ == "__main__":
    main()
