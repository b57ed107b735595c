"""Draws models, and compares the default AIS and RAISE with their exact likelihood.

Every third has 500 columns or more. It either has few hidden units, or is made of separate blocks whose likelihoods add up.

An estimate covers the truth if that lies between the two figures, each widened by three of its errors.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from common import harmonium

ROWS = 300
KINDS = ["random", "trained", "wide", "many-moded", "trained", "blocks"]
BLOCKS = 8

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


WIDE = ["--hidden 10", "--hidden 10 --sampler cd --sweeps 1", "--hidden 10 --sampler pcd"]


def clustered(kind: str, random: np.random.Generator) -> np.ndarray:
    """Rows around a few centres, of unequal shares."""
    count = random.integers(2, 7)
    columns = {"few bits": 14, "block": 64, "wide": int(random.integers(500, 600))}.get(
        kind, int(random.integers(16, 40))
    )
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


def make_trained(data: str, flags: str, random: np.random.Generator, folder: Path) -> str:
    for name, rows in zip(("train", "test"), np.split(clustered(data, random).astype(np.float32), 2), strict=True):
        np.save(folder / f"{name}.npy", rows)
    harmonium("train", folder / "train.npy", *flags.split(), "--seed", random.integers(1000), "-o", folder / "model")
    return f"{data} {flags}"


def exact_likelihood(folder: Path) -> float:
    found = harmonium("evaluate", folder / "model", folder / "test.npy", "--method", "exact")
    return float(found["log_likelihood"]["exact"]["value"])


def make_blocks(flags: str, random: np.random.Generator, folder: Path) -> float:
    """Joins small models, each trained on columns of its own, and returns the exact likelihood."""
    blocks = []
    exact = 0.0
    for _ in range(BLOCKS):
        make_trained("block", f"--hidden 4 --epochs 150 {flags}", random, folder)
        exact += exact_likelihood(folder)
        harmonium("export", folder / "model", "-o", folder / "plain.npz")
        blocks.append(
            {**np.load(folder / "plain.npz"), **{own: np.load(folder / f"{own}.npy") for own in ("train", "test")}}
        )
    joined = {
        name: np.hstack([block[name] for block in blocks]) for name in ("visible_bias", "hidden_bias", "train", "test")
    }
    joined["weights"] = np.vstack(
        [np.kron(place, block["weights"]) for place, block in zip(np.eye(BLOCKS), blocks, strict=True)]
    )
    for own in "train", "test":
        np.save(folder / f"{own}.npy", joined.pop(own))
    np.savez(folder / "plain.npz", allow_pickle=False, **joined)
    harmonium("import", folder / "plain.npz", "--data", folder / "train.npy", "-o", folder / "model")
    return exact


def make(kind: str, number: int, seed: int, folder: Path) -> tuple[str, float]:
    """Writes `model` and its `test.npy`, and returns their name and their exact likelihood."""
    random = np.random.default_rng([seed, number])
    if kind == "blocks":
        flags = ["", "--sampler cd --sweeps 1"][number // len(KINDS) % 2]
        return flags, make_blocks(flags, random, folder)
    if kind == "wide":
        name = make_trained(kind, WIDE[number // len(KINDS) % len(WIDE)], random, folder)
    elif kind == "trained":
        name = make_trained(*TRAINED[number // 3 % len(TRAINED)], random, folder)
    else:
        name = make_drawn(kind, random, folder)
    return name, exact_likelihood(folder)


def make_drawn(kind: str, random: np.random.Generator, folder: Path) -> str:
    model, train, test = (folder / each for each in ("model", "train.npy", "test.npy"))
    name, arrays = drawn(kind == "many-moded", random)
    np.savez(folder / "plain.npz", allow_pickle=False, **arrays)
    harmonium("import", folder / "plain.npz", "-o", model)
    for own, path in enumerate((train, test)):
        harmonium("sample", model, "-n", ROWS, "--sampler", "anneal", "--sweeps", 500, "--seed", own, "-o", path)
    harmonium("import", folder / "plain.npz", "--data", train, "-o", model)
    return name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=300)
    parser.add_argument("--first", type=int, default=0, help="the number of the first model")
    parser.add_argument("--seed", type=int, default=0)
    args, tally = parser.parse_args(), Counter[tuple[str, str]]()
    for number in range(args.first, args.first + args.models):
        kind = KINDS[number % len(KINDS)]
        with tempfile.TemporaryDirectory() as folder:
            name, exact = make(kind, number, args.seed, Path(folder))
            found = harmonium(
                "evaluate", Path(folder, "model"), Path(folder, "test.npy"), "--seed", number, "--method", "ais,raise"
            )
        both = found["log_likelihood"].values()
        covers = (
            min(own["value"] - 3 * own["error"] for own in both)
            <= exact
            <= max(own["value"] + 3 * own["error"] for own in both)
        )
        agrees = found["verdict"] == "agree"
        for group in kind, "all":
            outcomes = {"models": True, "agree": agrees, "covered": agrees and covers}
            tally.update((group, outcome) for outcome, holds in outcomes.items() if holds)
        if not (agrees and covers):
            figures = ", ".join(f"{own['value'] - exact:+.4f} ± {own['error']:.4f}" for own in both)
            print(f"{number}, {kind}, {name}: {found['verdict']}; off by {figures}", flush=True)
    for group in *sorted(set(KINDS)), "all":
        print(f"{group}:", ", ".join(f"{tally[group, what]} {what}" for what in ("models", "agree", "covered")))


if __name__ == "__main__":
    main()
