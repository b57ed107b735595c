"""Contacts, mutation scores and new sequences of a protein family: `python protein_family.py ALIGNMENT.fasta`.

Without a file it makes up a family, in which sites 3 and 10 always have opposite charges.
"""

import sys

import numpy as np

from harmonium import RBM


def made_up(count: int) -> list[str]:
    random = np.random.default_rng(0)
    letters = random.choice(list("AGILSTV"), (count, 12))
    letters[:, [2, 9]] = random.choice([list("KE"), list("EK")], count)
    return ["".join(row) for row in letters]


family = sys.argv[1] if len(sys.argv) > 1 else made_up(500)
model = RBM(n_components=20, epochs=200, random_state=0).fit(family)

contacts = model.inspect(family, show="contacts", top=5)
print(contacts)
print(model.inspect(show="mutations").variants[:5])
designs = model.sample(5)
print("\n".join(designs))
