"""Prints the test error of logistic regression and of an SVM, on standardised columns and with scikit-learn's defaults.

Rows and labels are FILE.npy or FILE.npz:NAME. With the recording of each test row as well, a recording is classified by its frames' summed
scores.
"""

import argparse

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from common import read_array


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "train_labels", "test", "test_labels"):
        parser.add_argument(name, type=read_array)
    parser.add_argument("--recordings", type=np.load)
    parser.add_argument("--raw", action="store_true", help="leave the columns as they are")
    args = parser.parse_args()
    train, test = (rows.reshape(len(rows), -1).astype(np.float32) for rows in (args.train, args.test))
    if not args.raw:
        scaler = StandardScaler().fit(train)
        train, test = scaler.transform(train), scaler.transform(test)
    for name, peer in ("logistic regression", LogisticRegression(max_iter=1000)), ("SVM", SVC(cache_size=2000)):
        peer.fit(train, args.train_labels)
        if args.recordings is None:
            print(f"{name}: {100 * np.mean(peer.predict(test) != args.test_labels):.2f}%")
            continue
        scores, starts = peer.decision_function(test), np.unique(args.recordings, return_index=True)[1]
        frames = peer.classes_[scores.argmax(1)] != args.test_labels
        whole = peer.classes_[np.add.reduceat(scores, starts).argmax(1)] != args.test_labels[starts]
        print(f"{name}: {100 * whole.mean():.2f}% of recordings, {100 * frames.mean():.2f}% of frames")


if __name__ == "__main__":
    main()
