"""The methods of a generative model."""

import tempfile
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from numbers import Integral
from pathlib import Path as FilePath
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from . import _beside, _frames, _inputs, _mpi, _native, _outputs
from ._estimator import Chunk, Estimator, State, parameters
from ._flags import errors_in_python, evaluation, flags, in_python
from ._inputs import Rows
from ._job import Path, Seed, job, seed_of
from ._results import Picture, Result

NOT_FOR_TRAINING = {
    "random_state",
    "n_jobs",
    "verbose",
    "visible_units",
    "reading",
    "first_layer",
    "device",
    "distributed",
}


@parameters
class Generative(Estimator):
    visible_units: str | None = None
    reading: Mapping[str, Any] | None = None
    device: str = "cpu"
    distributed: bool = False

    _family: ClassVar[str]

    def _reading(self) -> dict[str, Any]:
        return {"visible_units": self.visible_units, **(self.reading or {})}

    def _flags(self, start: _native.Model | None = None) -> list[str]:
        """The options as flags. Training from an earlier model leaves out those that set the architecture."""
        options = {each.name: getattr(self, each.name) for each in fields(self) if each.name not in NOT_FOR_TRAINING}
        options["edges"] = _beside.edge_list(options.get("edges"))
        shaping = ("n_components", "pathways", "factors", "lookback", "principal_components", "joint", "hidden_units")
        shaping += ("code", "pretraining", "pretraining_epochs")  # type: ignore[assignment]
        return flags({key: value for key, value in ({"model": self._family} | options).items()
                      if start is None or key not in ("model", *shaping)})  # fmt: skip

    def _prepare(
        self,
        own: _native.Job,
        chunk: Chunk,
        start: _native.Model | None,
        options: list[str],
        column: str | None = None,
        *,
        streams: bool = False,
        checkpoint: Path | None = None,
    ) -> tuple[_native.Run, _native.Data]:
        first = getattr(self, "first_layer", None) if start is None else None
        like = first._model if first else start
        kind = Result(like.info()).kind if like else None
        streams &= (
            chunk.labels is None and chunk.weights is None and not first and not (like and like.has_first_layer())
        )

        def read(like: _native.Model | None, purpose: str = "train") -> _native.Data:
            how: dict[str, Any] = {"kind": kind, "training": options, "labels": column, "streams": streams}
            return chunk.attach(_inputs.read(own, chunk.rows, like, self._reading(), purpose=purpose, **how))

        data = read(like)
        earlier = None if checkpoint is None else _native.Model.of_earlier_run(checkpoint)
        # A run that goes on reads its rows as it did before, even if the defaults for reading have changed since.
        if earlier and earlier.read_otherwise(data, flags(self._reading())):
            with suppress(ValueError):
                as_before = (read(earlier, purpose) for purpose in ("train", "any"))
                data = next(filter(earlier.was_trained_on, as_before), data)
        return _native.Run.train(own, data, options, like, first is not None), data

    def _run(self, own: _native.Job, chunk: Chunk, start: _native.Model | None) -> _native.Run:
        options = [flag for flag in self._flags(start) if not flag.startswith(("--epochs", "--no-monitor"))]
        return self._prepare(own, chunk, start, [*options, "--no-monitor"])[0]

    def fit(
        self,
        X: Rows,
        y: object = None,
        sample_weight: Any = None,
        *,
        valid: Rows = None,
        labels: Any = None,
        init: "Generative | None" = None,
        checkpoint: Path | None = None,
    ) -> Self:
        """Trains a new model. After Ctrl-C the estimator holds the model so far.

        Parameters
        ----------
        X : array, sparse matrix, frame, list of texts or of aligned sequences, path, or a dict of those by input
            NaN and None are missing values.
        y : ignored
        sample_weight : array
            How many times each row counts.
        valid : like X
            Rows that choose the best model of the run, and stop one that overfits.
        labels : array, or the name of a file or column
            Gives a DBM or a DBN a label unit.
        init : fitted estimator
            The model to start from, whose architecture is taken. For a DBM or a DBN, an RBM is the first layer.
        checkpoint : path
            Saves the model there. Until then a checkpoint stands beside it, from which the same call goes on.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> model = harmonium.RBM(6, epochs=50).fit(X[::2], valid=X[1::2])
        """
        if self.distributed:
            # From here on, an exception in one rank ends the others.
            _mpi.world()
        rows = _inputs.normal(X)
        seed = seed_of(self.random_state)
        start = None if init is None else init._model
        grows = init is not None and init._family == "rbm" and self._family in ("dbm", "dbn")
        column = str(labels) if _inputs.is_path(labels) else None
        texts = None if labels is None or column else ["" if each is None else str(each) for each in labels]
        chunk = Chunk(rows, texts, None if sample_weight is None else _inputs.weights_of(sample_weight))
        with self._job(seed, self.device, self.distributed) as own:
            run, data = self._prepare(
                own, chunk, start, self._flags(None if grows else start), column, streams=True, checkpoint=checkpoint
            )
            held = None if valid is None else _inputs.read(own, _inputs.normal(valid), data, self._reading())
            return self._begin(State(seed, model=run.whole(own, held, checkpoint)), rows)

    def evaluate(
        self,
        X: Rows,
        *,
        random_state: Seed = None,
        device: str | None = None,
        distributed: bool = False,
        method: str | Sequence[str] | None = None,
        steps: int | None = None,
        chains: int | None = None,
        samples: int | None = None,
        start: str | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
    ) -> Result:
        """The mean log-likelihood in nats: exact if that is cheap, and otherwise estimated from both sides.

        An autoencoder gives its squared error.

        Parameters
        ----------
        X : rows that the model was not trained on
        method : "exact", "ais", "raise", "importance", "bound", "csl", "pseudo", or a list of those
        steps : int
            Temperatures in each annealing run. By default 5,000 to 20,000, and more if AIS and RAISE disagree.
        chains : int
            Annealing runs; by default 100.
        samples : int
            Draws of a deep model's hidden units for each row.
        start : "groups", "base-rate", "uniform" or "hidden"
            Where annealing starts.
        tolerance, time_limit : float
            Anneals until AIS and RAISE agree within so many nats, for at most so many seconds.
        distributed : bool
            Under mpiexec, all ranks share the chains.

        Examples
        --------
        >>> X = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]] * 50)
        >>> model = harmonium.RBM(6, epochs=300, random_state=0).fit(X)
        >>> result = model.evaluate(X, method=["ais", "raise"], steps=1000)
        >>> result.verdict
        'agree'
        >>> abs(result.log_likelihood.ais.value - result.log_likelihood["raise"].value) < 0.1
        True
        """
        options = evaluation(locals())
        with self._job(random_state, device or self.device, distributed) as own:
            data = self._read(own, X, streams=self._model.scores_in_parts(flags(options)))
            shown, scores = self._model.evaluate(own, data, flags(options))
        return Result(shown, scores=scores)

    def score_samples(
        self,
        X: Rows,
        *,
        method: str | Sequence[str] | None = None,
        steps: int | None = None,
        chains: int | None = None,
        samples: int | None = None,
        start: str | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
        random_state: Seed = None,
        device: str | None = None,
        distributed: bool = False,
    ) -> np.ndarray:
        """Each row's log-likelihood, by `evaluate`; the lowest are anomalies. For an autoencoder, minus its squared error.

        Examples
        --------
        >>> X = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]] * 50)
        >>> model = harmonium.RBM(6, epochs=300, random_state=0).fit(X)
        >>> usual, odd = model.score_samples([[1, 1, 1, 0, 0, 0], [1, 0, 1, 0, 1, 0]])
        >>> bool(odd < usual)
        True
        """
        options = evaluation(locals())
        result = self.evaluate(X, **options, random_state=random_state, device=device, distributed=distributed)
        if result.get("verdict") == "disagree":
            warnings.warn(in_python(result.explanation), RuntimeWarning, stacklevel=2)
        return -result.scores if "squared_error" in result else result.scores

    def score(self, X: Rows, y: object = None, sample_weight: Any = None) -> float:
        """The mean of `score_samples`, by which a grid search chooses.

        Examples
        --------
        >>> X = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]] * 50)
        >>> model = harmonium.RBM(6, epochs=300, random_state=0).fit(X)
        >>> model.score(X) > harmonium.Independent().fit(X).score(X)
        True
        """
        return float(np.average(self.score_samples(X), weights=sample_weight))

    def inspect(
        self,
        X: Rows = None,
        *,
        output: Path | None = None,
        show: str | None = None,
        top: int | None = None,
        input: str | None = None,
        variants: Any = None,
        variant: str | Sequence[str] | None = None,
        assay: Any = None,
        wild_type: Path | None = None,
        structure: Path | None = None,
        offset: int | None = None,
        numbering: Path | None = None,
    ) -> Result:
        """Topics, filters, contacts or mutation scores.

        Parameters
        ----------
        X : sequences over which to average an RBM's contacts; by default, samples
        output : path of a table, a page, or an .svg or .png drawing
        show : "weights", "contacts" or "mutations"
        top : how many weights to list for each unit, or how many contacts
        input : of several inputs, the one whose weights are shown
        variants : a list, a frame or a file of variants to score, such as "A23G:K40R"
        variant : one more to score
        assay : a column of `variants`, or a measurement for each, for Spearman's correlation with the scores
        wild_type : the aligned letters that variants change, or a file with them
        structure : a PDB or mmCIF file to check the contacts against
        offset, numbering : what to add to the sites' numbers, or a file of your own numbers

        Examples
        --------
        >>> model = harmonium.RBM(2, epochs=20).fit(["sun sea sand", "snow ice frost"] * 30)
        >>> len(model.inspect(top=3).units[0].weights)
        3
        """
        _inputs.check_output(output, X, variants, structure, numbering, wild_type)
        options = {"show": show, "top": top, "input": input, "variants": variants, "variant": variant, "assay": assay}
        options |= {"wild_type": wild_type, "structure": structure, "offset": offset, "numbering": numbering}
        with self._job() as own, _beside.variants_file(options) as file:
            data = None if X is None else self._read(own, X)
            shown, page = self._model.inspect(own, data, file, flags(options), output)
        return Result(shown, html=page)

    def export(self, path: Path) -> None:
        """Writes the weights for other programs, as .safetensors or .npz. `import_weights` reads them back.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> harmonium.RBM(6, epochs=5).fit(X).export("weights.npz")
        >>> np.load("weights.npz")["weights"].shape
        (4, 6)
        """
        with errors_in_python():
            self._model.export(path)

    def report(
        self,
        X: Rows,
        output: Path | None = None,
        *,
        train: Rows = None,
        pictures: Path | None = None,
        structure: Path | None = None,
        rows: bool = True,
        method: str | Sequence[str] | None = None,
        steps: int | None = None,
        chains: int | None = None,
        samples: int | None = None,
        start: str | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
    ) -> Result:
        """One page about the model, for a notebook or an HTML file. The last options are those of `evaluate`.

        With `rows=False` the page shows no row of the data, and no sample. A `structure` puts its contacts on the map.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> page = harmonium.RBM(6, epochs=5).fit(X).report(X, "report.html", steps=100)
        """
        options = evaluation(locals())
        _inputs.check_output(output, X, train, structure)
        with self._job() as own:
            data = self._read(own, X)
            seen = None if train is None else self._read(own, train)
            data = data if pictures is None else data.with_pictures(str(pictures))
            given = (data, seen, None if structure is None else str(structure))
            shown, page = self._model.report(own, given, rows, flags(options), output)
        return Result(shown, html=page)


