"""Every `harmonium` command in the README and the manual runs, on small files of the names that it uses."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import toys

ROOT = Path(__file__).parents[2]
PAGES = {
    path.name: re.findall(r"```sh\n(.*?)```", path.read_text(), re.DOTALL)
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
COMMAND = re.compile(r"^(?:mpiexec -n \d+ |srun )?harmonium (.*)", re.MULTILINE)

COPIES = {
    "table.csv": "data.csv test.csv",
    "family.fasta": "",
    "texts.txt": "news.txt",
    "bits.npy": "train.npy before.npy new.npy video.npy shards/1.npy shards/2.npy",
    "shifted.npy": "after.npy",
    "labels.npy": "test-labels.npy",
}
# The models that a page takes for granted.
MODELS = {
    "model": "data.csv",
    "a": "data.csv",
    "b": "data.csv --seed 1",
    "news": "news.txt",
    "digits": "pictures.npy",
    "family": "family.fasta",
}


def prepare(folder):
    toys.write(folder)
    random = np.random.default_rng(0)
    for name in "shards", "photos", "new":
        Path(name).mkdir()
    for source, names in COPIES.items():
        for name in names.split():
            shutil.copy(source, name)
    for name in "pictures.npy", "test.npy", "noisy.npy":
        np.save(name, random.integers(256, size=(60, 6, 6), dtype=np.uint8))
    for number in range(30):
        Image.fromarray(random.integers(256, size=(12, 12, 3), dtype=np.uint8)).save(
            f"{'new' if number < 9 else 'photos'}/{number}.png"
        )
    texts = pd.DataFrame(
        {"file": [f"{number}.png" for number in range(30)], "caption": Path("texts.txt").read_text().splitlines()[:30]}
    )
    texts.to_csv("captions.csv", index=False)
    texts.rename(columns={"caption": "tags"}).to_csv("tags.csv", index=False)
    Path("train.svm").write_text("0 1:2 3:1\n1 2:1 9:4\n")
    shutil.copy("train.svm", "test.svm")
    Path("assay.csv").write_text("variant\nA23G\n")
    records = Path("family.fasta").read_text().replace(">s0\n", ">s0/23-40\n")
    Path("family.fasta").write_text(re.sub(r"^(A\w+)$", r"\1CCCCCCCK", records, flags=re.MULTILINE))
    np.savez("weights.npz", weights=np.ones((9, 2)), visible_bias=np.zeros(9), hidden_bias=np.zeros(2))


def quick(words):
    """With little work, where the command leaves that open."""
    text = " ".join(words)
    deep = re.search(r"--model (dbm|dbn|autoencoder)|tags=", text)
    more = {
        "train": {"--epochs": "2"}
        | ({"--pretraining-epochs": "1"} if deep else {})
        | ({"--patches": "200"} if "--patch" in text or "--first-layer" in text else {}),
        "finetune": {"--epochs": "2"},
        "evaluate": {} if "--tolerance" in text else {"--steps": "20"},
        "compare": {"--steps": "20"},
        "report": {"--steps": "20"},
        "sample": {"--sweeps": "5"},
    }.get(words[0], {})
    return words + [each for flag, value in more.items() if flag not in words for each in (flag, value)]


@pytest.mark.parametrize("page", [page for page, blocks in PAGES.items() if COMMAND.search("".join(blocks))])
def test_the_commands_of_a_page(page, command, tmp_path):
    prepare(tmp_path)
    for block in PAGES[page]:
        for found in COMMAND.finditer(block):
            words = quick(shlex.split(found[1], comments=True))
            for name in {word.removesuffix(".safetensors") for word in words[1:3]} & MODELS.keys():
                if f"{name}.safetensors" in words[1:3] and not Path(f"{name}.safetensors").exists():
                    command(f"train {MODELS[name]} --hidden 8 --epochs 2 -o {name}.safetensors")
            status, _, errors = toys.run(words, [] if found[0].startswith("harmonium") else [toys.MPIEXEC, "-n", "2"])
            lacks_card = "--device" in words and "no GPU could be opened" in errors
            assert status == 0 or lacks_card, f"{found[0]}: {errors}"
