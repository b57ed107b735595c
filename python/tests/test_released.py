"""The two promises: what a release wrote still opens, and what its manual showed is still there.

`released/N` holds a model and a checkpoint of each family in format N, with their data and their results. Its files never
change. HARMONIUM_RECORD=1 writes the folder of a new format. `released/names.txt` lists names from the manual of the
last release, to which the next release adds those of its own.
"""

import inspect
import json
import os
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

import harmonium
import rust_api
import toys
from toys import FAMILIES

RELEASED, ROOT = Path(__file__).with_name("released"), Path(__file__).parents[2]
RECORD = "HARMONIUM_RECORD" in os.environ
FORMAT = re.search(r"FORMAT: u64 = (\d+)", (ROOT / "crates/core/src/base/archive.rs").read_text())[1]
FORMATS = sorted({FORMAT, *(path.name for path in RELEASED.glob("[0-9]*"))})
ENDLESS = 10**7


def result(family, model):
    """A figure that depends on every parameter, and on no long chain."""
    data = FAMILIES[family][0]
    if family in ("classifier", "covariance"):
        verb, flag = ("predict", "-o classes.csv --probabilities") if family == "classifier" else ("encode", "-o")
        toys.command(f"{verb} {model} {data} {flag} out.npy")
        return np.load("out.npy")[:5].ravel().tolist()
    toys.command(f"evaluate {model} {data} -o out.npy")
    return np.load("out.npy")[:5].ravel().tolist()


def stopped(line):
    """Runs until there is a checkpoint or, if there was one, until the run says that it goes on from it."""
    resumes = Path("run.checkpoint").exists()
    with toys.start(f"{line} -o run --resume") as child:
        try:
            if resumes:
                said = next((note for note in child.stderr if "note:" not in note or "Resuming" in note), "")
                assert "Resuming" in said, said
            toys.wait_for("run.checkpoint", child)
        finally:
            child.send_signal(signal.SIGINT)
        assert child.communicate() and child.returncode == 130
    return toys.command("info run.checkpoint")


def endless(family):
    # Pretraining ends, so that the checkpoint is of the family's own stage.
    line = toys.training(family, ENDLESS).replace(f"--pretraining-epochs {ENDLESS}", "--pretraining-epochs 30")
    return line + " --no-monitor" * (family == "classifier")


def record(folder):
    toys.write(Path())
    results = {}
    for family in FAMILIES:
        toys.command(f"{toys.training(family, 30)} -o {family}.safetensors")
        results[f"{family}.safetensors"] = result(family, f"{family}.safetensors")
        if family != "independent":
            stopped(endless(family))
            Path("run.checkpoint").rename(f"{family}.checkpoint")
            results[f"{family}.checkpoint"] = result(family, f"{family}.checkpoint")
    Path("results.json").write_text(
        "{\n" + ",\n".join(f'"{name}": {np.round(own, 6).tolist()}' for name, own in results.items()) + "\n}\n"
    )
    shutil.copytree(".", folder, ignore=shutil.ignore_patterns("run", "out.npy", "classes.csv"))


@pytest.fixture(params=FORMATS)
def released(request, command, tmp_path):
    if RECORD and not (RELEASED / request.param).exists():
        record(RELEASED / request.param)
    shutil.copytree(RELEASED / request.param, tmp_path, dirs_exist_ok=True)
    return json.loads(Path("results.json").read_text())


@pytest.mark.parametrize("family", FAMILIES)
def test_models_and_checkpoints_open_and_score_alike(family, released, command):
    for name in (name for name in released if name.startswith(f"{family}.")):
        np.testing.assert_allclose(result(family, name), released[name], atol=2e-3, rtol=1e-3)
    assert f"{family}.safetensors" in released and harmonium.load(f"{family}.safetensors").info()
    if family != "independent":
        shutil.copy(f"{family}.checkpoint", "run.checkpoint")
        key = "finetuning" if family == "classifier" else "training"
        assert stopped(endless(family))[key]["updates"] >= command(f"info {family}.checkpoint")[key]["updates"] > 0


