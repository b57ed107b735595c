"""Times harmonium against its peers, on all cores and in one run, and prints the ratios.

Every workload starts from trained weights and real rows, because the speed of a sparse kernel depends on both.
Harmonium is timed as a whole command, start-up and files included. Peers are timed on their inner loop, after a
warm-up that compiles it. Each figure is the best of three runs. Another build of harmonium can be a peer too; it then makes the
models, so that both can open them.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Settings that hold OpenBLAS to older kernels would flatter us.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
warnings.simplefilter("ignore")

import numpy as np
from safetensors.numpy import load_file

import binary_peers
import deep_peers
import input_peers
import unit_peers
from common import draw_bits, harmonium, read_alignment, read_pictures

PEERS = {"binary": binary_peers, "deep": deep_peers} | dict.fromkeys(["gaussian", "counts", "potts"], unit_peers)
PEERS["inputs"] = input_peers


@dataclass
class Workload:
    name: str
    unit: str
    command: list[object]
    amount: int
    """The units of work in the command."""


def best_seconds(job: Callable[[], object]) -> float:
    def seconds() -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return min(seconds() for _ in range(3))


def peers_of(family: str) -> dict[str, Any]:
    """A CPU without bfloat16 would emulate it, twenty times as slowly as float32."""
    flags = Path("/proc/cpuinfo")
    emulated = flags.exists() and "bf16" not in flags.read_text()
    return {name: jobs for name, jobs in PEERS[family].PEERS.items() if not (emulated and "bf16" in name)}


def time_peer(family: str, peer: str, arrays: tuple[object, ...], names: list[str]) -> dict[str, float]:
    rates = {}
    for name, job in peers_of(family)[peer](*arrays).items():
        if name in names:
            job()
            rates[name] = PEERS[family].WORK[name] / best_seconds(job)
    return rates


def dense_limits(family: str, arrays: tuple[object, ...], names: list[str]) -> dict[str, float]:
    """The rates if the peers' matrix products were all the work, and ran as fast as one large product in float32."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    square, limits = torch.rand(2048, 2048), {}
    in_place = {torch.ops.aten.addmm_: lambda _, left, right, **more: 2 * left.numel() * right[1]}
    peak = 2 * len(square) ** 3 / best_seconds(lambda: square @ square)
    for name, job in PEERS[family].PEERS["torch"](*arrays).items():
        if name in names:
            with FlopCounterMode(display=False, custom_mapping=in_place) as counter:
                job()
            limits[name] = PEERS[family].WORK[name] * peak / counter.get_total_flops()
    return limits


def apart(job: Callable[..., dict[str, float]], *arguments: object) -> dict[str, float]:
    """In a process of its own, so that no peer's idle threads spin beside another's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def race(family: str, arrays: tuple[object, ...], workloads: list[Workload], choice: argparse.Namespace) -> None:
    """Prints a line for each workload: the fastest peer, and harmonium's ratios to it."""
    workloads = [each for each in workloads if not choice.only or each.name in choice.only]
    names = [each.name for each in workloads]
    peers = {} if choice.no_peers else peers_of(family)
    rates = {peer: apart(time_peer, family, peer, arrays, names) for peer in peers}
    limits = apart(dense_limits, family, arrays, names) if peers else {}
    for workload in workloads:

        def rate(*more: object, isa: str = "", build: str | None = None, workload: Workload = workload) -> float:
            return workload.amount / best_seconds(lambda: harmonium(*workload.command, *more, isa=isa, build=build))

        ours = {isa: rate(isa=isa) for isa in ["", *choice.isa]}
        print(f"{family} {workload.name}: {ours['']:,.0f} {workload.unit}")
        if peers:
            ranked = sorted(((each[workload.name], peer) for peer, each in rates.items() if workload.name in each))
            print("    over the fastest peer:", ratios({isa: own / ranked[-1][0] for isa, own in ours.items()}))
            print("    peers:", ", ".join(f"{peer} {each:,.0f}" for each, peer in reversed(ranked)))
            print(f"    over the CPU's limit for dense products: {ours[''] / limits[workload.name]:.2f}x")
        if choice.against:
            gains = {isa: own / rate(isa=isa, build=choice.against) for isa, own in ours.items()}
            print("    over the other build:", ratios(gains))
        if choice.one_thread:
            print(f"    over one thread: {ours[''] / rate('--threads', 1):.2f}x")
        sys.stdout.flush()


def ratios(by_isa: dict[str, float]) -> str:
    return ", ".join(f"{isa} {ratio:.2f}x".strip() for isa, ratio in by_isa.items())


