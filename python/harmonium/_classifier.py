"""A classifier made of a generative model's layers."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from . import _frames, _inputs, _native
from ._estimator import Chunk, Estimator, State, parameters
from ._families import RBM
from ._flags import evaluation, flags
from ._generative import Generative
from ._inputs import Rows
from ._job import Path, seed_of
from ._results import Result

FINETUNING = (
    "epochs",
    "batch_size",
    "learning_rate",
    "optimizer",
    "weight_decay",
    "dropout",
    "input_dropout",
    "adversarial",
    "random_start",
)


def targets(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and which rows have any. A 0 or 1 for each of several classes stays a matrix."""
    if y is None:
        raise ValueError("a classifier requires y to be passed, but the target y is None")
    y = np.array(_frames.cells(y), object) if _frames.library(y, "Series") else np.asarray(y)
    y = y if y.ndim == 2 and y.shape[1] > 1 else column_or_1d(y, warn=True)
    flat = y.ravel()
    missing = (
        np.array([each is None or (isinstance(each, float | np.floating) and np.isnan(each)) for each in flat], bool)
        if y.dtype.kind in "Of"
        else np.zeros(y.size, bool)
    )
    known = np.asarray(~missing.reshape(len(y), -1).any(1))
    if y.ndim == 2 and not np.isin(y[known], (0, 1)).all():
        raise ValueError("y has several columns, so each must be a class, with 0 or 1 for each row")
    if not known.any() or y.dtype.kind == "f" and np.isinf(y).any():
        raise ValueError("Input y contains only NaN, or infinity; some rows need a class")
    return y, known


def distinct(labels: Any) -> np.ndarray:
    values = np.asarray(labels)
    values = np.array(values.tolist()) if values.dtype == object and not isinstance(values[0], str) else values
    check_classification_targets(values)
    if len(classes := np.unique(values)) < 2:
        raise ValueError(f"the labels have only 1 class, {classes[0]}; a classifier needs two or more")
    return classes


