"""harmonium's BernoulliRBM beside scikit-learn's, with the same arguments: time, likelihood and accuracy."""

import argparse
import time

import numpy as np
from sklearn import neural_network
from sklearn.linear_model import LogisticRegression

import harmonium
from common import draw_bits, read_bytes, read_pictures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", help="MNIST's training pictures, of which the last 10,000 are kept for scoring")
    parser.add_argument("labels", help="their labels")
    parser.add_argument("--rows", type=int, default=10_000, help="how many to train on")
    args = parser.parse_args()
    grey, labels = read_pictures(args.pictures) / 255, np.frombuffer(read_bytes(args.labels), np.uint8, offset=8)
    bits = draw_bits(args.pictures, len(grey))
    for name, rows in ("bits", bits), ("grey levels", grey):
        train, test = rows[: args.rows].astype(np.float32), rows[-10_000:].astype(np.float32)
        seconds = []
        for kind in neural_network.BernoulliRBM, harmonium.BernoulliRBM:
            start = time.perf_counter()
            model = kind(random_state=0).fit(train)
            seconds.append(time.perf_counter() - start)
            classifier = LogisticRegression(max_iter=300).fit(model.transform(train), labels[: args.rows])
            accuracy = classifier.score(model.transform(test), labels[-10_000:])
            found = harmonium.BernoulliRBM.from_sklearn(model, train).evaluate(bits[-10_000:]).log_likelihood
            figures = f"AIS {found['ais'].value:.1f}, RAISE {found['raise'].value:.1f}, accuracy {accuracy:.1%}"
            print(f"{name}, {kind.__module__.split('.')[0]}: {seconds[-1]:.1f} s, {figures}", flush=True)
        print(f"{name}: {seconds[0] / seconds[1]:.1f}x")


if __name__ == "__main__":
    main()
