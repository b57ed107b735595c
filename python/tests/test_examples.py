"""The examples, and the manual's Python."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


def run(name, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name])
    return runpy.run_path(str(ROOT / "examples" / name))


def test_digit_features(monkeypatch):
    found = run("digit_features.py", monkeypatch)
    assert found["accuracy"] > 0.94 and found["likelihood"].verdict == "agree"


def test_table_gaps(monkeypatch):
    found = run("table_gaps.py", monkeypatch)
    assert found["right"] > 0.8 and not found["filled"].isna().any(axis=None)


def test_protein_family(monkeypatch):
    found = run("protein_family.py", monkeypatch)
    assert found["contacts"].contacts[0].sites == [3, 10] and [len(each) for each in found["designs"]] == [12] * 5


def test_the_manual(bits, classes, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"X": bits[:60], "X_test": bits[60:90], "y": classes[:60], "frame": table[:30], "chunks": np.split(bits, 5)}
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL)
    assert len(blocks) > 3
    for block in blocks:
        exec(block, names)  # noqa: S102
