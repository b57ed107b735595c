"""Kills, full disks, closed pipes and rivals. HARMONIUM_KILLS=100 makes that many kills, spread over every family."""

import os
import random
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import toys
from harmonium import RBM
from toys import refused

KILLS = int(os.environ.get("HARMONIUM_KILLS", "0"))
KILLED = [family for family in toys.FAMILIES if family != "independent"] if KILLS else ["dbm"]
ENDLESS = "train bits.npy --hidden 4 --epochs 100000000 -o model"


def hidden_files():
    return [path.name for path in Path().glob(".*")]


@pytest.mark.parametrize("family", KILLED)
def test_a_run_that_is_killed_again_and_again_writes_the_same_model(family, files, command):
    command(toys.training("rbm", 5) + " -o rbm.safetensors")
    flags = " --threads 1" + " --no-monitor" * (family == "classifier")
    line = toys.lasting(lambda epochs: toys.training(family, epochs) + flags)
    chance, kills, resumed = random.Random(family), 0, False
    while kills < max(KILLS / len(KILLED), 2) or not resumed:
        Path("model").unlink(missing_ok=True)
        while not Path("model").exists() or Path("model.checkpoint").exists():
            with toys.start(f"{line} -o model --resume") as child:
                try:
                    child.wait(chance.uniform(0.1, 2.5) * (1 + kills // 20))
                except subprocess.TimeoutExpired:
                    child.kill()
                    kills += 1
                resumed |= "Resuming" in child.communicate()[1]
            assert child.returncode in (0, -signal.SIGKILL)
        command(f"{line} -o model --resume")
        assert Path("model").read_bytes() == Path("whole").read_bytes() and not hidden_files()
    print(f"{family}: {kills} kills")


def test_nohup_protects_a_run(files):
    with toys.start(ENDLESS, ["nohup"]) as child:
        try:
            toys.wait_for("model.checkpoint", child)
            child.send_signal(signal.SIGHUP)
            # A run that had taken the signal would write one last checkpoint, and no second.
            for _ in range(2):
                Path("model.checkpoint").unlink()
                toys.wait_for("model.checkpoint", child)
        finally:
            child.terminate()
        assert child.wait() == 130


def test_a_run_resumes_with_its_own_way_of_reading(files, command):
    # These flags stand for the defaults of an earlier release.
    with toys.start("train table.csv --column wet=ignore --hidden 3 --epochs 100000000 -o model") as child:
        toys.wait_for("model.checkpoint", child)
        child.terminate()
    with toys.start("train table.csv -o model --resume") as child:
        said = next((line for line in child.stderr if "Resuming" in line or "error" in line), "")
        child.terminate()
    assert "with its own hidden [3]" in said
    command("train table.csv --column wet=ignore --hidden 3 --epochs 1 -o done")
    assert RBM(random_state=0).fit("table.csv", checkpoint="done").info().columns == 2


@pytest.mark.parametrize("start", ["--init first", "--first-layer first --model dbn --hidden 3"])
def test_a_run_resumes_on_the_patches_that_it_began_with(files, command, start):
    np.save("pictures.npy", np.random.default_rng(0).integers(0, 256, (3, 20, 20), dtype=np.uint8))
    command("train pictures.npy --patch 3 --patches 100 --model covariance --hidden 3 --epochs 1 -o first")
    line = f"train pictures.npy {start} --epochs 1 --no-monitor"
    # These flags cut the patches that an earlier release trained a given model on.
    command(f"{line} --patches 5000 --seed {2**64 - 1} -o earlier")
    command(f"{line} -o later")
    for model, rows in [("earlier", 5000), ("later", 50_000)]:
        assert command(f"{line} -o {model} --resume")["training"]["rows"] == rows


def test_a_split_on_a_full_disk_leaves_the_earlier_parts(files, command):
    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    toys.write(files, 500)
    command("split reals.npy -o parts")
    before = {path: path.read_bytes() for path in Path("parts").iterdir()}
    refused("split reals.npy -o parts --seed 1 --test 0.8", "cannot write parts/test.npy", preexec_fn=fill)
    assert before == {path: path.read_bytes() for path in Path("parts").iterdir()}


def test_two_runs_cannot_write_one_file(files, command):
    command("train bits.npy --hidden 4 --epochs 1 -o other")
    with toys.start(ENDLESS) as first:
        try:
            toys.wait_for("model.checkpoint", first)
            for line in (f"{ENDLESS} --resume", "export other -o ./model", "sample other -o model.checkpoint"):
                refused(line, "another run is writing it")
        finally:
            first.terminate()
        assert first.wait() == 130
    assert command("info model")["training"]["updates"] > 0 and not hidden_files()


@pytest.mark.parametrize("room", [0, 20_000])
def test_a_full_disk_loses_nothing(room, files, command):
    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    command("train bits.npy --hidden 4 --epochs 1 -o model")
    Path("samples.npy").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    refused(ENDLESS.replace("--hidden 4", "--hidden 1000"), "cannot write model", preexec_fn=fill)
    refused("sample model -n 10000 --sampler gibbs --sweeps 1 -o samples.npy", "too large", preexec_fn=fill)
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_a_read_only_folder_is_found_before_training(files):
    Path("shut").mkdir(0o555)
    if os.access("shut", os.W_OK):
        pytest.skip("this user can write anywhere")
    refused(ENDLESS.replace("-o model", "-o shut/model"), "permission denied")


def test_a_closed_pipe_costs_only_the_printed_result(files, command):
    reader, writer = os.pipe()
    os.close(reader)
    refused("train bits.npy --epochs 1 -o model", "could not be printed", stdout=writer)
    assert toys.run("train bits.npy --epochs 1 -o second", stderr=writer)[0] == 0
    os.close(writer)
    assert Path("model").read_bytes() == Path("second").read_bytes()


def test_no_command_writes_over_its_input(files, command):
    command("train bits.npy --epochs 1 -o model")
    Path("link.npy").symlink_to("bits.npy")
    for line in ("train", "encode model", "evaluate model", "complete model", "denoise model", "sample model --from"):
        refused(f"{line} bits.npy -o link.npy", "is also an input")
    refused("export model -o model", "is also an input")
