"""What pandas and Polars spell differently. Neither is imported here unless the user has imported it."""

import sys
from collections.abc import Sequence
from datetime import datetime, time
from types import SimpleNamespace
from typing import Any

import numpy as np


def library(data: object, kind: str = "DataFrame") -> str | None:
    """The library whose frame, or other kind of object, this is."""
    found = (name for name in ("pandas", "polars") if isinstance(data, getattr(sys.modules.get(name), kind, ())))
    return next(found, None)


def series(frame: Any, place: int) -> Any:
    return frame.iloc[:, place] if library(frame) == "pandas" else frame.to_series(place)


def cells(column: Any) -> list[Any]:
    """A column's cells as Python's own values, with None where one is missing."""
    if library(column, "Series") == "polars":
        return column.to_list()
    return [None if is_missing else cell for cell, is_missing in zip(column.tolist(), column.isna(), strict=True)]


def is_numeric(column: Any) -> bool:
    return column.dtype.kind in "fiu" if library(column, "Series") == "pandas" else column.dtype.is_numeric()


def is_dated(column: Any) -> bool:
    if library(column, "Series") == "pandas":
        return column.dtype.kind == "M"
    return column.dtype.base_type().__name__ in ("Date", "Datetime", "Time")


def date_types(frame: Any) -> dict[str, Any]:
    columns = (series(frame, place) for place in range(frame.shape[1]))
    return {str(column.name): column.dtype for column in columns if is_dated(column)}


def as_dates(words: Sequence[str | None], kind: Any) -> list[Any]:
    """Python's own dates or times for text in ISO's spelling, as a column of some type holds them."""
    name = type(kind).__name__
    reader = time if name == "Time" else datetime
    found = [reader.fromisoformat(word) if word else None for word in words]
    return [own.date() if name == "Date" and isinstance(own, datetime) else own for own in found]


def with_dates(frame: Any, name: str, kind: Any) -> Any:
    """The frame with a column of text turned into dates of some type."""
    values = as_dates(cells(frame[name]), kind)
    if library(frame) == "polars":
        return frame.with_columns(sys.modules["polars"].Series(name, values).cast(kind))
    return frame.assign(**{name: sys.modules["pandas"].array(values, kind)})


def encoded(column: Any) -> np.ndarray | list[str]:
    """A column as the reader takes it: floats, or text in which missing cells are empty."""
    if not is_numeric(column):
        return ["" if cell is None else str(cell) for cell in cells(column)]
    single = "float32" in str(column.dtype).lower()
    if library(column, "Series") == "pandas":
        return column.to_numpy(np.float32 if single else np.float64, na_value=np.nan)
    return (column if single else column.cast(float)).to_numpy()


def typed(column: Any) -> np.ndarray | list[str] | SimpleNamespace:
    """A column for the reader, marked if it holds strings, so that `NA` or `007` in it stays what it is."""
    own = encoded(column)
    are_strings = isinstance(own, list) and all(isinstance(cell, str | None) for cell in cells(column))
    return SimpleNamespace(strings=own) if are_strings else own


def coded_categories(frame: Any) -> list[str]:
    """The columns of categories that would pass for measurements."""
    kinds = frame.dtypes.items() if library(frame) == "pandas" else []
    return [str(name) for name, kind in kinds if kind.name == "category" and kind.categories.dtype.kind in "fiu"]


def build(name: str, header: Sequence[Any], columns: Sequence[Any] | np.ndarray, like: Any = None) -> Any:
    """A frame of these columns, with the index of `like` if that has one."""
    module = sys.modules.get(name) or __import__(name)
    if name == "polars":
        return module.DataFrame(dict(zip(map(str, header), columns, strict=True)))
    frame = module.DataFrame(columns.T if isinstance(columns, np.ndarray) else dict(enumerate(columns)))
    frame = frame.set_axis(list(header), axis=1)
    return frame.set_axis(like.index) if library(like) == "pandas" and len(like) == len(frame) else frame


def with_cells(frame: Any, place: int, rows: np.ndarray, values: list[Any]) -> Any:
    """Sets some cells of a column, in a pandas frame itself. Its type stays, unless that cannot hold them."""
    column = series(frame, place)
    if library(frame) == "polars":
        whole = not column.dtype.is_integer() or all(float(value).is_integer() for value in values)
        merged = cells(column if whole else column.cast(float))
        for row, value in zip(rows, values, strict=True):
            merged[row] = value
        made = sys.modules["polars"].Series(column.name, merged, strict=False)
        fits = whole and made.cast(column.dtype, strict=False).null_count() == made.null_count()
        return frame.with_columns(made.cast(column.dtype) if fits else made)
    merged = column.astype(object).to_numpy(copy=True)
    merged[rows] = values
    made = sys.modules["pandas"].Series(merged, column.index)
    if column.dtype.name == "category":
        made = made.astype(column.cat.add_categories([*dict.fromkeys(set(values) - set(column.cat.categories))]).dtype)
    elif is_numeric(column) and not any(isinstance(value, str) for value in values):
        whole = column.dtype.kind == "f" or all(float(value).is_integer() for value in values)
        made = made.astype(column.dtype if whole else "Float64")
    elif (
        is_dated(column)
        or len({isinstance(value, str) for value in [*values, *column.dropna()[:1]]}) == 1
        and column.notna().any()
    ):
        made = made.astype(column.dtype)
    frame.isetitem(place, made)
    return frame


def with_column(frame: Any, name: str, values: Any) -> Any:
    """The frame with one more column, at its end."""
    if library(frame) == "polars":
        return frame.with_columns(sys.modules["polars"].Series(name, values))
    return frame.assign(**{name: values})


def joined(frames: Sequence[Any]) -> Any:
    if library(frames[0]) == "polars":
        return sys.modules["polars"].concat(frames, how="vertical_relaxed")
    return sys.modules["pandas"].concat(frames)
