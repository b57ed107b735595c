"""Real MPI ranks on this machine, and the GPU, from the command and from Python."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import toys
from harmonium import DBM, RBM, load
from toys import refused

# MPICH then treats every rank as a machine of its own.
TCP = {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}


def on(ranks):
    return [toys.MPIEXEC, "-n", str(ranks)]


@pytest.fixture
def model(command, bits):
    np.save("rows.npy", bits[:1001].astype(np.uint8))
    command("train rows.npy --hidden 6 --epochs 300 -o model")


@pytest.mark.parametrize("ranks, more", [(1, {}), (2, TCP), (3, {})])
def test_ranks_give_the_same_estimates_and_share_the_samples(ranks, more, model, command):
    line = "evaluate model rows.npy --method ais,raise --steps 200"
    assert command(f"{line} --distributed", on(ranks), env=os.environ | more) == command(line)
    command("sample model -n 1001 --sweeps 50 -o out.npy --distributed", on(ranks), env=os.environ | more)
    samples = np.load("out.npy")
    assert samples.shape == (1001, 12)
    # Each sample is from a chain of its own, so the rows' shares of ones are independent.
    shares = [samples.mean(1), np.load("rows.npy").mean(1)]
    error = np.sqrt(np.var(shares, axis=1, ddof=1).sum() / 1001)
    assert abs(np.subtract(*np.mean(shares, axis=1))) < 5 * error < 0.02


@pytest.mark.parametrize("ranks, flags, more", [(3, "", {}), (2, "--window 400", TCP)])
def test_training_reaches_the_likelihood_of_one_process(ranks, flags, more, model, command):
    command(f"train rows.npy --hidden 6 --epochs 300 -o shared --distributed {flags}", on(ranks), env=os.environ | more)
    alone, shared = (
        command(f"evaluate {name} rows.npy")["log_likelihood"]["exact"]["value"] for name in ("model", "shared")
    )
    assert shared == pytest.approx(alone, abs=0.05) and shared != alone


def test_an_error_in_one_rank_ends_the_job_with_its_message(model):
    refused("train rows.npy -o absent/model --distributed", "there is no folder absent", on(2))
    refused("encode model rows.npy -o out.npy --distributed", "only for train, evaluate and sample")


def test_a_job_with_a_killed_rank_ends_and_resumes(model, command):
    # Each rank leaves its process number.
    ranks = [*on(2), "sh", "-c", 'echo $$ > rank.$PMI_RANK; exec "$@"', "sh"]
    line = toys.lasting(lambda epochs: f"train rows.npy --hidden 6 --epochs {epochs} --no-monitor --distributed", on(2))
    with toys.start(f"{line} -o broken", ranks) as job:
        toys.wait_for("broken.checkpoint", job)
        os.kill(int(Path("rank.1").read_text()), signal.SIGKILL)
        assert job.wait(60) != 0 and not Path("broken").exists()
    refused(f"{line} -o broken --resume", "the chains of 2 rank", on(1))
    assert "Resuming" in toys.run(f"{line} -o broken --resume", on(2))[2]
    assert Path("broken").read_bytes() == Path("whole").read_bytes()


def test_python_ranks_make_the_commands_model_and_fail_together(model, command):
    script = """
import harmonium, numpy as np
from mpi4py import MPI
rows, rank = np.load("rows.npy"), MPI.COMM_WORLD.rank
model = harmonium.RBM(6, epochs=5, random_state=0, distributed=True).fit(rows)
model.save(f"python.{rank}")
np.save(f"samples.{rank}", model.sample(9, sweeps=9, distributed=True))
MPI.COMM_WORLD.barrier()
model.evaluate(rows[:, rank:], distributed=True)
"""
    done = subprocess.run(
        [*on(2), sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode != 0 and "X has 11 features" in done.stderr
    command("train rows.npy --hidden 6 --epochs 5 -o shared --distributed", on(2))
    assert len({Path(name).read_bytes() for name in ("python.0", "python.1", "shared")}) == 1
    assert np.load("samples.0.npy").shape == (9, 12) and (np.load("samples.0.npy") == np.load("samples.1.npy")).all()


@pytest.mark.parametrize(
    "script",
    [
        "harmonium.RBM(2, epochs=1, distributed=True).fit(None if rank else 'rows.npy')",
        # A panic reaches Python as a BaseException.
        """
def command(arguments, world):
    if world().rank:
        raise BaseException("X is None")
    world().gather(b"")
harmonium._native.command = command
harmonium.__main__.main()""",
    ],
    ids=["exception", "panic"],
)
def test_a_failure_outside_the_shared_work_ends_the_job(script, model):
    start = "import harmonium.__main__; from mpi4py import MPI; rank = MPI.COMM_WORLD.rank\n"
    program = [*on(2), sys.executable, "-c", start + script]
    done = subprocess.run(program, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode != 0 and "X is None" in done.stderr


@pytest.fixture
def gpu(model):
    """The name of a card, or else of a software adapter."""
    for name in "gpu", "gpu:software":
        status, _, errors = toys.run(f"sample model --sweeps 1 -o out.npy --device {name}")
        if "no GPU could be opened" not in errors:
            assert status == 0, errors
            return name
    assert "CI" not in os.environ, errors
    pytest.skip(errors)


def test_a_model_from_either_device_serves_on_the_other(gpu, command, bits):
    for name, device in ("model", "cpu"), ("other", gpu):
        flags = "--hidden 6 --epochs 20 --learning-rate 0.5 --sweeps 2 --no-monitor"
        command(f"train rows.npy {flags} -o {name} --device {device}")
    exact = [command(f"evaluate {name} rows.npy")["log_likelihood"]["exact"]["value"] for name in ("model", "other")]
    assert exact[1] == pytest.approx(exact[0], abs=0.15) and exact[1] > -4
    found = load("model").evaluate(bits, method="ais", steps=100, device=gpu).log_likelihood.ais
    assert abs(found.value - exact[0]) < 5 * found.error < 0.5
    deep = DBM((6, 4), epochs=2, pretraining_epochs=2, sampler="pcd", sweeps=1, monitor=False, random_state=0)
    on_cpu, on_gpu = (deep.set_params(device=each).fit(bits).score(bits[:200]) for each in ("cpu", gpu))
    assert on_gpu == pytest.approx(on_cpu, abs=0.1)


def test_the_device_never_changes_silently(gpu, bits):
    refused(f"train rows.npy --model dbn -o out --device {gpu}", "no kernels for dbn models")
    refused("encode model rows.npy -o out.npy --device gpu", "only for train, evaluate and sample")
    refused("train rows.npy -o out --device gpu", "no GPU could be opened", env=os.environ | {"WGPU_BACKEND": "none"})
    refused("train rows.npy -o out --device gpu:99", "no GPU could be opened")
    with pytest.raises(ValueError, match="must be cpu, gpu, gpu:N or gpu:software"):
        RBM(device="cuda").fit(bits)
    with pytest.raises(ValueError, match="partial_fit runs on one machine's CPU"):
        RBM(device="gpu").partial_fit(bits)
