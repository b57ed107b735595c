"""Boltzmann machines: fast training, and likelihoods estimated from both sides.

>>> from harmonium import RBM
>>> model = RBM(n_components=500, random_state=0).fit(X)
>>> model.evaluate(X_test)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._native import VERSION as __version__  # noqa: F401

if TYPE_CHECKING:
    from ._public import *

__all__ = [
    "DBM",
    "DBN",
    "RBM",
    "Autoencoder",
    "BernoulliRBM",
    "Captioner",
    "Classifier",
    "CovarianceRBM",
    "FullyVisible",
    "GatedRBM",
    "Helmholtz",
    "Imputer",
    "Independent",
    "Mixture",
    "Multimodal",
    "Result",
    "compare",
    "import_weights",
    "load",
    "split",
]

if not TYPE_CHECKING:
    # Importing scikit-learn takes a second, for which the command must not wait.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'harmonium' has no attribute {name!r}")
        return getattr(import_module("._public", __name__), name)

    def __dir__() -> list[str]:
        return __all__
