"""Fills the gaps in a table of numbers and categories. It needs pandas."""

import numpy as np
from sklearn.datasets import load_iris

from harmonium import RBM

iris = load_iris(as_frame=True)
whole = iris.data.assign(species=iris.target_names[iris.target])
gaps = np.random.default_rng(0).random(whole.shape) < 0.15
table = whole.mask(gaps)

model = RBM(epochs=300, random_state=0).fit(table)
filled, doubt = model.complete(table, return_uncertainty=True)
print(filled[gaps.any(axis=1)].head(), doubt[gaps.any(axis=1)].head(), sep="\n")

right = (filled.species == whole.species)[gaps[:, -1]].mean()
print(f"{right:.0%} of the missing species are right")
print(model.sample(3, fix={"species": "virginica"}))
