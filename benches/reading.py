"""Times reading 10,000 × 784 cells of CSV, beside pandas and Polars in the same run.

Harmonium is timed as the whole command `info`, which also infers the columns and standardises them. The peers are timed on
their call alone.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from common import harmonium, program

SHAPE = (10_000, 784)


def tables() -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    ink = random.random(SHAPE) < 0.2
    reals = random.normal(size=SHAPE)
    return {
        "bits": ink.astype(int),
        "grey levels": ink * random.integers(1, 256, SHAPE),
        "4 decimals, a fifth missing": np.where(ink, np.nan, reals.round(4)),
        "17 digits": reals,
    }


def fastest(readers: dict[str, Callable[[Path], object]], path: Path, repeats: int) -> dict[str, float]:
    """Each reader's fewest seconds. They take turns, so that other work on the machine slows them alike."""
    seconds = dict.fromkeys(readers, float("inf"))
    for _ in range(repeats):
        for name, read in readers.items():
            start = time.perf_counter()
            read(path)
            seconds[name] = min(seconds[name], time.perf_counter() - start)
    return seconds


def read(path: Path) -> None:
    summary = harmonium("info", path)
    assert (summary["rows"], summary["columns"]) == SHAPE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    repeats = parser.parse_args().repeats
    program()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, cells in tables().items():
            pl.DataFrame(cells, [f"x{column}" for column in range(SHAPE[1])]).fill_nan(None).write_csv(path)
            seconds = fastest({"harmonium": read, "pandas": pd.read_csv, "Polars": pl.read_csv}, path, repeats)
            own = seconds.pop("harmonium")
            peers = ", ".join(f"{peer} {taken:.3f} s ({taken / own:.2f}x)" for peer, taken in seconds.items())
            print(f"{name}, {path.stat().st_size / 1e6:.0f} MB: harmonium {own:.3f} s, {peers}")


if __name__ == "__main__":
    main()
