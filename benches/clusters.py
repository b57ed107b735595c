"""Clusters real rows of bits on their leading principal components, and prints each cluster's share among samples.

It also prints AATS, from as many real rows as samples, with Hamming distances and ties counted as a half.
"""

import argparse

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from common import read_bytes


def nearest(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    distances = rows.sum(1)[:, None] + others.sum(1) - 2 * rows @ others.T
    if rows is others:
        np.fill_diagonal(distances, np.inf)
    return distances.min(1)


def accuracy(own: np.ndarray, other: np.ndarray) -> float:
    return float(np.mean(1 + np.sign(nearest(own, other) - nearest(own, own))) / 2)


def read_bits(path: str) -> np.ndarray:
    """From .npy, or from text whose rows have two labels and then the bits."""
    if path.endswith(".npy"):
        return np.load(path).astype(np.float32)
    lines = (line.replace(",", " ").split() for line in read_bytes(path).decode().splitlines())
    return np.array([cells[2:] for cells in lines], np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("samples", nargs="+", help=".npy files")
    parser.add_argument("--clusters", type=int, default=5)
    args = parser.parse_args()
    real = read_bits(args.data)
    axes = PCA(4, random_state=0).fit(real)
    clusters = KMeans(args.clusters, n_init=10, random_state=0).fit(axes.transform(real))

    def shares(rows: np.ndarray) -> np.ndarray:
        return 100 * np.bincount(clusters.predict(axes.transform(rows)), minlength=args.clusters) / len(rows)

    print(f"data: shares {shares(real).round(1)}")
    for name in args.samples:
        samples = read_bits(name)[: len(real)]
        some = np.random.default_rng(0).permutation(real)[: len(samples)]
        truth, synthetic = accuracy(some, samples), accuracy(samples, some)
        off = np.abs(shares(samples) - shares(real)).max()
        print(f"{name}: shares {shares(samples).round(1)}, off by up to {off:.1f} points", end="; ")
        print(f"AATS {(truth + synthetic) / 2:.3f} (data {truth:.3f}, samples {synthetic:.3f})")


if __name__ == "__main__":
    main()
