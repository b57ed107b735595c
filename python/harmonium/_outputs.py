"""Rows that a model made, in the form in which the user gave theirs."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from . import _frames
from ._inputs import Rows
from ._native import Grid


def typed(words: list[str], numbers: np.ndarray) -> list[Any]:
    """Categories as Booleans or numbers if all of them are, and otherwise as text. An empty one is None."""
    if "" in words:
        given = np.array([bool(word) for word in words])
        values = iter(typed([word for word in words if word], numbers[given]))
        return [next(values) if word else None for word in words]
    if set(words) <= {"True", "False", "true", "false"}:
        return [word.lower() == "true" for word in words]
    if all(word == f"{number:g}" or word == str(number) for word, number in zip(words, numbers, strict=True)):
        return [int(number) if number.is_integer() else number for number in numbers.tolist()]
    return words


def made(grid: Grid, library: str | None, like: Rows = None) -> Rows:
    """New rows as an array, as strings for sequences, or as a frame for a table with a header or with words."""
    values = grid.values.reshape(-1, grid.columns)
    words = grid.words
    if grid.kind == "sequences":
        return ["".join(letters) for letters in zip(*filter(None, words), strict=True)]
    worded = any(own and np.isnan(values[:, place]).any() for place, own in enumerate(words))
    library = _frames.library(like) or library
    if not library and (worded or (grid.header and grid.kind in ("table", "ratings"))):
        library = next(filter(find_spec, ("pandas", "polars")), None)
    columns = [typed(own, numbers) if own else numbers for own, numbers in zip(words, values.T, strict=True)]
    if library and not isinstance(like, np.ndarray):
        return _frames.build(library, grid.header or range(grid.columns), columns, like)
    return np.array(columns, object).T if worded else values


def dated(rows: Rows, kinds: dict[str, Any]) -> Rows:
    """New rows whose dates have the types that they had in training."""
    for name, kind in kinds.items() if _frames.library(rows) else ():
        if name in rows.columns and _frames.library(rows) == type(kind).__module__.split(".")[0].replace(
            "numpy", "pandas"
        ):
            rows = _frames.with_dates(rows, name, kind)
    return rows


def completed(grid: Grid, given: Rows, library: str | None) -> Rows:
    """The given rows with the missing cells filled, and all else as it was."""
    values, filled = (each.reshape(-1, grid.columns) for each in (grid.values, grid.filled))
    if not grid.places or len(values) != getattr(given, "shape", [None])[0]:
        return made(grid, library)
    if isinstance(given, np.ndarray):
        result = np.array(given, order="C").reshape(len(given), -1)
        rows, columns = np.nonzero(filled)
        result[rows, np.take(grid.places, columns)] = values[filled]
        return result.reshape(given.shape)
    if not _frames.library(given):
        return made(grid, library)
    frame = given.copy() if _frames.library(given) == "pandas" else given
    for column, (place, words, numbers, missing) in enumerate(
        zip(grid.places, grid.words, values.T, filled.T, strict=True)
    ):
        if place >= given.shape[1]:
            frame = _frames.with_column(frame, grid.header[column], typed(words, numbers) if words else numbers)
        elif (rows := np.flatnonzero(missing)).size:
            frame = _frames.with_cells(frame, place, rows, fills(_frames.series(given, place), words, numbers, missing))
    return frame


def fills(column: Any, words: list[str] | None, numbers: np.ndarray, missing: np.ndarray) -> list[Any]:
    """The values for a column's missing cells, spelled as its other cells are."""
    seen = {str(cell): cell for cell, is_missing in zip(_frames.cells(column), missing, strict=True) if not is_missing}
    is_text = any(isinstance(cell, str) for cell in seen.values())
    if not words:
        return [f"{number:g}" for number in numbers[missing]] if is_text else numbers[missing].tolist()
    own = [word for word, is_missing in zip(words, missing, strict=True) if is_missing]
    if _frames.is_dated(column):
        return _frames.as_dates(own, column.dtype)
    return [seen.get(*pair) for pair in zip(own, own if is_text else typed(own, numbers[missing]), strict=True)]


def numbers(grid: Grid, like: Rows) -> Rows:
    """A figure for each modelled cell of some rows, as a frame if they are one."""
    values = grid.values.reshape(-1, grid.columns)
    if library := _frames.library(like):
        return _frames.build(library, grid.header or range(grid.columns), values.T, like)
    return values.reshape(like.shape) if isinstance(like, np.ndarray) and like.size == values.size else values


def likeliest(grid: Grid, top: int) -> list[list[str]]:
    """Each row's words with the largest values."""
    if grid.kind != "documents" or not grid.header or top < 1:
        raise ValueError("top is a number from 1, for words or tags that the model knows by name")
    values = grid.values.reshape(-1, grid.columns)
    return [[grid.header[word] for word in np.argsort(-row, kind="stable")[:top] if row[word] > 0] for row in values]
