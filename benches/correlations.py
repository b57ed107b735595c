"""Prints how well sampled proteins match an alignment's weighted connected pair correlations."""

import argparse

import numpy as np

from common import read_proteins


def connected(sequences: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """f(a, b) - f(a) f(b), for every two letters at different sites."""
    count, sites, letters = sequences.shape
    covariance = np.cov(sequences.reshape(count, -1), rowvar=False, aweights=weights, bias=True)
    site = np.repeat(np.arange(sites), letters)
    return covariance[site[:, None] < site]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("alignment")
    parser.add_argument("samples")
    args = parser.parse_args()
    real, samples = read_proteins(args.alignment), read_proteins(args.samples)
    flat = real.reshape(len(real), -1)
    weights = 1 / (5 * (flat @ flat.T) >= 4 * real.shape[1]).sum(1)
    x, y = connected(real, weights), connected(samples, np.ones(len(samples)))
    print(f"M_eff {weights.sum():.2f}, Pearson {np.corrcoef(x, y)[0, 1]:.3f}, slope {np.polyfit(x, y, 1)[0]:.2f}")


if __name__ == "__main__":
    main()
