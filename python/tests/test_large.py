"""Data that is read a window at a time gives what it gives whole."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from harmonium import RBM
from toys import refused

QUICK = "--hidden 6 --epochs 20 --sweeps 1"


def likelihood(command, arguments):
    return command(f"evaluate {arguments}")["log_likelihood"]["exact"]["value"]


@pytest.fixture
def shards(command, bits):
    """Sorted rows, in one file and in shards of unequal sizes."""
    rows = bits[np.lexsort(bits.T)].astype(np.uint8)
    np.save("all.npy", rows)
    Path("shards").mkdir()
    Path("shards/_SUCCESS").touch()
    for number, part in zip((1, 2, 3, 10), np.split(rows, [700, 700, 703]), strict=True):
        np.save(f"shards/part-{number}.npy", part)
    return rows


def test_training_on_windows_is_as_good_and_shards_are_one_file(shards, command):
    for name, data in {
        "whole": "all.npy",
        "joined": "shards",
        "a": "all.npy --window 300",
        "b": "shards --window 300",
    }.items():
        # Only data in memory gets its held-out rows back.
        assert command(f"train {data} {QUICK} -o {name}")["training"]["rows"] == (1350 if "window" in data else 1500)
    whole, joined, a, b = (Path(name).read_bytes() for name in ("whole", "joined", "a", "b"))
    assert whole == joined != a == b
    assert likelihood(command, "a all.npy") == pytest.approx(likelihood(command, "whole all.npy"), abs=0.1)


@pytest.mark.parametrize("extension", ["npy", "csv", "tsv.gz"])
def test_features_and_scores_are_those_of_the_whole(extension, shards, command):
    command(f"train all.npy {QUICK} -o model")
    read = (
        np.load if extension == "npy" else lambda name: pd.read_csv(name, sep="\t" if "tsv" in name else ",").to_numpy()
    )
    for verb in ("encode", "evaluate"):
        assert command(f"{verb} model shards --window 399 -o parts.{extension}")["rows"] == 1500
        command(f"{verb} model all.npy -o whole.{extension}")
        np.testing.assert_allclose(read(f"parts.{extension}"), read(f"whole.{extension}"), atol=1e-5)
    assert likelihood(command, "model shards --window 399") == pytest.approx(likelihood(command, "model all.npy"))


def test_parquet_is_completed_in_order_with_every_observed_cell(command, table):
    table = pd.concat([table] * 3, ignore_index=True).assign(id=[f"p{row}" for row in range(900)], grade=None)
    frame = pl.DataFrame({name: [None if pd.isna(cell) else cell for cell in table[name].tolist()] for name in table})
    Path("parts").mkdir()
    for number, part in enumerate(frame.iter_slices(500)):
        part.write_parquet(f"parts/{number}.parquet", row_group_size=170, data_page_size=100)
    command("train parts --window 200 --hidden 16 --no-monitor --epochs 60 -o model")
    found = command("complete model parts --window 130 -o filled.csv --uncertainty doubt.npy")
    assert found["filled"] == command("complete model parts -o whole.csv")["filled"] == 36
    filled, whole = pd.read_csv("filled.csv"), pd.read_csv("whole.csv")
    pd.testing.assert_frame_equal(filled[["id", "colour", "big"]], whole[["id", "colour", "big"]])
    assert (filled["size"] == table["size"])[table["size"].notna()].all()
    assert np.count_nonzero(np.load("doubt.npy")[table.drop(columns="grade").notna().all(axis=1)]) == 0


def test_a_dark_window_keeps_its_grey_scale_and_types_may_differ_between_windows(command):
    grey = np.random.default_rng(0).integers(0, 256, (600, 8), dtype=np.uint8)
    grey[300:] = 1
    np.save("grey.npy", grey)
    command(f"train grey.npy {QUICK} -o model")
    gappy = np.where(np.arange(600)[:, None] == 599, np.nan, np.full((600, 8), 7.0))
    np.save("gappy.npy", gappy.astype(">f2"))
    for line in ("encode model grey.npy", "complete model gappy.npy"):
        command(f"{line} -o whole.npy")
        command(f"{line} --window 100 -o parts.npy")
        np.testing.assert_array_equal(np.load("parts.npy")[:599], np.load("whole.npy")[:599])


def test_what_cannot_stream_is_refused_and_writes_nothing(shards, command):
    command(f"train all.npy {QUICK} -o model")
    np.save("fortran.npy", np.asfortranarray(shards))
    np.savetxt("all.csv", shards, delimiter=",")
    for line, cause in {
        "train fortran.npy -o out": "Fortran order",
        "train all.csv -o out": "only .npy and Parquet",
        "train all.npy --model dbm --labels all.csv -o out": "need all the rows at once",
        "finetune model all.npy -o out": "needs all the rows at once",
        "split all.npy -o out": "needs all the rows at once",
        "report model all.npy -o out.html": "needs all the rows at once",
        "encode model all.npy -o out.npz": "pass --window 0",
        "complete model all.npy --draws 2 -o out.npy": "pass --window 0",
    }.items():
        refused(f"{line} --window 100", cause)
    np.save("shards/labels.npy", shards[:, :1])
    refused("train shards -o out", "labels.npy has rows of 1 cells")
    assert not list(Path().glob("out*"))


def test_python_streams_a_memory_map_as_the_command_streams_its_file(shards, command):
    mapped = np.load("all.npy", mmap_mode="r")
    model = RBM(6, epochs=20, sweeps=1, random_state=0, reading={"window": 300}).fit(mapped)
    model.save("python")
    command(f"train all.npy {QUICK} --window 300 -o model")
    assert Path("python").read_bytes() == Path("model").read_bytes()
    np.testing.assert_array_equal(model.transform(mapped), model.transform(shards))
    np.testing.assert_allclose(model.score_samples(mapped[5:]), model.score_samples(mapped)[5:], atol=1e-5)
