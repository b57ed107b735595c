"""What every estimator shares: its fitted model, reading like it, and training on chunks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from . import _frames, _inputs, _native
from ._arguments import documented
from ._inputs import Rows
from ._job import Path, Seed, job, seed_of
from ._results import Result

Class = TypeVar("Class", bound=type)

FIRST_ROWS = 1000
"""How many rows of a stream decide its columns' units and scales, its base rates and its defaults."""


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
def parameters(kind: Class) -> Class:
    """Makes a class's annotated attributes its constructor's arguments, which is where scikit-learn looks for them."""
    dataclass(kind, kw_only=True, repr=False, eq=False)
    if "_family" in vars(kind) and kind.__doc__:
        kind.__doc__ = documented(kind)
    return kind


@dataclass
class Chunk:
    rows: Rows
    labels: list[str] | None = None
    weights: np.ndarray | None = None

    @staticmethod
    def joined(chunks: list["Chunk"]) -> "Chunk":
        weights = [np.ones(_inputs.count(each.rows) or 0) if each.weights is None else each.weights for each in chunks]
        return Chunk(
            _inputs.joined([each.rows for each in chunks]),
            [label for each in chunks for label in each.labels or []] or None,
            None if all(each.weights is None for each in chunks) else np.concatenate(weights),
        )

    def attach(self, data: _native.Data) -> _native.Data:
        data = data if self.labels is None else data.with_labels(self.labels)
        return data if self.weights is None else data.with_weights(self.weights.tolist())