@parameters
class Classifier(ClassifierMixin, Estimator):
    """Trains a generative model on all rows, and fine-tunes its layers on those that have a label.

    Parameters
    ----------
    model : RBM, DBM, DBN, Autoencoder, Helmholtz or Multimodal, default RBM()
        A copy of it is trained. If it has no `random_state`, it takes this one.
    prefit : bool
        Takes `model` as it is, already fitted.
    epochs, batch_size, learning_rate, optimizer, weight_decay
        As for `RBM`, but of the fine-tuning.
    dropout, input_dropout : float
        The shares of the hidden units and of the inputs that each row goes without; by default 0.3 and 0.2,
        0.1 beside adversarial examples, or 0.5 and 0.4 for several inputs.
    adversarial : float
        Moves each row towards a wrong answer, by this share of the rows' spread. By default 0.15 for black and
        white pictures, unless a dropout is given.
    random_start : bool
        Starts from random weights, to show what the model's own are worth.
    monitor : bool
        Whether some labels are held out, to stop a run that overfits.
    random_state, n_jobs, verbose
        As for `RBM`.

    Examples
    --------
    >>> X = np.eye(4).repeat(25, axis=0)
    >>> y = np.arange(4).repeat(25)
    >>> classifier = harmonium.Classifier(harmonium.RBM(6, epochs=20), epochs=300, random_state=0).fit(X, y)
    >>> classifier.score(X, y)
    1.0
    """

    model: Generative | None = field(default=None, kw_only=False)
    prefit: bool = False
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    optimizer: str | None = None
    weight_decay: float | None = None
    dropout: float | None = None
    input_dropout: float | None = None
    adversarial: float | None = None
    random_start: bool = False
    monitor: bool = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def __sklearn_clone__(self) -> Self:
        own = self.get_params(deep=False)
        return type(self)(
            **{name: each if name == "model" and self.prefit else clone(each, safe=False) for name, each in own.items()}
        )

    def _reading(self) -> dict[str, Any]:
        return self.model._reading() if self.model else {}

    def _pretrained(self, chunk: Chunk, seed: int, column: str | None = None) -> _native.Model:
        model = RBM() if self.model is None else self.model
        if not self.prefit:
            own = {"random_state": seed, "n_jobs": self.n_jobs, "verbose": self.verbose}
            model = clone(model).set_params(
                **{name: each for name, each in own.items() if getattr(model, name) is None}
            )
            model.fit(chunk.rows, sample_weight=chunk.weights)
        return (model._model.without_column(column) if column else None) or model._model

    def _names(self, classes: np.ndarray) -> list[str]:
        """The classes as the model's file has them: by name, unless a name would be read as missing, a list or another."""
        names = list(map(str, classes))
        return names if _native.are_plain_labels(names) else list(map(str, range(len(names))))

    def _texts(self, classes: np.ndarray, y: np.ndarray, known: np.ndarray) -> list[str]:
        names = np.array(self._names(classes))
        if y.ndim == 2:
            # The leading separator makes the reader take even an empty cell as a list of labels.
            return ["; ".join(["", "", *names[row == 1], ""]) if has else "" for row, has in zip(y, known, strict=True)]
        found = dict(zip(classes.tolist(), names, strict=True))
        if others := {each for each in y[known].tolist() if each not in found}:
            raise ValueError(f"y has the labels {sorted(others)}, which are not among the classes {classes.tolist()}")
        return [found[each] if has else "" for each, has in zip(y.tolist(), known, strict=True)]

    def _finetuning(
        self,
        own: _native.Job,
        chunk: Chunk,
        start: _native.Model,
        classes: np.ndarray | None,
        monitor: bool,
        column: str | None = None,
    ) -> tuple[_native.Run, _native.Data]:
        kind = Result(start.info()).kind
        read = _inputs.read(own, chunk.rows, start, self._reading(), kind=kind, labels=column, purpose="train")
        data = chunk.attach(read)
        options = flags({name: getattr(self, name) for name in FINETUNING} | {"monitor": monitor})
        return _native.Run.finetune(own, data, options, start, None if classes is None else self._names(classes)), data

    def _run(self, own: _native.Job, chunk: Chunk, start: _native.Model | None) -> _native.Run:
        return self._finetuning(own, chunk, start or self._pretrained(chunk, self._fitted.seed), self.classes_, False)[
            0
        ]

    def fit(
        self,
        X: Rows,
        y: Any,
        sample_weight: Any = None,
        *,
        valid: tuple[Rows, Any] | None = None,
        checkpoint: Path | None = None,
    ) -> Self:
        """Trains and fine-tunes. After Ctrl-C in fine-tuning, the estimator holds the classifier so far.

        `y` has a label for each row, with None or NaN where it is unknown; or a 0 or 1 for each of several classes; or it
        names a file or a column of X. `valid` is a pair of such rows and labels, which stop a run that overfits.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> y = ["a", None, None, None, None] * 10 + ["b", None, None, None, None] * 10
        >>> harmonium.Classifier(harmonium.RBM(6, epochs=5), epochs=5).fit(X, y).classes_.tolist()
        ['a', 'b']
        """
        rows = _inputs.normal(X)
        seed = seed_of(self.random_state)
        weights = None if sample_weight is None else _inputs.weights_of(sample_weight)
        column = str(y) if _inputs.is_path(y) else None
        classes = None
        texts = None
        if column is None:
            labels, known = targets(y)
            classes = np.arange(labels.shape[1]) if labels.ndim == 2 else distinct(labels[known])
            texts = self._texts(classes, labels, known)
            if _inputs.count(rows) not in (None, len(texts)):
                raise ValueError(f"there are {len(texts)} labels for {_inputs.count(rows)} rows")
        chunk = Chunk(rows, texts, weights)
        start = self._pretrained(chunk, seed, column)
        with self._job(seed) as own:
            (run, data) = self._finetuning(own, chunk, start, classes, self.monitor, column)
            held = None
            if valid is not None:
                named = str(valid[1]) if _inputs.is_path(valid[1]) else None
                held = _inputs.read(own, _inputs.normal(valid[0]), data, self._reading(), labels=named)
                if named is None:
                    held = held.with_labels(
                        list(map(str, valid[1])) if classes is None else self._texts(classes, *targets(valid[1]))
                    )
            return self._begin(State(seed, model=run.whole(own, held, checkpoint)), rows)._know(classes)

    def _know(self, classes: np.ndarray | None) -> Self:
        """Sets `classes_`. If none are given it takes the model's own, as numbers if they all are."""
        if classes is None:
            names = self.info().classes
            whole = all(name.removeprefix("-").isdecimal() and str(int(name)) == name for name in names)
            classes = np.array([int(name) for name in names] if whole else names)
        self.classes_ = classes
        return self

    def partial_fit(self, X: Rows, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Goes once through a chunk of any size. The first call needs all the `classes`.

        Unless it is prefit, the generative model is trained on the chunks that bring the first 1,000 rows.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> classifier = harmonium.Classifier().partial_fit(X, X[:, 0], classes=[0, 1])
        """

        def texts() -> list[str]:
            labels, known = targets(y)
            if not self.__sklearn_is_fitted__():
                if classes is None:
                    raise ValueError("classes must be passed on the first call to partial_fit")
                self.classes_ = distinct(classes)
            return self._texts(self.classes_, labels, known)

        return self._take(X, texts, sample_weight)

    def _labelled(self, own: _native.Job, X: Rows, y: Any) -> _native.Data:
        data = self._read(own, X, str(y) if _inputs.is_path(y) else None)
        return data if y is None or _inputs.is_path(y) else data.with_labels(self._texts(self.classes_, *targets(y)))

    def _predict(self, X: Rows, y: Any = None) -> tuple[Result, np.ndarray]:
        with self._job() as own:
            shown, chances = self._model.predict(own, self._labelled(own, X, y))
        return Result(shown), chances.reshape(-1, len(self.classes_))

    def predict_proba(self, X: Rows) -> np.ndarray:
        """The probability of each class, as rows × `classes_`.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> harmonium.Classifier(harmonium.RBM(6, epochs=5), epochs=5).fit(X, X[:, 0]).predict_proba(X).shape
        (100, 2)
        """
        return self._predict(X)[1]

    def predict(self, X: Rows) -> np.ndarray:
        """Each row's likeliest class or, where rows have several, a 0 or 1 for each class.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> y = np.arange(4).repeat(25)
        >>> classifier = harmonium.Classifier(harmonium.RBM(6, epochs=20), epochs=300, random_state=0).fit(X, y)
        >>> classifier.predict([[0, 0, 1, 0]]).tolist()
        [2]
        """
        chances = self.predict_proba(X)
        return chances.round().astype(int) if self._model.has_several_labels() else self.classes_[chances.argmax(1)]

    def evaluate(self, X: Rows, y: Any) -> Result:
        """The error rate and the confusion matrix or, for several labels a row, the mean average precision.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> y = np.arange(4).repeat(25)
        >>> classifier = harmonium.Classifier(harmonium.RBM(6, epochs=20), epochs=300, random_state=0).fit(X, y)
        >>> classifier.evaluate(X, y).error_rate
        0.0
        """
        return self._predict(X, y)[0]

    def report(
        self,
        X: Rows,
        y: Any,
        output: Path | None = None,
        *,
        rows: bool = True,
        method: str | Sequence[str] | None = None,
        steps: int | None = None,
        chains: int | None = None,
        samples: int | None = None,
        start: str | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
    ) -> Result:
        """One page about the model, with the classifier's errors. With `rows=False` it shows no row of X.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> classifier = harmonium.Classifier(harmonium.RBM(6, epochs=5), epochs=5).fit(X, X[:, 0])
        >>> page = classifier.report(X, X[:, 0], "classifier.html", steps=100)
        """
        options = evaluation(locals())
        _inputs.check_output(output, X, y)
        with self._job() as own:
            shown, page = self._model.report(own, (self._labelled(own, X, y), None, None), rows, flags(options), output)
        return Result(shown, html=page)