def binary(pictures: str, weights: str | None, folder: Path, choice: argparse.Namespace) -> None:
    model, rows, few, out = (folder / name for name in ("model.safetensors", "rows.npy", "few.npy", "out"))
    if weights is None:
        weights = str(folder / "plain.safetensors")
        harmonium("train", pictures, "--hidden", 500, "--visible-units", "binary", "-o", model)
        harmonium("export", model, "-o", weights)
    bits = draw_bits(pictures, binary_peers.BATCH * binary_peers.UPDATES)
    np.save(rows, bits)
    np.save(few, bits[:100])
    harmonium("import", weights, "--data", rows, "-o", model, build=choice.against)
    gibbs = ["sample", model, "--from", rows, "-n", 1000, "--sampler", "gibbs", "--sweeps", 4000, "-o", f"{out}.npy"]
    ais = ["evaluate", model, few, "--method", "ais", "--start", "base-rate", "--chains", 100, "--steps", 20_000]
    pcd = ["train", rows, "--init", model, "--sweeps", 1, "--batch", 100, "--chains", 100, "--epochs", 100, "-o", out]
    pcd += [
        "--sampler",
        "pcd",
        "--optimizer",
        "sgd",
        "--learning-rate",
        binary_peers.RATE,
        "--schedule",
        "constant",
        "--no-monitor",
    ]
    workloads = [
        Workload("gibbs", "chain sweeps/s", gibbs, 1000 * 4000),
        Workload("ais", "chain temperatures/s", ais, 100 * 20_000),
        Workload("pcd", "rows/s", pcd, 100 * len(bits)),
    ]
    plain = load_file(weights)
    arrays = (plain["weights"], plain["visible_bias"], plain["hidden_bias"], bits.astype(np.float32))
    race("binary", arrays, workloads, choice)


def deep(pictures: str, model: str, folder: Path, choice: argparse.Namespace) -> None:
    rows, few, labels, plain, out = (folder / name for name in ("x.npy", "few.npy", "y.npy", "w.safetensors", "out"))
    bits = draw_bits(pictures, deep_peers.BATCH * deep_peers.UPDATES)
    np.save(rows, bits)
    np.save(few, bits[:2])
    np.save(labels, np.random.default_rng(0).integers(deep_peers.CLASSES, size=len(bits)))
    harmonium("export", model, "-o", plain)
    gibbs = ["sample", model, "--from", rows, "-n", 1000, "--sampler", "gibbs", "--sweeps", 1500, "-o", f"{out}.npy"]
    ais = ["evaluate", model, few, "--method", "ais", "--start", "base-rate", "--chains", 100, "--steps", 10_000]
    common = ["--batch", deep_peers.BATCH, "--learning-rate", deep_peers.RATE, "--no-monitor", "-o", out]
    train = ["train", rows, "--init", model, "--sweeps", deep_peers.STEPS, "--mean-field", deep_peers.MEAN_FIELD]
    finetune = ["finetune", model, rows, "--labels", labels, "--epochs", 40, "--dropout", 0.3, *common]
    workloads = [
        Workload("gibbs", "chain sweeps/s", gibbs, 1000 * 1500),
        Workload("ais", "chain temperatures/s", ais, 100 * 10_000),
        Workload("train", "rows/s", [*train, "--sampler", "pcd", "--epochs", 8, *common], 8 * len(bits)),
        Workload("finetune", "rows/s", finetune, 40 * len(bits)),
    ]
    arrays = load_file(plain)
    parameters = [arrays[name] for name in ("weights", "weights_2", "visible_bias", "hidden_bias", "hidden_bias_2")]
    race("deep", (parameters, bits.astype(np.float32)), workloads, choice)