class Comparing(Generative):
    """A generative model that has a likelihood."""

    def compare(
        self,
        others: "Generative | Sequence[Generative]",
        X: Rows,
        *,
        random_state: Seed = 0,
        method: str | Sequence[str] | None = None,
        steps: int | None = None,
        chains: int | None = None,
        samples: int | None = None,
        start: str | None = None,
        tolerance: float | None = None,
        time_limit: float | None = None,
    ) -> Result:
        """`harmonium.compare` of this model and others.

        Examples
        --------
        >>> X = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]] * 50)
        >>> model = harmonium.RBM(6, epochs=300, random_state=0).fit(X)
        >>> [each.rank for each in model.compare(harmonium.Independent().fit(X), X).models]
        [1, 2]
        """
        options = evaluation(locals())
        return compare(
            [self, *(others if isinstance(others, Sequence) else [others])], X, random_state=random_state, **options
        )


class Showing(Generative):
    """A generative model that has one input."""

    def show(self, X: Rows) -> Picture:
        """Rows of pixels, such as samples or completions, as one picture.

        Examples
        --------
        >>> pictures = np.random.default_rng(0).integers(2, size=(50, 6, 6))
        >>> model = harmonium.RBM(6, epochs=5).fit(pictures)
        >>> png = model.show(model.sample(10, sweeps=100))
        """
        with self._job() as own, tempfile.TemporaryDirectory() as folder:
            self._read(own, X).write(path := FilePath(folder, "rows.png"))
            return Picture(path.read_bytes())


