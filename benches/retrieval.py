"""Prints the precision at 10 of a model of documents, and that of scikit-learn's LDA or LSA with as many numbers.

A match counts if it shares a label with its query.
"""

import argparse

import numpy as np
from sklearn.datasets import load_svmlight_files
from sklearn.decomposition import LatentDirichletAllocation, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from common import harmonium


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["lda", "lsa"])
    parser.add_argument("model")
    parser.add_argument("collection", help="its training documents, as svmlight with labels")
    parser.add_argument("queries")
    args = parser.parse_args()
    found = harmonium("search", args.model, "--collection", args.collection, "--query", args.queries, "--top", 10)
    size = harmonium("info", args.model)["hidden"][-1]["columns"]
    print(f"harmonium, {size} numbers: {found['precision']:.3f}", flush=True)

    counts, labels, queries, wanted = load_svmlight_files([args.collection, args.queries], multilabel=True)
    peers = {"LDA": LatentDirichletAllocation(size, max_iter=50, random_state=0)}
    if args.peer == "lsa":
        weights = {"log counts": FunctionTransformer(np.log1p), "tf-idf": TfidfTransformer()}
        peers = {f"LSA of {k}": make_pipeline(step, TruncatedSVD(size, random_state=0)) for k, step in weights.items()}
    for name, peer in peers.items():
        stored, asked = peer.fit(counts).transform(counts), peer.transform(queries)
        for how, centre in ("", 0.0), (", centred", stored.mean(0)):
            index = NearestNeighbors(n_neighbors=10, metric="cosine").fit(stored - centre)
            pairs = zip(wanted, index.kneighbors(asked - centre, return_distance=False), strict=True)
            hits = [not set(own).isdisjoint(labels[row]) for own, rows in pairs for row in rows]
            print(f"{name}{how}: {np.mean(hits):.3f}")


if __name__ == "__main__":
    main()
