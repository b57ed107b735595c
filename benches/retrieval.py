"""Prints the precision at 10 of a model of documents, and that of scikit-learn's LDA with as many topics."""

import argparse

import numpy as np
from common import harmonium
from sklearn.datasets import load_svmlight_files
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.neighbors import NearestNeighbors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("collection", help="its training documents, as svmlight with one label each")
    parser.add_argument("queries")
    args = parser.parse_args()
    found = harmonium("search", args.model, "--collection", args.collection, "--query", args.queries, "--top", 10)
    print(f"harmonium {found['precision']:.3f}", flush=True)

    collection, labels, queries, answers = load_svmlight_files([args.collection, args.queries])
    topics = harmonium("info", args.model)["hidden"][0]["columns"]
    lda = LatentDirichletAllocation(topics, max_iter=50, random_state=0).fit(collection)
    stored, asked = lda.transform(collection), lda.transform(queries)
    for name, centre in [("LDA", 0.0), ("LDA, centred as harmonium's features are", stored.mean(0))]:
        index = NearestNeighbors(n_neighbors=10, metric="cosine").fit(stored - centre)
        nearest = index.kneighbors(asked - centre, return_distance=False)
        print(f"{name} {np.mean(labels[nearest] == answers[:, None]):.3f}")


if __name__ == "__main__":
    main()