@dataclass
class State:
    """All that fitting leaves behind, apart from scikit-learn's attributes."""

    seed: int
    library: str | None = None
    """The library of the training frame."""
    model: _native.Model | None = None
    """The model, or None until it has been rebuilt after the latest chunk."""
    stream: _native.Stream | None = None
    waiting: list[Chunk] = field(default_factory=list)
    """The chunks so far, kept while they have too few rows to fix the stream's units and defaults."""
    kind: str | None = None
    dates: dict[str, Any] = field(default_factory=dict)
    """The types of the training frame's columns of dates."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(State(0)) | state)

    def __getstate__(self) -> dict[str, Any]:
        # The chains are not pickled. A later chunk starts new ones from the model.
        return vars(self) | {"stream": None, "model": self.model or (self.stream and self.stream.model())}


@parameters
class Estimator(BaseEstimator):
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: int | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _reading(self) -> dict[str, Any]:
        """The options for reading data."""
        raise NotImplementedError

    def _run(self, own: _native.Job, chunk: Chunk, start: _native.Model | None) -> _native.Run:
        """Sets up training on these rows, from that model if there is one."""
        raise NotImplementedError

    @property
    def _fitted(self) -> State:
        if "_state" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call `fit` first.")
        return self._state

    @property
    def _model(self) -> _native.Model:
        state = self._fitted
        if state.model is None:
            with self._job(state.seed) as own:
                state.model = (state.stream or self._stream(own, Chunk.joined(state.waiting), None)).model()
        return state.model

    @contextmanager
    def _job(self, state: Seed = None, device: str = "cpu", distributed: bool = False) -> Iterator[_native.Job]:
        """Starts a job. Its seed is by default the estimator's own or, as for the command, 0."""
        own = self.random_state if isinstance(self.random_state, Integral) else 0
        with job(seed_of(own if state is None else state), self.n_jobs, self.verbose, device, distributed) as made:  # type: ignore[arg-type]
            yield made

    def _begin(self, state: State, rows: Rows = None) -> Self:
        """Takes a new state, with scikit-learn's attributes for the rows that it came from."""
        self._state = state
        state.library = _frames.library(rows)
        state.dates = _frames.date_types(rows) if state.library else {}
        names = list(rows.columns) if state.library else state.model.header() if state.model else []
        width = _inputs.width(rows) or len(names) or (self.info().columns if state.model else None)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.pop("n_features_in_", None)
        if width:
            self.n_features_in_ = width
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
        return self

    def _normal(self, X: Rows) -> Rows:
        """Checks rows for the fitted model. A frame's columns are matched by name, in any order."""
        rows = _inputs.normal(X)
        state = self._fitted
        found = _inputs.width(rows)
        wanted = getattr(self, "n_features_in_", None)
        by_name = _frames.library(rows) or hasattr(self, "feature_names_in_")
        if found and wanted and found != wanted and (not by_name or state.waiting):
            raise ValueError(
                f"X has {found} features, but {type(self).__name__} is expecting {wanted} features as input"
            )
        return rows

    def _read(self, own: _native.Job, X: Rows, labels: str | None = None, **how: Any) -> _native.Data:
        rows = self._normal(X)
        model = self._model
        state = self._fitted
        kind = state.kind or self.info().kind
        return _inputs.read(own, rows, model, self._reading(), kind=kind, labels=labels, **how)

    def _stream(self, own: _native.Job, chunk: Chunk, start: _native.Model | None) -> _native.Stream:
        stream = self._run(own, chunk, start).stream(own)
        self._feed(own, stream, chunk)
        return stream

    def _feed(self, own: _native.Job, stream: _native.Stream, chunk: Chunk) -> None:
        data = _inputs.read(own, chunk.rows, stream, self._reading(), kind=self._fitted.kind, purpose="train")
        stream.feed(own, chunk.attach(data))

    def _take(self, X: Rows, labels: Callable[[], list[str] | None], sample_weight: Any) -> Self:
        """Does the work of one call of `partial_fit`."""
        fresh = not self.__sklearn_is_fitted__()
        rows = _inputs.normal(X) if fresh else self._normal(X)
        chunk = Chunk(rows, labels(), None if sample_weight is None else _inputs.weights_of(sample_weight))
        if getattr(self, "device", "cpu") != "cpu" or getattr(self, "distributed", False):
            raise ValueError("partial_fit runs on one machine's CPU; give `fit` a file, or a folder of shards")
        state = (self._begin(State(seed_of(self.random_state)), rows) if fresh else self)._state
        try:
            with self._job(state.seed) as own:
                self._advance(own, state, chunk)
        except FloatingPointError:
            state.stream = None
            if state.model is None:
                del self._state
            raise
        except BaseException:
            if fresh and state.stream is None and not state.waiting:
                del self._state
            raise
        return self

    def _advance(self, own: _native.Job, state: State, chunk: Chunk) -> None:
        if state.stream is not None:
            self._feed(own, state.stream, chunk)
            state.model = None
            return
        start = None if state.waiting else state.model
        chunks = [*state.waiting, chunk]
        count = sum(_inputs.count(each.rows) or FIRST_ROWS for each in chunks)
        if start is None and count < FIRST_ROWS:
            self._check(chunk, state.waiting)
            state.waiting = [*state.waiting, _inputs.kept(chunk)]
            state.model = None
            return
        if start is not None:
            state.kind = self.info().kind
        state.stream = self._stream(own, Chunk.joined(chunks), start)
        state.waiting = []
        state.model = None

    def _check(self, chunk: Chunk, before: list[Chunk]) -> None:
        """Refuses an early chunk that would make every later call fail. How its columns are read is not yet known."""
        count = _inputs.count(chunk.rows)
        rows = chunk.rows
        for name, given in ("labels", chunk.labels), ("weights", chunk.weights):
            if given is not None and len(given) != count:
                raise ValueError(f"there are {len(given)} {name} for {count} rows")
        if chunk.weights is not None and not (np.isfinite(chunk.weights) & (chunk.weights >= 0)).all():
            raise ValueError("weights must be finite, and 0 or more")
        if isinstance(rows, np.ndarray) and np.isinf(rows).any():
            raise ValueError("X has an infinite value; put NaN there if it is unknown")
        if before:
            _inputs.joined([before[0].rows, rows])

    def info(self) -> Result:
        """What the model is and how it was trained, as `harmonium info` gives it.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> harmonium.RBM(6, epochs=5).fit(X).info().hidden[0].columns
        6
        """
        return Result(self._model.info())

    def save(self, path: Path) -> None:
        """Writes the model as one safetensors file, which `load` and the command both read. It replaces only a model.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> harmonium.RBM(6, epochs=5).fit(X).save("model.safetensors")
        """
        self._model.save(path)

    @property
    def parameters_(self) -> dict[str, np.ndarray]:
        """A copy of the parameters: the plain weights of a Boltzmann machine, or else the tensors of the model's file.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> harmonium.RBM(6, epochs=5).fit(X).parameters_["weights"].shape
        (4, 6)
        """
        return {name: values.reshape(shape) for name, shape, values in self._model.parameters()}
