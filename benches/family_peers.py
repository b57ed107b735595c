"""Baselines for sequence families and spins: mean-field DCA, logistic regression, and exact samples of a lattice."""

from functools import reduce

import numpy as np
from sklearn.linear_model import LogisticRegression


def sequence_weights(sequences: np.ndarray) -> np.ndarray:
    """One over the number of sequences that agree with each in 80% of the sites."""
    _, first, back, copies = np.unique(
        sequences.argmax(2), axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    flat = sequences[first].reshape(len(first), -1)
    near = [(5 * (flat[k : k + 1000] @ flat.T) >= 4 * sequences.shape[1]) @ copies for k in range(0, len(flat), 1000)]
    return 1 / np.concatenate(near)[back.ravel()]


def mean_field_scores(sequences: np.ndarray, pseudocount: float = 0.5) -> np.ndarray:
    """Each pair's corrected Frobenius norm of the inverse covariance (Morcos and others, 2011)."""
    count, sites, q = sequences.shape
    flat = sequences.reshape(count, -1)
    weights = sequence_weights(sequences)
    weights = (weights / weights.sum()).astype(np.float32)
    single = (1 - pseudocount) * (weights @ flat) + pseudocount / q
    double = (
        ((1 - pseudocount) * (flat.T * weights) @ flat + pseudocount / q**2).reshape(sites, q, sites, q).astype(float)
    )
    for site in range(sites):
        double[site, :, site] = np.diag(single[site * q : (site + 1) * q])
    covariance = (double - np.outer(single, single).reshape(double.shape))[:, 1:, :, 1:]
    couplings = -np.linalg.inv(covariance.reshape(sites * (q - 1), -1)).reshape(covariance.shape)
    couplings -= couplings.mean(1, keepdims=True)
    couplings -= couplings.mean(3, keepdims=True)
    norms = np.sqrt((couplings**2).sum((1, 3))) * (1 - np.eye(sites))
    return norms - np.outer(norms.sum(0), norms.sum(0)) / norms.sum()


def logistic_couplings(spins: np.ndarray, strength: float) -> np.ndarray:
    """The couplings by a logistic regression of each spin on the others, with scikit-learn's C."""

    def of_site(site: int) -> np.ndarray:
        fitted = LogisticRegression(C=strength, max_iter=300).fit(
            np.delete(spins, site, 1).astype(float), spins[:, site]
        )
        return np.insert(fitted.coef_[0], site, 0) / 2

    couplings = np.array([of_site(site) for site in range(spins.shape[1])])
    return (couplings + couplings.T) / 2


def lattice(beta: float, is_glass: bool, seed: int, rows: int = 10_000, side: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """The couplings of a torus, all β or for a glass ±β, and exact samples of its spins by transfer matrices."""
    random = np.random.default_rng(seed)
    across, down = beta * (random.choice([-1, 1], (2, side, side)) if is_glass else np.ones((2, side, side)))
    site = np.arange(side * side).reshape(side, side)
    couplings = np.zeros((side * side, side * side))
    couplings[site, np.roll(site, -1, 1)] = across
    couplings[site, np.roll(site, -1, 0)] = down
    lines = 2 * (np.arange(2**side)[:, None] >> np.arange(side) & 1) - 1
    within = lines * np.roll(lines, -1, 1)
    transfers = [np.exp((within @ across[k])[:, None] + (lines * down[k]) @ lines.T) for k in range(side)]
    rest = [reduce(np.matmul, transfers[k:]) for k in range(side)]

    def draw(odds: np.ndarray) -> np.ndarray:
        return (odds.cumsum(1) < random.random((rows, 1)) * odds.sum(1, keepdims=True)).sum(1)

    states = [draw(np.tile(np.diag(rest[0]), (rows, 1)))]
    for k in range(1, side):
        states.append(draw(transfers[k - 1][states[-1]] * rest[k].T[states[0]]))
    return couplings + couplings.T, np.hstack([lines[state] for state in states]).astype(np.int8)