class Streaming(Estimator):
    def partial_fit(self, X: Rows, y: object = None, sample_weight: Any = None) -> Self:
        """Goes once through a chunk of any size, with the chains and the optimiser of the chunks before.

        The first 1,000 rows decide how columns are read, and a deep model is pretrained on the chunks that bring them.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> model = harmonium.RBM(6)
        >>> for chunk in X[::2], X[1::2]:
        ...     model = model.partial_fit(chunk)
        """
        return self._take(X, lambda: None, sample_weight)


def demands(fix: Mapping[Any, object] | Sequence[str]) -> list[str]:
    """What `sample` is to hold, as the command's --fix writes it."""
    if not isinstance(fix, Mapping):
        return [fix] if isinstance(fix, str) else list(fix)
    sets = {name: own if isinstance(own, list | tuple | set) else [own] for name, own in fix.items()}
    return [f"{name}={'|'.join(map(str, own))}" for name, own in sets.items()]


class Sampling(Generative):
    def sample(
        self,
        n_samples: int = 1,
        *,
        start: Rows = None,
        fix: Mapping[Any, object] | Sequence[str] | None = None,
        input: str | None = None,
        output: Path | None = None,
        random_state: Seed = None,
        device: str | None = None,
        distributed: bool = False,
        with_missing: bool = False,
        bits: bool = False,
        sampler: str | None = None,
        sweeps: int | None = None,
        temperature: float | None = None,
        clamp_hidden: Any = None,
        length: int | None = None,
        within: int | None = None,
        wild_type: Path | None = None,
    ) -> Rows:
        """New rows, each from a chain of its own: an array, a frame for a table, or strings for sequences.

        Parameters
        ----------
        start : rows for the chains to start at, which the samples will then resemble
        fix : dict or list
            Holds columns, or a `"label"`, at values, or keeps them within sets and ranges:
            `{"sex": "female", "colour": ["red", "blue"], "age": ">40"}`, or `["age>40", "age<=60"]`.
        input : of several inputs, the one to give
        output : a file to write as well
        with_missing : gives a table's samples missing values where, and as often as, the training rows had them
        bits : gives pictures such as photographs as the bits that were drawn, not as grey levels from 0 to 1
        sampler, sweeps : how the chains move, and for how long
        temperature : below 1 gives more typical, less varied rows
        clamp_hidden : hidden units to hold on, counted from 0, or a dict of their values
        length : words in each document
        within, wild_type : draws only sequences that differ from the wild type at so many sites at most

        Examples
        --------
        >>> frame = pd.DataFrame({"pet": ["cat", "dog"] * 30, "kg": [4.0, 20.0, 4.5, 22.0] * 15})
        >>> model = harmonium.RBM(6, epochs=500, random_state=0).fit(frame)
        >>> model.sample(3, fix={"pet": "dog"}).pet.tolist()
        ['dog', 'dog', 'dog']
        """
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise ValueError(f"n_samples must be a whole number from 1, not {n_samples!r}")
        _inputs.check_output(output, start)
        options: dict[str, Any] = {
            "with_missing": with_missing,
            "bits": bits,
            "sampler": sampler,
            "sweeps": sweeps,
            "temperature": temperature,
        }
        options |= {"clamp_hidden": clamp_hidden, "length": length, "within": within, "wild_type": wild_type}
        fixed = demands(fix or {})
        seed = seed_of(self.random_state if random_state is None else random_state)
        with self._job(seed, device or self.device, distributed) as own:
            begin = None if start is None else self._read(own, start)
            grid = self._model.sample(own, (int(n_samples), begin, fixed, input), flags(options), output)
        return _outputs.dated(_outputs.made(grid, self._fitted.library), self._fitted.dates)


