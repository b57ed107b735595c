"""Checks a graphics card against exact enumeration, and then times harmonium on it beside PyTorch.

It needs no data: the models are random, since dense products take as long on any weights. Set HARMONIUM to a built command,
and it needs no compiler either. Harmonium's rate is that of the steps by which a long command exceeds a short one, so its
start-up and files are given apart. PyTorch is timed on its inner loop, after it is compiled.
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from common import harmonium

VISIBLE, HIDDEN = 784, 500
ROWS = 100_000
RATE = 0.005
WORKLOADS = ["gibbs", "ais", "pcd"]

Plain = dict[str, np.ndarray]


def random_model(folder: Path, shape: tuple[int, int], spread: float, rows: int) -> tuple[Plain, np.ndarray]:
    """Writes an RBM as `model`, and rows of independent bits as `rows.npy`. Returns its plain weights and the rows."""
    random = np.random.default_rng(0)
    weights = random.normal(0, spread, shape).astype(np.float32)
    plain = {"weights": weights, "visible_bias": -weights.sum(1) / 2 - 1, "hidden_bias": -weights.sum(0) / 3}
    bits = (random.random((rows, shape[0]), np.float32) < 1 / 3).astype(np.uint8)
    save_file(plain, folder / "plain.safetensors")
    np.save(folder / "rows.npy", bits)
    np.save(folder / "few.npy", bits[:100])
    harmonium("import", folder / "plain.safetensors", "--data", folder / "rows.npy", "-o", folder / "model")
    return plain, bits


def sigmoid(field: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-field))


def check(folder: Path, device: str, chains: int) -> bool:
    """Compares samples, ln Z and a gradient with sums over all hidden states. Each must be within five standard errors."""
    plain, bits = random_model(folder, (150, 12), 0.15, 1000)
    w, b, c = (plain[name].astype(float) for name in ("weights", "visible_bias", "hidden_bias"))
    hidden = np.array(list(itertools.product([0, 1], repeat=len(c))))
    log_f = hidden @ c + np.logaddexp(0, hidden @ w.T + b).sum(1)
    log_z = np.logaddexp.reduce(log_f)
    chances = np.exp(log_f - log_z)[:, None] * sigmoid(hidden @ w.T + b)
    means = chances.sum(0)
    products = chances.T @ hidden
    model, rows, out = folder / "model", folder / "rows.npy", folder / "out.npy"
    errors = {}

    harmonium("sample", model, "-n", chains, "--sampler", "gibbs", "--sweeps", 100, "--device", device, "-o", out)
    errors["samples"] = (np.load(out).mean(0) - means) / np.sqrt(means * (1 - means) / chains)

    annealing = ["--method", "ais", "--chains", chains, "--steps", 100, "--device", device]
    found = harmonium("evaluate", model, folder / "few.npy", *annealing)["log_z"]["ais"]
    errors["ln Z"] = np.array((found["value"] - log_z) / found["error"])

    update = ["--batch", len(bits), "--chains", chains, "--sweeps", 100, "--epochs", 1, "--no-centring"]
    harmonium("train", rows, "--init", model, *update, *descent(1), "--device", device, "-o", folder / "moved")
    harmonium("export", folder / "moved", "-o", folder / "moved.safetensors")
    gradient = bits.T @ sigmoid(bits @ w + c) / len(bits) - products
    step = load_file(folder / "moved.safetensors")["weights"] - w
    errors["gradient"] = (step - gradient) / np.sqrt(products * (1 - products) / chains)

    for name, error in errors.items():
        print(f"{name}: the largest of {error.size} errors is {np.abs(error).max():.1f} standard errors", flush=True)
    return all(np.abs(error).max() < 5 for error in errors.values())


def descent(rate: float) -> list[object]:
    """The flags of plain gradient steps, with every row used and none watched."""
    steps = ["--optimizer", "sgd", "--learning-rate", rate, "--schedule", "constant", "--weight-decay", 0]
    return [*steps, "--sampler", "pcd", "--no-monitor"]


def command(folder: Path, workload: str, chains: int, steps: int) -> list[object]:
    model, few, out = folder / "model", folder / "few.npy", folder / "out.npy"
    if workload == "gibbs":
        return ["sample", model, "-n", chains, "--sampler", "gibbs", "--sweeps", steps, "-o", out]
    if workload == "ais":
        return ["evaluate", model, few, "--method", "ais", "--chains", chains, "--steps", steps]
    updates = ["--batch", chains, "--chains", chains, "--sweeps", 1, "--epochs", steps * chains // ROWS]
    return ["train", folder / "rows.npy", "--init", model, *updates, *descent(RATE), "-o", folder / "moved"]


def rate_and_overhead(run: Callable[[int], object], chains: int, long: int) -> tuple[float, float]:
    """The chains that one step moves in a second, and the seconds that a command takes besides."""

    def seconds(steps: int) -> float:
        start = time.perf_counter()
        run(steps)
        return time.perf_counter() - start

    short = 100
    # The first run also fills the driver's cache of shaders.
    least = min(seconds(short) for _ in range(2))
    step = (seconds(short + long) - least) / long
    return chains / step, least - short * step


def race(folder: Path, choice: argparse.Namespace) -> None:
    import gpu_peers

    plain, bits = random_model(folder, (VISIBLE, HIDDEN), 0.1, ROWS)
    for chains, workload in itertools.product(choice.chains, choice.only):

        def run(steps: int, chains: int = chains, workload: str = workload) -> None:
            harmonium(*command(folder, workload, chains, steps), "--device", choice.device)

        # This takes some seconds on a large card.
        long = (100_000_000 if workload == "pcd" else 400_000_000) // max(chains, 2000) // 100 * 100
        ours, overhead = rate_and_overhead(run, chains, long)
        peers = gpu_peers.rates(workload, chains, plain, bits, RATE)
        listed = ", ".join(f"PyTorch {name} {rate / 1e6:.1f}" for name, rate in peers.items())
        print(f"{workload}, {chains:,} chains: {ours / max(peers.values()):.2f}x")
        print(f"    million steps/s: harmonium {ours / 1e6:.1f} after {overhead:.1f} s, {listed}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="gpu", help="as for the command; PyTorch takes its own first card")
    parser.add_argument("--chains", nargs="+", type=int, default=[1000, 100_000], help="divisors of 100,000")
    parser.add_argument("--only", nargs="*", choices=WORKLOADS, default=WORKLOADS, help="with none, it only checks")
    choice = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not all(check(Path(folder), choice.device, chains) for chains in choice.chains):
            raise SystemExit("The card gives wrong results.")
        if choice.only:
            race(Path(folder), choice)


if __name__ == "__main__":
    main()
