"""Prints the precision at 10 of an autoencoder's codes for documents, and that of LSA with as many numbers.

A match counts if it shares a label with its query.
"""

import argparse

import numpy as np
from common import harmonium
from sklearn.datasets import load_svmlight_files
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("collection", help="its training documents, as svmlight with labels")
    parser.add_argument("queries")
    args = parser.parse_args()
    found = harmonium("search", args.model, "--collection", args.collection, "--query", args.queries)
    size = harmonium("info", args.model)["hidden"][-1]["columns"]
    print(f"harmonium, {size} numbers: {found['precision']:.3f}")

    counts, labels, queries, wanted = load_svmlight_files([args.collection, args.queries], multilabel=True)
    for name, weigh in ("log counts", lambda x: x.log1p()), ("tf-idf", TfidfTransformer().fit(counts).transform):
        lsa = TruncatedSVD(size, random_state=0).fit(weigh(counts))
        index = NearestNeighbors(n_neighbors=10, metric="cosine").fit(lsa.transform(weigh(counts)))
        matches = index.kneighbors(lsa.transform(weigh(queries)))[1]
        hits = [not set(own).isdisjoint(labels[row]) for own, rows in zip(wanted, matches, strict=True) for row in rows]
        print(f"LSA of {name}: {np.mean(hits):.3f}")


if __name__ == "__main__":
    main()