class Completing(Generative):
    def complete(
        self,
        X: Rows,
        *,
        draws: int | None = None,
        return_uncertainty: bool = False,
        input: str | None = None,
        top: int | None = None,
        output: Path | None = None,
        random_state: Seed = None,
        sweeps: int | None = None,
        chains: int | None = None,
    ) -> Rows:
        """A copy of X with best guesses in its missing cells. Of several inputs, the absent one, or the one `input` names.

        A column of the model that a frame lacks is missing in every row, and is added.

        With `draws`, a list of so many random completions. With `return_uncertainty`, a pair whose second has each number's
        standard deviation, and the chance that each other guess is wrong. With `top`, tags come as a list of
        each row's likeliest. More `sweeps` and `chains` lessen the noise.

        Examples
        --------
        >>> frame = pd.DataFrame({"pet": ["cat", "dog"] * 30, "kg": [4.0, 20.0, 4.5, 22.0] * 15})
        >>> model = harmonium.RBM(6, epochs=500, random_state=0).fit(frame)
        >>> model.complete(pd.DataFrame({"pet": [None], "kg": [22.0]})).pet.tolist()
        ['dog']
        """
        if draws is not None and not (isinstance(draws, Integral) and 1 <= draws <= 65535):
            raise ValueError(f"draws must be from 1 to 65535, not {draws!r}")
        rows = self._normal(X)
        library = self._fitted.library
        _inputs.check_output(output, rows)
        with self._job(random_state) as own:
            wanted = (int(draws or 0), input, return_uncertainty)
            data = self._read(own, rows, purpose="complete")
            name, grids = self._model.complete(own, data, wanted, flags({"sweeps": sweeps, "chains": chains}), output)
        given = rows.get(name) if name else rows
        filled = [
            _outputs.likeliest(grid, top) if top else _outputs.completed(grid, given, library)
            for grid in grids[: draws or 1]
        ]
        result = filled if draws else filled[0]
        return (result, _outputs.numbers(grids[-1], given)) if return_uncertainty else result