def other_units(units: str, data: str, folder: Path, choice: argparse.Namespace) -> None:
    """Goes on training a model of the default size, with the default number of sweeps where the peers can follow."""
    model, plain, out = (folder / name for name in ("model.safetensors", "plain.safetensors", "out"))
    reading = ["--visible-units", "gaussian"] if units == "gaussian" else []
    record = harmonium("train", data, *reading, "--epochs", 20, "--no-monitor", "-o", model, build=choice.against)
    record = record["training"]
    harmonium("export", model, "-o", plain)
    arrays = load_file(plain)
    w, b, c = arrays["weights"], arrays["visible_bias"], arrays["hidden_bias"]
    parameters, sweeps = {"w": w, "b": b, "c": c}, record["settings"]["sweeps"]
    if units == "gaussian":
        rows, sigma = read_pictures(data).astype(np.float32), arrays["sigma"]
        mean, sd = rows.mean(0), rows.std(0)
        parameters = {"w": w * (sd / sigma)[:, None], "b": (b - mean) * sd / sigma**2, "c": c + mean / sigma @ w}
        parameters["log_precision"], rows = 2 * np.log(sd / sigma), (rows - mean) / sd
    elif units == "potts":
        parameters |= {"w": w.transpose(1, 0, 2).reshape(-1, len(c)), "b": b.T.copy()}
        rows = read_alignment(data).transpose(0, 2, 1).reshape(-1, b.size)
    else:
        from sklearn.datasets import load_svmlight_file

        # Further sweeps would be of a kind that the peers lack, with the words summed out.
        rows, sweeps = load_svmlight_file(data, dtype=np.float32)[0].toarray(), 1
    lengths = np.quantile(rows.sum(1), (np.arange(unit_peers.BATCH) + 0.5) / unit_peers.BATCH).astype(int)
    chosen = rows[np.random.default_rng(0).integers(len(rows), size=unit_peers.WORK["pcd"])]
    epochs = 300_000 // len(rows)
    command = ["train", data, "--init", model, "--sweeps", sweeps, "--epochs", epochs, "--no-monitor", "-o", out]
    command += ["--sampler", "pcd", "--optimizer", "adam", "--learning-rate", unit_peers.RATE, "--schedule", "constant"]
    workload = Workload("pcd", f"rows/s, {b.size} x {len(c)}, {sweeps} sweeps", command, epochs * len(rows))
    race(units, (unit_peers.Task(units, sweeps, parameters, chosen, lengths),), [workload], choice)


def several_inputs(model: str, data: list[str], folder: Path, choice: argparse.Namespace) -> None:
    """Goes on training a recipe's model, for some seconds."""
    info = harmonium("info", model)
    name, batch = info["model"], input_peers.SENTENCES if info["model"] == "caption" else deep_peers.BATCH
    command = ["train", *data, "--init", model, "--batch", batch, "--no-monitor", "-o", folder / "out"]
    command += ["--sampler", "pcd", "--sweeps", input_peers.SWEEPS] if name == "multimodal" else []
    rows = harmonium(*command, "--epochs", 0)["training"]["rows"]
    epochs = -(-(400_000 if name == "gated" else 60_000) // rows)
    race("inputs", (name, info), [Workload(name, "rows/s", [*command, "--epochs", epochs], epochs * rows)], choice)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", metavar="PICTURES", help="grey pictures, as IDX or FILE.npz:NAME")
    parser.add_argument("--weights", help="plain weights for --binary [default: 500 hidden units are trained first]")
    parser.add_argument(
        "--deep", nargs=2, metavar=("PICTURES", "MODEL"), help="grey pictures, and a two-layer DBM of them"
    )
    parser.add_argument("--gaussian", metavar="PICTURES", help="the same, for Gaussian units")
    parser.add_argument("--counts", metavar="SVMLIGHT", help="word counts")
    parser.add_argument("--potts", metavar="FASTA", help="a protein alignment")
    several = "a multimodal, gated, covariance or caption model, and its data"
    parser.add_argument("--inputs", nargs="+", metavar=("MODEL", "DATA"), help=several)
    parser.add_argument("--isa", nargs="*", default=[], help="further instruction sets to time, such as avx2 portable")
    parser.add_argument("--against", metavar="COMMAND", help="another build of harmonium to time, such as a release")
    parser.add_argument("--no-peers", action="store_true", help="leave out PyTorch, JAX and the other libraries")
    parser.add_argument("--one-thread", action="store_true", help="also time harmonium on one thread")
    parser.add_argument("--only", nargs="*", help="the workloads to time, such as gibbs ais [default: all]")
    args = parser.parse_args()
    if not any(getattr(args, family) for family in PEERS):
        parser.error("name the data of at least one workload")
    with tempfile.TemporaryDirectory() as folder:
        if args.binary:
            binary(args.binary, args.weights, Path(folder), args)
        if args.deep:
            deep(args.deep[0], args.deep[1], Path(folder), args)
        if args.inputs:
            several_inputs(args.inputs[0], args.inputs[1:], Path(folder), args)
        for units in ("gaussian", "counts", "potts"):
            if getattr(args, units):
                other_units(units, getattr(args, units), Path(folder), args)


if __name__ == "__main__":
    main()
