"""What each argument of the estimators means, for their docstrings."""

import inspect
import textwrap
from dataclasses import fields
from typing import Any

MEANINGS = {
    "n_components": "The number of hidden units. A deep model takes one number for each layer, from the bottom up.",
    "hidden_units": 'Their type: "binary", "spin", "relu", "drelu" or "gaussian".',
    "visible_units": 'Reads every column as "binary", "spin", "gaussian", "ordered", "counts" or "categorical".',
    "reading": 'How data is read, such as {"columns": {"zip": "categorical"}, "log_counts": True}.',
    "epochs": "Passes over the rows; for a deep model, in its last stage.",
    "batch_size": "Rows for each update.",
    "learning_rate": "The learning rate at the start.",
    "schedule": 'How that rate falls: "linear", "quadratic", "cosine", "inverse" or "constant".',
    "optimizer": '"adam", "sgd" or "momentum".',
    "momentum": "The share of the last step, or for Adam of the last mean gradient, that is kept.",
    "weight_decay": "The L2 penalty on the weights.",
    "field_decay": "The pseudo-likelihood's L2 penalty on the fields.",
    "decoupled_decay": "The share of the weights that each update takes away, as a multiple of the learning rate.",
    "l1": "The L1 penalty, which sets weights to zero.",
    "l1b": "The L1b penalty, which makes every hidden unit's weights about equally sparse.",
    "sparsity": "The share of the rows for which each binary hidden unit should be on.",
    "sparsity_cost": "How hard `sparsity` pulls; 0 turns it off.",
    "least_sigma": "The least noise of a Gaussian unit, in standard deviations of its column.",
    "centring": "Whether steps are taken in the centred parameters.",
    "monitor": "Whether some rows are held out, to tune the run and to stop it if it overfits.",
    "sampler": 'How the chains of training move: "grouped", "pcd", "cd", "parallel-tempering", "simulated-tempering", '
    '"tempered-transitions" or "trajectory".',
    "sweeps": "Gibbs sweeps for each update.",
    "chains": "The number of persistent chains.",
    "objective": '"likelihood", or "pseudo" for the pseudo-likelihood, which needs no sampling.',
    "tolerance": "The gain, in nats for each parameter, below which the pseudo-likelihood has converged.",
    "edges": "The pairs of columns to couple: a file, pairs of names, pairs of places from 0, or a square matrix.",
    "pretraining": 'How the layers are first trained: "first", "doubled", "tripled" or "none".',
    "pretraining_epochs": "Passes over the rows before the layers are trained together: one number, or one for each.",
    "mean_field": "Trains with so many sweeps of mean field, in place of draws from the posterior.",
    "pathways": 'The sizes of the layers of single inputs, such as {"image": 128}.',
    "samples": "Draws for each row in wake-sleep; more than 1 makes it reweighted.",
    "first_layer": "A fitted `CovarianceRBM`, on whose features the model is trained.",
    "code": 'The kind of code: "real" or "binary".',
    "factors": "The number of factors of the three-way weights.",
    "joint": "Whether the model is one of x and y together, and not of y given x.",
    "principal_components": "How many principal components the units see.",
    "lookback": "How many words the model looks back.",
    "device": 'Where `fit` runs, and by default `evaluate` and `sample`: "cpu", "gpu", "gpu:N" or "gpu:software".',
    "distributed": "Under mpiexec, `fit` shares the work among the ranks. Each makes the same call, and gets the same model.",
    "random_state": "A number gives the very model that the command makes with that seed.",
    "n_jobs": "Threads, which change no result. None takes OMP_NUM_THREADS, which joblib sets, or else every core.",
    "verbose": "None shows progress in a terminal or a notebook, 1 always, and 0 shows neither progress nor notes.",
}


def documented(kind: Any) -> str:
    """An estimator's docstring, with its arguments before the examples."""
    about, heading, examples = inspect.cleandoc(kind.__doc__).partition("Examples\n")
    own = {each.name for each in fields(kind)}
    entries = [
        f"{name}\n{textwrap.indent(textwrap.fill(meaning, 100), '    ')}\n"
        for name, meaning in MEANINGS.items()
        if name in own
    ]
    usual = "An argument that is None takes a default that suits the data."
    return f"{about}{usual}\n\nParameters\n----------\n{''.join(entries)}\n{heading}{examples}\n"