class Answering(Generative):
    """A generative model that predicts one column of a table from the others."""

    def predict_target(
        self,
        X: Rows,
        target: object,
        *,
        quantiles: Sequence[float] = (),
        probabilities: bool = False,
        random_state: Seed = None,
        sweeps: int | None = None,
        chains: int | None = None,
    ) -> Rows:
        """A frame with the column `predicted`: the target's likeliest category, or its mean, given the other columns.

        For numbers, `quantiles` such as `(0.05, 0.95)` add the columns `q0.05` and `q0.95`. For categories,
        `probabilities=True` gives a column for each in its place. X need not have the target. A column of an array is
        named by its number from 1. More `sweeps` and `chains` lessen the noise.

        Examples
        --------
        >>> frame = pd.DataFrame({"pet": ["cat", "dog"] * 30, "kg": [4.0, 20.0, 4.5, 22.0] * 15})
        >>> model = harmonium.RBM(6, epochs=500, random_state=0).fit(frame)
        >>> model.predict_target(pd.DataFrame({"kg": [4.0, 22.0]}), "pet").predicted.tolist()
        ['cat', 'dog']
        """
        rows = self._normal(X)
        with self._job(random_state) as own:
            data = self._read(own, rows, purpose="complete")
            values, chances = self._model.predict_target(
                own, data, str(target), list(quantiles), flags({"sweeps": sweeps, "chains": chains})
            )
        if probabilities and chances is None:
            raise ValueError(f"{target} holds numbers, which have no probabilities; use quantiles")
        kind = self._fitted.dates.get(str(target))
        found = _outputs.made(chances if chances and probabilities else values, self._fitted.library, rows)
        return _outputs.dated(found, dict.fromkeys(values.header, kind) if kind else {})

    def explain(
        self,
        X: Rows,
        *,
        random_state: Seed = None,
        sweeps: int | None = None,
        chains: int | None = None,
    ) -> Rows:
        """Why rows are odd, as a frame. The column `most_surprising` names each row's oddest cell.

        Each modelled column then has its values, `NAME_expected` from the rest of the row, and `NAME_surprise`: the nats by
        which the value is less likely than a typical one. More `sweeps` and `chains` lessen the noise.

        Examples
        --------
        >>> frame = pd.DataFrame({"pet": ["cat", "dog"] * 30, "kg": [4.0, 20.0, 4.5, 22.0] * 15})
        >>> model = harmonium.RBM(6, epochs=500, random_state=0).fit(frame)
        >>> model.explain(pd.DataFrame({"pet": ["cat"], "kg": [22.0]})).pet_expected.tolist()
        ['dog']
        """
        rows = self._normal(X)
        with self._job(random_state) as own:
            grid = self._model.explain(own, self._read(own, rows), flags({"sweeps": sweeps, "chains": chains}))
        return _outputs.made(grid, self._fitted.library, rows)


