"""Time to quality: how soon harmonium reaches the held-out likelihood that the best peer reaches in a given time.

The peer is the faster of PyTorch and JAX, with settings from a search of short runs that is not counted. Harmonium gets only its
number of epochs, and is timed as a whole command. One `evaluate` scores every model, by the lower of AIS and RAISE. Each run is a
schedule of its own, so our time is interpolated between two of them.
"""

import argparse
import math
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from common import harmonium, read_alignment, read_pictures
from family_peers import sequence_weights
from quality_peers import LIBRARIES, Settings, train

HELD_OUT = 1000
BINS = 16


@dataclass
class Job:
    units: str
    hidden: int
    """Where the search for the peer's hidden units begins."""
    rows: np.ndarray
    """The training rows, as the peers take them."""
    files: list[Path]
    """The training rows and the held-out ones."""
    reading: tuple[str, ...] = ()


def parted(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(np.random.default_rng(0).permutation(rows), [len(rows) - HELD_OUT])


def saved(parts: list[np.ndarray], folder: Path) -> list[Path]:
    files = [folder / "train.npy", folder / "held_out.npy"]
    for file, rows in zip(files, parts, strict=True):
        np.save(file, rows)
    return files


def pictures(path: str, folder: Path) -> Job:
    parts = parted(read_pictures(path))
    return Job("binary", 500, parts[0] / np.float32(255), saved(parts, folder))


def table(path: str, folder: Path) -> Job:
    """The peers have no unit for a table's numbers, so both sides get bins, and the commonest categories."""

    def coded(column: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(column):
            return pd.cut(column.rank(method="min"), BINS, labels=False).fillna(0)
        places = {value: place for place, value in enumerate(column.value_counts().index[: BINS - 1])}
        return column.map(places).fillna(BINS - 1)

    parts = parted(pd.read_csv(path).apply(coded).to_numpy(np.uint8))
    rows = np.eye(BINS, dtype=np.float32)[parts[0]].transpose(0, 2, 1)
    return Job("potts", 100, rows, saved(parts, folder), ("--visible-units", "categorical"))


def family(path: str, folder: Path) -> Job:
    """Relatives stay on one side of the split, or learning by heart would win. The peer's rows are repeated by their weights."""
    harmonium("split", path, "--valid", 0, "--test", 0.1, "-o", folder)
    files = [next(folder.glob(f"{part}.*")) for part in ("train", "test")]
    rows = read_alignment(files[0])
    ends = np.round(np.cumsum(4 * sequence_weights(rows))).astype(int)
    return Job("potts", 200, rows.repeat(np.diff(ends, prepend=0), axis=0).transpose(0, 2, 1), files)


def documents(path: str, folder: Path) -> Job:
    """With the log counts of Salakhutdinov and Hinton (2009)."""
    counts = np.log1p(load_svmlight_file(path)[0].toarray()).round().astype(np.float32)
    parts = parted(counts[counts.any(1)])
    files = [folder / "train.svm", folder / "held_out.svm"]
    for file, rows in zip(files, parts, strict=True):
        dump_svmlight_file(rows, np.zeros(len(rows)), str(file), zero_based=False)
    return Job("counts", 50, parts[0], files, ("--visible-units", "counts"))


def score(job: Job, model: Path) -> float:
    """The log-likelihood, or for documents minus the perplexity."""
    found = harmonium("evaluate", model, job.files[1], "--steps", 1000, "--start", "groups")
    if job.units == "counts":
        return -max(float(own["value"]) for own in found["perplexity"].values())
    return float(min(own["value"] for own in found["log_likelihood"].values()))


def run_peer(job: Job, library: str, settings: Settings, seconds: float) -> float:
    p, _ = train(library, job.units, job.rows, settings, seconds)
    arrays = {"weights": p["w"], "visible_bias": p["b"], "hidden_bias": p["c"]}
    if job.units == "potts":
        arrays |= {"weights": p["w"].reshape(*p["b"].shape, -1).transpose(1, 0, 2), "visible_bias": p["b"].T}
    if job.units == "counts":
        arrays["visible_counts"] = np.ones(1)
    plain, model = (job.files[0].with_name(name) for name in ("plain.npz", "peer"))
    np.savez(plain, allow_pickle=False, **arrays)
    harmonium("import", plain, "--data", job.files[0], *job.reading, "-o", model)
    return score(job, model)


def best_peer(job: Job, seconds: float) -> tuple[str, Settings, float]:
    """Changes one setting at a time, for as long as runs of a sixth of the length gain by it."""
    best = Settings(job.hidden, sweeps=2, rate=0.005, decay=1 / len(job.rows))
    library = max(LIBRARIES, key=lambda own: train(own, job.units, job.rows, best, 2)[1])
    scores = {best: run_peer(job, library, best, seconds / 6)}
    changes = [
        lambda own: replace(own, momentum=0.0),
        lambda own: replace(own, power=2),
        lambda own: replace(own, decay=own.decay * 4),
        lambda own: replace(own, decay=own.decay / 4),
        lambda own: replace(own, rate=own.rate * 2),
        lambda own: replace(own, rate=own.rate / 2),
        lambda own: replace(own, sweeps=max(own.sweeps // 2, 1)),
        lambda own: replace(own, sweeps=own.sweeps * 2),
        lambda own: replace(own, hidden=own.hidden * 2),
        lambda own: replace(own, hidden=own.hidden // 2),
        lambda own: replace(own, persists=False),
    ]
    for change in changes:
        while (other := change(best)) not in scores:
            scores[other] = run_peer(job, library, other, seconds / 6)
            best = max(scores, key=scores.__getitem__)
    return library, best, scores[best]


def run_ours(job: Job, epochs: int) -> tuple[float, float]:
    model = job.files[0].with_name("ours")
    start = time.perf_counter()
    harmonium("train", job.files[0], *job.reading, "--epochs", epochs, "-o", model)
    return time.perf_counter() - start, score(job, model)


def race(name: str, job: Job, seconds: float) -> None:
    library, settings, short = best_peer(job, seconds)
    # A long run can ruin what a short one has learned.
    aim, taken = max((run_peer(job, library, settings, seconds), seconds), (short, seconds / 6))
    print(f"{name}: {library} reaches {aim:.2f} in {taken:.0f} s, with {settings}", flush=True)
    runs: list[tuple[float, float]] = []
    while not runs or (runs[-1][1] < aim and runs[-1][0] < seconds):
        epochs = math.ceil(50_000 / len(job.rows)) * 2 ** len(runs)
        runs.append(run_ours(job, epochs))
        print(f"  {epochs} epochs: {runs[-1][1]:.2f} in {runs[-1][0]:.1f} s", flush=True)
    if runs[-1][1] < aim:
        print("  harmonium does not reach it")
    else:
        times, figures = np.transpose(runs[-2:])
        ours = math.exp(np.interp(aim, figures, np.log(times)))
        print(f"  harmonium reaches it in {ours:.1f} s: {taken / ours:.1f} times as soon")


def main() -> None:
    jobs = {"pictures": pictures, "table": table, "family": family, "documents": documents}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="the time of the peer's run")
    for name in jobs:
        parser.add_argument(f"--{name}", metavar="FILE")
    choice = parser.parse_args()
    for name, read in jobs.items():
        if path := getattr(choice, name):
            with tempfile.TemporaryDirectory() as folder:
                race(name, read(path, Path(folder)), choice.seconds)


if __name__ == "__main__":
    main()
