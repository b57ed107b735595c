"""Small made-up data of every kind, a model of each family for it, and ways to run the command."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

PROGRAM = [sys.executable, "-m", "harmonium"]
MPIEXEC = str(Path(sys.executable).with_name("mpiexec"))

# Each one's data, and how it is trained.
FAMILIES = {
    "rbm": ("bits.npy", "--hidden 4"),
    "rectified": ("bits.npy", "--hidden 3 --hidden-units drelu"),
    "table": ("table.csv", "--hidden 3"),
    "documents": ("texts.txt", "--hidden 3"),
    "sequences": ("family.fasta", "--hidden 3 --sampler trajectory"),
    "independent": ("table.csv", "--model independent"),
    "visible": ("bits.npy", "--model visible"),
    "mixture": ("bits.npy", "--model mixture --hidden 3"),
    "dbm": ("bits.npy", "--model dbm --hidden 4,3 --labels labels.npy"),
    "dbn": ("bits.npy", "--model dbn --hidden 4,3"),
    "helmholtz": ("bits.npy", "--model helmholtz --hidden 4,3"),
    "autoencoder": ("bits.npy", "--model autoencoder --hidden 4,2"),
    "multimodal": ("image=reals.npy tags=bits.npy", "--hidden 3,3"),
    "gated": ("x=bits.npy y=shifted.npy", "--model gated --hidden 3 --factors 4"),
    "covariance": ("reals.npy", "--model covariance --hidden 3,2"),
    "caption": ("image=reals.npy text=captions.csv", "--model caption --hidden 3 --factors 4"),
    "classifier": ("bits.npy", "--labels labels.npy"),
}


def training(family, epochs, start="rbm.safetensors"):
    """The command, but for its output. A classifier is made of the model `start`."""
    data, flags = FAMILIES[family]
    if family in ("dbm", "dbn", "autoencoder", "multimodal"):
        flags += f" --pretraining-epochs {epochs}"
    flags += "" if family == "independent" else f" --epochs {epochs}"
    return f"finetune {start} {data} {flags}" if family == "classifier" else f"train {data} {flags}"


def write(folder, count=60):
    random, kinds = np.random.RandomState(0), np.arange(count) % 3
    bits = ((np.arange(9) % 3 == kinds[:, None]) != (random.rand(count, 9) < 0.1)).astype(np.uint8)
    reals = (np.eye(4)[kinds] * 3 + random.randn(count, 4)).astype(np.float32)
    for name, array in {
        "bits": bits,
        "shifted": np.roll(bits, 1, 1),
        "reals": reals,
        "labels": kinds.astype(np.uint8),
    }.items():
        np.save(folder / f"{name}.npy", array)
    topics = [["dog", "runs", "beach"], ["sea", "sunset", "boat"], ["red", "car", "road"]]
    texts = [" ".join(random.choice(topics[kind], 4)) for kind in kinds]
    cells = [
        [f"p{row}", f"{reals[row, 0]:.2f}" * (row % 7 > 0), topics[kind][0], ["no", "yes"][bits[row, 0]]]
        for row, kind in enumerate(kinds)
    ]
    lines = {
        "texts.txt": texts,
        "captions.csv": ["row,caption", *(f"{row},{text}" for row, text in enumerate(texts))],
        "table.csv": ["id,size,topic,wet", *map(",".join, cells)],
        "family.fasta": [
            f">s{row}\nA" + "".join("DEKL"[2 * bit + k % 2] for k, bit in enumerate(own))
            for row, own in enumerate(bits)
        ],
    }
    for name, own in lines.items():
        (folder / name).write_text("\n".join(own) + "\n")


def start(line, before=(), **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([*before, *PROGRAM, *(line.split() if isinstance(line, str) else line)], **options)


def run(line, before=(), **options):
    """The exit status, standard output and standard error."""
    with start(line, before, **options) as child:
        try:
            said = child.communicate(timeout=300)
        finally:
            child.terminate()
    return child.returncode, *said


def command(line, before=(), **options):
    status, output, errors = run(f"{line} --json", before, **options)
    assert status == 0, f"{line}: {errors}"
    return json.loads(output)


def refused(line, cause, before=(), **options):
    status, _, errors = run(line, before, **options)
    assert status in (1, 2) and cause in errors and "panicked" not in errors, f"{line}: {status}, {errors}"


def wait_for(path, child):
    while not Path(path).exists():
        assert child.poll() is None, child.communicate()
        time.sleep(0.01)


def lasting(line_for, before=()):
    """A run with epochs enough for a few checkpoints, the first of which comes after a second. It has written `whole`."""
    epochs = 100
    while True:
        began = time.monotonic()
        command(f"{line_for(epochs)} -o whole", before)
        if (seconds := time.monotonic() - began) > 3:
            return line_for(epochs)
        epochs = int(epochs * 4.5 / seconds)
