"""Every public name."""

from ._bernoulli import BernoulliRBM as BernoulliRBM
from ._classifier import Classifier as Classifier
from ._families import DBM as DBM
from ._families import DBN as DBN
from ._families import RBM as RBM
from ._families import Autoencoder as Autoencoder
from ._families import FullyVisible as FullyVisible
from ._families import Helmholtz as Helmholtz
from ._families import Independent as Independent
from ._families import Mixture as Mixture
from ._families import Multimodal as Multimodal
from ._files import import_weights as import_weights
from ._files import load as load
from ._generative import compare as compare
from ._imputer import Imputer as Imputer
from ._results import Result as Result
from ._split import split as split
from ._third import Captioner as Captioner
from ._third import CovarianceRBM as CovarianceRBM
from ._third import GatedRBM as GatedRBM
