"""Writes the splits that recipes use, from the data sets as they are published."""

import argparse
import tarfile
from collections import Counter
from pathlib import Path

import numpy as np
from common import harmonium, read_bytes


def ocr(source: Path, out: Path) -> None:
    """A random 10,000 letters are the test rows."""
    letters = np.load(source)
    order = np.random.default_rng(0).permutation(len(letters["labels"]))
    for name, rows in ("test", order[:10_000]), ("train", order[10_000:]):
        np.save(out / name, letters["images"][rows])
        np.save(out / f"{name}-labels", letters["labels"][rows])


def few_labels(source: Path, out: Path) -> None:
    """The first 10, and the first 100, MNIST pictures of each digit keep their labels."""
    labels = np.frombuffer(read_bytes(source), np.uint8, offset=8)
    for count in 100, 1000:
        kept = np.concatenate([np.flatnonzero(labels == digit)[: count // 10] for digit in range(10)])
        np.save(out / str(count), np.where(np.isin(np.arange(len(labels)), kept), labels, np.nan))


def speech(source: Path, out: Path) -> None:
    """A folder for each digit, with takes 0 to 4 as the test set. The peers get harmonium's own frames."""
    with tarfile.open(source) as archive:
        for member in archive:
            if member.name.endswith(".wav") and (content := archive.extractfile(member)):
                digit, _, take = Path(member.name).stem.split("_")
                folder = out / ("test" if int(take) < 5 else "train") / str(int(digit))
                folder.mkdir(parents=True, exist_ok=True)
                (folder / Path(member.name).name).write_bytes(content.read())
    harmonium("train", out / "train", "--model", "independent", "-o", out / "reader")
    for name in "train", "test":
        harmonium("complete", out / "reader", out / name, "-o", out / f"{name}.npy")
        harmonium("evaluate", out / "reader", out / name, "-o", out / "frames.csv")
        files = [line.split(",")[0] for line in (out / "frames.csv").read_text().splitlines()[1:]]
        np.save(out / f"{name}-labels", [int(file[0]) for file in files])
        np.save(out / f"{name}-recordings", np.cumsum([a != b for a, b in zip(files, [""] + files, strict=False)]))


def norb(source: Path, out: Path) -> None:
    """Each picture gets mean 0 and variance 1, since the lighting varies.

    Held-out training pictures show the same toys, and are always classified rightly. So a random third of the published
    test pictures validate, and the others test.
    """
    arrays = np.load(source)
    order = np.random.default_rng(0).permutation(len(arrays["test"]))
    valid, test = np.split(order, [len(order) // 3])
    for name, part, rows in ("train", "train", order), ("valid", "test", valid), ("test", "test", test):
        pairs = arrays[part][rows].astype(np.float32)
        pairs = (pairs - pairs.mean((2, 3), keepdims=True)) / pairs.std((2, 3), keepdims=True)
        np.save(out / name, pairs.reshape(len(pairs), -1, pairs.shape[-1]))
        np.save(out / f"{name}-labels", arrays[f"{part}_labels"][rows])


def topics(source: Path, out: Path) -> None:
    """Labels for the stories that have a single topic, if it is one of the eight commonest."""
    names = source.with_name("topics.txt").read_text().split()
    labels = [line.split()[0] for line in read_bytes(source).decode().splitlines()]
    common = dict(Counter(label for label in labels if "," not in label).most_common(8))
    (out / "topics.txt").write_text("".join(f"{names[int(label)] if label in common else 'NA'}\n" for label in labels))


def main() -> None:
    jobs = {job.__name__: job for job in (ocr, few_labels, speech, norb, topics)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path, help="a folder that exists")
    args = parser.parse_args()
    jobs[args.job](args.source, args.out)


if __name__ == "__main__":
    main()
