"""Adds Gaussian noise to grey pictures, and prints the root mean square error of `denoise`, in levels.

The pictures are scikit-learn's digits, and those of any FILE.npz:NAME or IDX file that is named. The last 300 of a shuffle are
made noisy, and up to 5,000 others are trained on. Harmonium gets no option. The Wiener filter is the best linear one for the
training pictures, and is told the noise.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from common import harmonium, read_pictures

SIGMAS = (10, 25, 50)


def wiener(training: np.ndarray, noisy: np.ndarray, sigma: float) -> np.ndarray:
    mean = training.mean(0)
    covariance = np.cov(training.T)
    gain = np.linalg.solve(covariance + sigma**2 * np.eye(len(mean)), covariance)
    return (mean + (noisy - mean) @ gain).clip(0, 255)


def compare(name: str, pictures: np.ndarray, folder: Path) -> None:
    random = np.random.default_rng(0)
    pictures = random.permutation(pictures)
    training = pictures[:-300][:5000]
    clean = pictures[-300:].astype(float)
    np.save(folder / "training.npy", training)
    harmonium("train", folder / "training.npy", "-o", folder / "model")
    for sigma in SIGMAS:
        noisy = random.normal(clean, sigma).clip(0, 255).round().astype(np.uint8)
        np.save(folder / "noisy.npy", noisy)
        harmonium("denoise", folder / "model", folder / "noisy.npy", "-o", folder / "clean.npy")
        found = {"noisy": noisy, "Wiener": wiener(training, noisy, sigma), "harmonium": np.load(folder / "clean.npy")}
        errors = (f"{method} {np.sqrt(np.mean((own - clean) ** 2)):.1f}" for method, own in found.items())
        print(f"{name}, sigma {sigma}:", ", ".join(errors), flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        compare("digits", (load_digits().data * 255 / 16).round().astype(np.uint8), Path(folder))
        for name in sys.argv[1:]:
            compare(Path(name).name, read_pictures(name), Path(folder))


if __name__ == "__main__":
    main()
