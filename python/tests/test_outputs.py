"""Results come back in the form of their input, and outputs destroy and leak nothing."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import harmonium as hm
import toys


@pytest.fixture(scope="module")
def digits():
    """A model of grey digits, and other digits."""
    pictures = np.random.default_rng(0).permutation((load_digits().images * 255 / 16).round().astype(np.uint8))
    return hm.RBM(64, epochs=60, random_state=0).fit(pictures[:1500]), pictures[1500:1650]


def error(found, truth):
    return np.sqrt(np.mean((found.astype(float) - truth) ** 2))


@pytest.mark.parametrize("sigma", [10, 25, 60])
def test_grey_pictures_come_back_cleaner_in_their_own_form(digits, sigma):
    model, clean = digits
    unclipped = clean + np.random.default_rng(1).normal(0, sigma, clean.shape)
    levels = unclipped.clip(0, 255).round().astype(np.uint8)
    for noisy, white in (levels, 255), (unclipped, 255), ((unclipped / 255).astype(np.float32), 1):
        found = model.denoise(noisy)
        assert (found.shape, found.dtype) == (noisy.shape, noisy.dtype)
        assert error(found * (255 / white), clean) < error(levels, clean)


def test_specks_are_mended(digits):
    model, clean = digits
    random = np.random.default_rng(1)
    noisy = np.where(random.random(clean.shape) < 0.1, 255 * random.integers(2, size=clean.shape), clean)
    # Half the squared error is in cells that the rest of the picture clearly overrules.
    assert error(model.denoise(noisy.astype(np.uint8)), clean) ** 2 < error(noisy, clean) ** 2 / 2


def test_a_folder_of_pictures_comes_back_as_one(digits, command):
    model, clean = digits
    model.save("model")
    Path("noisy/inner").mkdir(parents=True)
    for name, picture in zip(["a.png", "b.bmp", "inner/c.png"], clean, strict=False):
        Image.fromarray(picture).save(f"noisy/{name}")
    for noise in 0.1, 0.01:
        command(f"denoise model noisy --noise {noise} -o clean")
    found = [np.array(Image.open(f"clean/{name}")) for name in ("a.png", "b.bmp.png", "inner/c.png")]
    assert np.array_equal(found, model.denoise(clean[:3], 0.01))
    for line in "denoise model noisy -o noisy", "denoise model noisy -o noisy/new", "split noisy -o noisy/new/parts":
        toys.refused(line + " --valid 0 --test 0.4" * ("split" in line), "is within the input noisy")
    assert not Path("noisy/new").exists()


def test_clean_pictures_stay_clean(digits):
    model, clean = digits
    assert error(model.denoise(clean), clean) < 3


def test_the_command_writes_denoised_files_as_they_came(digits, command):
    model, clean = digits
    model.save("model")
    np.savez("noisy.npz", pictures=clean, ids=np.arange(len(clean)))
    command("denoise model noisy.npz:pictures --noise 0.1 -o clean.npz")
    with np.load("clean.npz") as found:
        assert found["pictures"].dtype == np.uint8 and np.array_equal(found["pictures"], model.denoise(clean, 0.1))
        assert np.array_equal(found["ids"], np.arange(len(clean)))
    np.save("one.npy", clean[0])
    command("denoise model one.npy -o clean.npy")
    assert np.load("clean.npy").shape == (8, 8)
    Image.fromarray(clean[0]).save("one.png")
    command("denoise model one.png --noise 0.01 -o clean.png")
    assert error(np.array(Image.open("clean.png")), clean[0]) < 3


def test_a_denoised_table_keeps_its_ids_and_types(table, command):
    whole = table.dropna()
    model = hm.RBM(8, epochs=100, random_state=0).fit(whole)
    noisy = whole.copy()
    noisy.loc[1200, "colour"] = "green" if whole.colour[1200] == "red" else "red"
    found = model.denoise(noisy, output="clean.csv")
    assert found.dtypes.equals(whole.dtypes) and found.id.equals(whole.id) and found.colour.equals(whole.colour)
    written = pd.read_csv("clean.csv")
    assert list(written) == list(whole) and list(written.id) == list(whole.id)


def test_denoised_sequences_and_inputs_keep_their_names(files, command):
    command("train family.fasta --hidden 3 --epochs 2 -o model")
    command("denoise model family.fasta -o clean.fasta")
    assert re.findall(">.*", Path("clean.fasta").read_text()) == re.findall(">.*", Path("family.fasta").read_text())
    command("train a=reals.npy b=bits.npy --hidden 3 --epochs 2 -o model")
    command("denoise model a=reals.npy b=bits.npy --input a -o clean.npy")
    assert (np.load("clean.npy").shape, np.load("clean.npy").dtype) == ((60, 4), np.float32)


def test_split_gives_the_rows_of_the_commands_parts(command):
    rows = np.tile(np.random.default_rng(0).integers(256, size=(100, 4, 4, 3), dtype=np.uint8), (2, 1, 1, 1))
    labels = np.arange(200) % 100
    np.save("x.npy", rows)
    np.save("y.npy", labels)
    command("split x=x.npy y=y.npy -o parts")
    parts = dict(zip(["train", "valid", "test"], hm.split({"x": "x.npy", "y": "y.npy"}), strict=True))
    for name, part in parts.items():
        assert np.array_equal(np.load(f"parts/{name}/x.npy"), rows[part])
        assert np.array_equal(np.load(f"parts/{name}/y.npy"), labels[part])
    training, _, test = hm.split(rows, valid=0, test=0.2, output="alone")
    assert len(test) == 40 and not set(labels[training]) & set(labels[test])
    assert np.array_equal(np.load("alone/test.npy"), rows[test])


def test_python_writes_over_no_input_and_no_data(files):
    model, before = hm.RBM(3, epochs=1).fit("table.csv"), Path("table.csv").read_bytes()
    for call in model.complete, model.denoise, model.inspect:
        with pytest.raises(ValueError, match="is also an input"):
            call("table.csv", output="./table.csv")
    with pytest.raises(OSError, match="holds no model"):
        model.save("table.csv")
    with pytest.raises(OSError, match="holds no model"):
        model.fit("bits.npy", checkpoint="table.csv")
    assert Path("table.csv").read_bytes() == before


def test_a_report_without_rows_has_no_cell_of_any(command):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"id": [f"case{row}x" for row in range(200)], "pay": random.normal(5e4, 1e4, 200).round(2)})
    frame["age"] = random.normal(40, 10, 200).round(3)
    frame.to_csv("data.csv", index=False)
    model = hm.RBM(4, epochs=5, random_state=0).fit(frame)
    model.save("model")
    command("report model data.csv --no-rows -o page.html")

    def cells_in(page):
        return [cell for cell in [*frame.id, *map("{:.2f}".format, frame.pay)] if cell in page]

    assert cells_in(model.report(frame).html)
    for page in model.report(frame, rows=False).html, Path("page.html").read_text():
        assert "Likelihood" in page and not cells_in(page)


def test_a_report_without_rows_draws_only_filters(digits):
    model, clean = digits
    shown, bare = (model.report(clean[:40], rows=rows, steps=20).html for rows in (True, False))
    assert all(title in shown and title not in bare for title in ("Denoising", "Unusual", "Completions"))


@pytest.mark.parametrize("library", [pd, pl])
def test_a_column_that_is_absent_is_filled(library, classes, command, caplog):
    cells = {"id": [f"p{row}" for row in range(300)], "size": 10.0 * classes[:300] + np.arange(300) % 7 / 10}
    colours = np.array(["red", "green", "blue"])[classes[:300]].tolist()
    model = hm.RBM(8, epochs=100, random_state=0).fit(library.DataFrame(cells | {"colour": colours}))
    filled = model.complete(library.DataFrame(cells), output="filled.csv")
    assert list(filled.columns) == ["id", "size", "colour"] and list(filled["colour"]) == colours
    assert list(pd.read_csv("filled.csv").colour) == colours
    with pytest.raises(ValueError, match="lacks the model's column"):
        model.evaluate(library.DataFrame(cells))
    with pytest.raises(ValueError, match="lacks the model's columns"):
        model.complete(library.DataFrame({"other": cells["size"]}))
    with pytest.raises(ValueError, match="lacks the columns"):
        hm.Imputer(hm.RBM(3, epochs=1)).fit(filled).transform(library.DataFrame(cells))
