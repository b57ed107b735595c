"""Times harmonium against its peers, on all cores and in one run, and prints the ratios.

Every workload starts from trained weights and real rows, because the speed of a sparse kernel depends on both.
Harmonium is timed as a whole command, start-up and files included. Peers are timed on their inner loop, after a
warm-up that compiles it. Each figure is the best of three runs.
"""

import argparse
import gzip
import multiprocessing
import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

# Settings that hold OpenBLAS to older kernels would flatter us.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
warnings.simplefilter("ignore")

import binary_peers
import numpy as np
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parent.parent
HARMONIUM = ROOT / "target/release/harmonium"


@dataclass
class Workload:
    name: str
    unit: str
    command: list[object]
    amount: int
    """The units of work in the command."""


def harmonium(*arguments: object, isa: str = "") -> None:
    command = [str(argument) for argument in (HARMONIUM, "--quiet", *arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"HARMONIUM_ISA": isa})


def best_seconds(job: Callable[[], object]) -> float:
    def seconds() -> float:
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return min(seconds() for _ in range(3))


def time_peer(family: str, peer: str, arrays: tuple[object, ...]) -> dict[str, float]:
    rates = {}
    for name, job in binary_peers.PEERS[peer](*arrays).items():
        job()
        rates[name] = binary_peers.WORK[name] / best_seconds(job)
    return rates


def race(family: str, peers: list[str], arrays: tuple[object, ...], workloads: list[Workload], isas: list[str]) -> None:
    """Prints a line for each workload: the fastest peer, and harmonium's ratios to it."""
    rates = {}
    for peer in peers:
        # A process of its own, so that no peer's idle threads spin beside another's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rates[peer] = pool.submit(time_peer, family, peer, arrays).result()
    for workload in workloads:

        def rate(*more: object, isa: str = "", workload: Workload = workload) -> float:
            return workload.amount / best_seconds(lambda: harmonium(*workload.command, *more, isa=isa))

        ranked = sorted(((each[workload.name], peer) for peer, each in rates.items() if workload.name in each))[::-1]
        ours, fastest = rate(), ranked[0][0]
        others = "".join(f", {isa} {rate(isa=isa) / fastest:.1f}x" for isa in isas)
        print(f"{family} {workload.name}: {ours / fastest:.1f}x{others}; {ours / rate('--threads', 1):.2f}x one thread")
        listed = ", ".join(f"{peer} {each:,.0f}" for each, peer in ranked)
        print(f"    {workload.unit}: harmonium {ours:,.0f}, {listed}", flush=True)


def read_pictures(path: str) -> np.ndarray:
    """Rows of grey levels from 0 to 255, from gzipped IDX or from FILE.npz:NAME."""
    if ".npz:" in path:
        file, name = path.rsplit(":", 1)
        pictures = np.load(file)[name]
        return pictures.reshape(len(pictures), -1)
    with gzip.open(path) as idx:
        content = idx.read()
    return np.frombuffer(content, np.uint8, offset=16).reshape(int.from_bytes(content[4:8]), -1)


def binary(pictures: str, weights: str | None, folder: Path, isas: list[str]) -> None:
    model, rows, few, out = (folder / name for name in ("model.safetensors", "rows.npy", "few.npy", "out"))
    if weights is None:
        weights = str(folder / "plain.safetensors")
        harmonium("train", pictures, "--hidden", 500, "--visible-units", "binary", "-o", model)
        harmonium("export", model, "-o", weights)
    grey = read_pictures(pictures)
    grey = np.resize(grey, (binary_peers.BATCH * binary_peers.UPDATES, grey.shape[1]))
    bits = (np.random.default_rng(0).uniform(0, 255, grey.shape) < grey).astype(np.uint8)
    np.save(rows, bits)
    np.save(few, bits[:100])
    harmonium("import", weights, "--data", rows, "-o", model)
    gibbs = ["sample", model, "--from", rows, "-n", 1000, "--sampler", "gibbs", "--sweeps", 4000, "-o", f"{out}.npy"]
    ais = ["evaluate", model, few, "--method", "ais", "--chains", 100, "--steps", 20_000]
    pcd = ["train", rows, "--init", model, "--sweeps", 1, "--batch", 100, "--chains", 100, "--epochs", 100, "-o", out]
    pcd += ["--optimizer", "sgd", "--learning-rate", binary_peers.RATE, "--schedule", "constant", "--no-monitor"]
    workloads = [
        Workload("gibbs", "chain sweeps/s", gibbs, 1000 * 4000),
        Workload("ais", "chain temperatures/s", ais, 100 * 20_000),
        Workload("pcd", "rows/s", pcd, 100 * len(bits)),
    ]
    plain = load_file(weights)
    arrays = (plain["weights"], plain["visible_bias"], plain["hidden_bias"], bits.astype(np.float32))
    race("binary", list(binary_peers.PEERS), arrays, workloads, isas)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", metavar="PICTURES", help="grey pictures, as gzipped IDX or FILE.npz:NAME")
    parser.add_argument("--weights", help="plain weights for --binary [default: 500 hidden units are trained first]")
    parser.add_argument("--isa", nargs="*", default=[], help="further instruction sets to time, such as avx2 portable")
    args = parser.parse_args()
    subprocess.run(["cargo", "build", "--quiet", "--release", "--bin", "harmonium"], check=True, cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder:
        if args.binary:
            binary(args.binary, args.weights, Path(folder), args.isa)


if __name__ == "__main__":
    main()