class Denoising(Generative):
    def denoise(
        self,
        X: Rows,
        noise: float | None = None,
        *,
        input: str | None = None,
        output: Path | None = None,
        sweeps: int | None = None,
        chains: int | None = None,
    ) -> Rows:
        """The best guess at each row before it was made noisy, in the shape, type and scale of X.

        `noise` is the chance that a discrete cell was changed, or the noise's standard deviation as a share of a real
        column's, or of white. None is 0.1, but that of grey levels is estimated. `input` picks one of several.

        Examples
        --------
        >>> X = np.array([[1, 1, 1, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1, 1, 1]] * 50)
        >>> model = harmonium.RBM(6, epochs=300, random_state=0).fit(X)
        >>> model.denoise(np.array([[1, 1, 0, 1, 0, 0, 0, 0]]), noise=0.2).tolist()
        [[1, 1, 1, 1, 0, 0, 0, 0]]
        """
        rows = self._normal(X)
        _inputs.check_output(output, rows)
        with self._job() as own:
            data = self._read(own, rows, purpose="denoise")
            grid = self._model.denoise(own, data, (noise, input), flags({"sweeps": sweeps, "chains": chains}), output)
        given = rows.get(input.strip().lower()) if input and isinstance(rows, dict) else rows
        return _outputs.completed(grid, given, self._fitted.library)


class Encoding(TransformerMixin, Generative):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def transform(self, X: Rows, *, layer: int | None = None) -> Rows:
        """The means of the top hidden layer, or of another, counted from 1. Missing cells are averaged over.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> harmonium.RBM(6, epochs=5).fit(X).transform(X).shape
        (100, 6)
        """
        rows = self._normal(X)
        with self._job() as own:
            data = self._read(own, rows, streams=True)
            means = self._model.encode(own, data, layer, []).reshape(len(data), -1)
        if library := _frames.library(rows):
            return _frames.build(library, self._names(means.shape[1]), means.T.astype(np.float64), rows)
        return means if getattr(rows, "dtype", None) == np.float32 else means.astype(np.float64)

    def _names(self, count: int) -> list[str]:
        return [f"{type(self).__name__.lower()}{unit}" for unit in range(count)]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of `transform`'s columns, such as `rbm0`.

        Examples
        --------
        >>> X = np.eye(4).repeat(25, axis=0)
        >>> harmonium.RBM(2, epochs=5).fit(X).get_feature_names_out().tolist()
        ['rbm0', 'rbm1']
        """
        info = self.info()
        sizes = [layer.columns * layer.get("colours", 1) for layer in info.hidden]
        return np.array(self._names(sum(sizes) if info.model == "covariance" else sizes[-1]), object)

    def search(self, collection: Rows, query: Rows = None, *, words: str | Sequence[str] = (), top: int = 10) -> Result:
        """For each row of `query`, or each text of `words`, the most similar rows of the collection.

        Examples
        --------
        >>> texts = ["sun sea sand", "snow ice frost"] * 30
        >>> model = harmonium.RBM(4, epochs=50).fit(texts)
        >>> len(model.search(texts, words="sea", top=3).queries[0].matches)
        3
        """
        if (query is None) == (not words):
            raise ValueError("give either a query or words")
        with self._job() as own:
            texts = [words] if isinstance(words, str) else list(words)
            sought = self._model.words(texts) if texts else self._read(own, query)
            return Result(self._model.search(own, self._read(own, collection), sought, top))


def compare(
    models: Sequence[Any] | Mapping[str, Any],
    X: Rows,
    *,
    random_state: Seed = 0,
    method: str | Sequence[str] | None = None,
    steps: int | None = None,
    chains: int | None = None,
    samples: int | None = None,
    start: str | None = None,
    tolerance: float | None = None,
    time_limit: float | None = None,
) -> Result:
    """Ranks fitted models on the same rows: which is better, by how much, and how surely.

    A dict gives them names. The options are those of `evaluate`.

    Examples
    --------
    >>> X = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]] * 50)
    >>> models = {"baseline": harmonium.Independent().fit(X), "rbm": harmonium.RBM(6, epochs=300, random_state=0).fit(X)}
    >>> harmonium.compare(models, X).models[0].name
    'rbm'
    """
    options = evaluation(locals())
    named = (
        models.items() if isinstance(models, Mapping) else [(f"{k}: {each!r}", each) for k, each in enumerate(models)]
    )
    with job(seed_of(random_state)) as own:
        entries = [(str(name), each._model, each._read(own, X)) for name, each in named]
        return Result(_native.compare(own, entries, flags(options)))