@pytest.mark.parametrize(("family", "penalty"), [("covariance", "l1"), ("caption", "decoupled_decay")])
def test_a_penalty_that_was_stored_as_weight_decay_keeps_its_meaning(family, penalty, command, tmp_path):
    shutil.copytree(RELEASED / "1", tmp_path, dirs_exist_ok=True)
    with safe_open(f"{family}.checkpoint", "numpy") as file:
        stored = json.loads(file.metadata()["harmonium"])["training"]["settings"]
    assert stored["weight_decay"] > 0 and penalty not in stored
    none = {"weight_decay": 0, "l1": 0, "decoupled_decay": 0}

    def penalties(info):
        return {name: info["training"]["settings"][name] for name in none}

    expected = none | {penalty: stored["weight_decay"]}
    assert penalties(command(f"info {family}.checkpoint")) == expected
    shutil.copy(f"{family}.checkpoint", "run.checkpoint")
    flag = f"--{penalty.replace('_', '-')}"
    assert penalties(stopped(f"{endless(family)} {flag} {stored['weight_decay']}")) == expected

    # In a new file the weight decay is an L2 penalty, and stays one.
    command(f"{toys.training(family, 1)} --weight-decay 0.25 {flag} 0 -o new")
    assert penalties(command("info new")) == none | {"weight_decay": 0.25}


def flags():
    for verb in re.findall(r"^  ([a-z]+) ", toys.run("--help")[1], re.MULTILINE):
        text = toys.run(f"help {verb}")[1]
        for flag, about in re.findall(
            r"^ +(?:-\w, )?(--[\w-]+)(.*?)(?=^ +(?:-\w, )?--[\w-]+[ \n]|\Z)", text, re.MULTILINE | re.DOTALL
        ):
            listed = re.findall(r"^ +- ([\w-]+)", about, re.MULTILINE) + re.findall(
                r"[\w-]+", "".join(re.findall(r"possible\s+values:(.*?)]", about, re.DOTALL))
            )
            yield from (f"flag {verb} {each}" for each in (flag, *(f"{flag}={value}" for value in listed)))


def keys(value, path):
    if isinstance(value, dict):
        for key, own in value.items():
            yield f"{path}.{key}"
            yield from keys(own, f"{path}.{key}")
    elif isinstance(value, list):
        for own in value:
            yield from keys(own, f"{path}[]")


def fields():
    lines = [
        "info rbm.safetensors",
        "evaluate rbm.safetensors bits.npy --method exact,importance,ais,raise,csl,pseudo --steps 9",
        "evaluate documents.safetensors texts.txt",
        "evaluate dbm.safetensors bits.npy --method bound --steps 9",
        "evaluate autoencoder.safetensors bits.npy",
        "evaluate caption.safetensors image=reals.npy text=captions.csv",
        "compare rbm.safetensors visible.safetensors --data bits.npy",
        "sample rbm.safetensors -o out.npy",
        "predict classifier.safetensors bits.npy --labels labels.npy -o out.csv",
        "search rbm.safetensors --collection bits.npy --query bits.npy",
        "inspect documents.safetensors",
        "inspect sequences.safetensors --show contacts --data family.fasta",
        "inspect sequences.safetensors --variant A1G",
        "report rbm.safetensors bits.npy --train shifted.npy --steps 9 -o out.html",
    ]
    for line in lines:
        yield from keys(toys.command(line), f"json {line.split()[0]} ")


def python_names():
    def members(name, value):
        yield f"python {name}"
        if inspect.isfunction(value) or inspect.isclass(value):
            for place, own in enumerate(inspect.signature(value).parameters.values()):
                yield f"python {name}({own.name}{'' if own.kind != own.POSITIONAL_OR_KEYWORD else f' at {place}'})"

    for name in harmonium.__all__:
        yield from members(name, value := getattr(harmonium, name))
        ours = [base for base in getattr(value, "__mro__", []) if base.__module__.startswith("harmonium")]
        for member in {member for base in ours for member in vars(base) if not re.match(r"_|set_\w+_request", member)}:
            if callable(own := inspect.getattr_static(value, member)) or isinstance(own, property | classmethod):
                yield from members(f"{name}.{member}", getattr(value, member))


def rust_names():
    return (f"rust {name}" for name in rust_api.names())


def test_every_name_in_the_released_manual_is_kept(command, tmp_path):
    shutil.copytree(RELEASED / FORMAT, tmp_path, dirs_exist_ok=True)
    promised = set((RELEASED / "names.txt").read_text().splitlines())
    assert not promised - {*flags(), *fields(), *python_names(), *rust_names()}


def test_the_manual_shows_every_flag():
    manual = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    offered = {re.search(r"--[\w-]+", line)[0] for line in flags()}
    assert not offered - set(re.findall(r"--[\w-]+", manual))
