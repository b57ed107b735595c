"""A graph, or variants and their assay, in the forms that the reader takes."""

import csv
import io
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from . import _frames, _inputs


def lines(rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def edge_list(edges: Any) -> str | None:
    """A file's name, or the lines for pairs of names, pairs of places from 0, or a square matrix."""
    if edges is None or _inputs.is_path(edges):
        return edges and os.fspath(edges)
    pairs = np.asarray(edges if hasattr(edges, "shape") else list(edges))
    if pairs.ndim == 2 and len(pairs) == pairs.shape[1] > 2:
        pairs = np.argwhere(pairs)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise ValueError(f"edges must be pairs of columns or a square matrix, and not of the shape {pairs.shape}")
    # A column joined to itself adds no edge, and shows that the columns are counted from 0.
    return lines([[0, 0], *pairs] if pairs.dtype.kind in "iuf" else pairs)


@contextmanager
def variants_file(options: dict[str, Any]) -> Iterator[str | None]:
    """The file of the options' variants, which then leave the options. A list without an assay needs none."""
    variants: Any = options.get("variants")
    assay: Any = options.get("assay")
    if _inputs.is_path(variants) and (isinstance(variants, os.PathLike) or Path(variants).suffix):
        yield os.fspath(options.pop("variants"))
        return
    if _frames.library(variants):
        rows = [variants.columns, *zip(*(variants[name] for name in variants.columns), strict=True)]
    elif variants is not None and np.ndim(assay):
        if len(variants) != len(assay):
            raise ValueError(f"there are {len(assay)} measurements for {len(variants)} variants")
        rows = [("variant", "assay"), *zip(variants, assay, strict=True)]
        options["assay"] = "assay"
    else:
        yield None
        return
    del options["variants"]
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "variants.csv")).write_text(lines(rows), "utf-8", newline="")
        yield str(file)
