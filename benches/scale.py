"""How time and memory grow with the data, the model, the threads and the ranks. Times are of whole commands."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from common import draw_bits, harmonium, program

TRAIN = ["--sweeps", 1, "--no-monitor", "--optimizer", "sgd", "--learning-rate", 0.01]


def measure(*arguments: object, cap: int = 0, ranks: int = 0, repeats: int = 3) -> tuple[float, float]:
    """The fewest seconds, and the most resident megabytes. `cap` limits the bytes that may be allocated."""
    mpi = [Path(sys.executable).with_name("mpiexec"), "-n", ranks, sys.executable, "-m", "harmonium", "--distributed"]
    words = [*(mpi if ranks else [program()]), *arguments, "--quiet"]
    # A child's peak begins at its parent's size, so the parent is GNU time.
    command = [str(each) for each in ("/usr/bin/time", "--format=%M", *words)]

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    def once() -> tuple[float, float]:
        start = time.perf_counter()
        done = subprocess.run(command, check=True, capture_output=True, preexec_fn=limit if cap else None)
        return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1000

    return min(once() for _ in range(repeats))


def growth(bits: np.ndarray) -> None:
    """Ten times the rows, the columns and the hidden units, one at a time."""
    usual: dict[str, tuple[float, float]] = {}
    cases = {"usual": (1, 1, 500), "rows": (10, 1, 500), "columns": (1, 10, 500), "hidden units": (1, 1, 5000)}
    for case, (down, across, hidden) in cases.items():
        np.save("rows.npy", np.tile(bits[:20_000], (down, across)))
        commands: dict[str, list[object]] = {
            "train": ["train", "rows.npy", "--hidden", hidden, "--epochs", 2, *TRAIN, "-o", "model"],
            "evaluate": ["evaluate", "model", "rows.npy", "--steps", 500],
            "encode": ["encode", "model", "rows.npy", "-o", "features.npy"],
        }
        for name, command in commands.items():
            seconds, megabytes = measure(*command, repeats=2)
            first = usual.setdefault(name, (seconds, megabytes))
            print(
                f"{case}, {name}: {seconds:.2f} s ({seconds / first[0]:.1f}x), {megabytes:.0f} MB ({megabytes / first[1]:.1f}x)"
            )


def large(bits: np.ndarray) -> None:
    """An epoch of four million rows under a cap of 500 MB, beside a tenth of them, and those in memory."""
    for name, count in ("tenth.npy", 400_000), ("all.npy", 4_000_000):
        rows = np.lib.format.open_memmap(name, "w+", np.uint8, (count, bits.shape[1]))
        for first in range(0, count, len(bits)):
            rows[first : first + len(bits)] = bits[: count - first]
        rows.flush()
    train = ["train", "--hidden", 500, *TRAIN, "-o", "model"]
    held = measure(*train, "tenth.npy", "--epochs", 10, "--window", 0, repeats=1)
    tenth = measure(*train, "tenth.npy", "--epochs", 1, cap=500_000_000)
    full = measure(*train, "all.npy", "--epochs", 1, cap=500_000_000, repeats=1)
    print(f"4,000,000 rows: {full[0]:.1f} s and {full[1]:.0f} MB, {held[0] / full[0]:.0%} of the speed in memory")
    print(f"400,000 rows: {tenth[0]:.1f} s and {tenth[1]:.0f} MB, so ten times the rows take {full[0] / tenth[0]:.1f}x")


def ranks(bits: np.ndarray) -> None:
    """One single-threaded rank beside two, and what an update spends on computing and on its sum."""
    np.save("rows.npy", bits)
    np.save("few.npy", bits[:100])
    harmonium("train", "rows.npy", "--hidden", 500, "--epochs", 5, *TRAIN, "-o", "model")
    epochs, updates = 4, 4 * len(bits) // 1000
    pcd: list[object] = ["train", "rows.npy", "--init", "model", *TRAIN[2:], "--sweeps", 10, "-o", "out"]
    large, small = (["--batch", count, "--chains", count] for count in (1000, 16))
    commands: dict[str, list[object]] = {"AIS": ["evaluate", "model", "few.npy", "--method", "ais"]}
    commands["AIS of 400 chains"] = [*commands["AIS"], "--chains", 400, "--steps", 5000]
    commands["PCD-10"] = [*pcd, *large, "--epochs", epochs]
    for name, command in commands.items():
        one, two = (measure(*command, "--threads", 1, ranks=count, repeats=2)[0] for count in (1, 2))
        print(f"{name}: {one:.2f} s on one rank and {two:.2f} s on two, {one / two:.2f}x")
    setup = measure(*pcd, "--epochs", 0, "--threads", 1, ranks=1)[0]
    fixed = measure(*pcd, *small, "--epochs", 1, "--threads", 1, ranks=1, repeats=1)[0] - setup
    print(f"an update: {1000 * (one - setup) / updates:.1f} ms, and {16_000 * fixed / len(bits):.2f} ms with 16 rows")
    timing = (
        "from mpi4py import MPI; import numpy, timeit; w = MPI.COMM_WORLD; x = numpy.zeros(786 * 512, 'f4');"
        "t = min(timeit.repeat(lambda: w.Allreduce(MPI.IN_PLACE, x), number=100)); w.rank or print(f'{10 * t:.2f} ms')"
    )
    tcp = {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
    for name, more in ("shared memory", {}), ("TCP", tcp):
        print(f"its sum over {name}: ", end="", flush=True)
        subprocess.run(
            [Path(sys.executable).with_name("mpiexec"), "-n", "2", sys.executable, "-c", timing],
            env=os.environ | more,
            check=True,
        )


def threads(bits: np.ndarray) -> None:
    """Training on more and more threads, up to eight for each core, and then two runs that each take every core."""
    np.save("rows.npy", bits[:10_000])
    harmonium("train", "rows.npy", "--hidden", 500, "--epochs", 20, *TRAIN, "-o", "model")
    cores = len(os.sched_getaffinity(0))
    for sweeps in 1, 10:
        train = ["train", "rows.npy", "--init", "model", "--sampler", "pcd", "--sweeps", sweeps, "--no-monitor"]
        command = [*train, "--epochs", 60 // (1 + sweeps)]
        counts = [2**power for power in range((8 * cores).bit_length())]
        seconds = [measure(*command, "--threads", count, "-o", "out")[0] for count in counts]
        gains = ", ".join(f"{seconds[0] / each:.2f}x on {count}" for count, each in zip(counts, seconds, strict=True))
        with ThreadPoolExecutor(2) as pool:
            runs = [pool.submit(measure, *command, "-o", name) for name in ("out", "other")]
        print(f"PCD-{sweeps}: {gains}; {seconds[0] / max(run.result()[0] for run in runs):.2f}x beside another run")


def whole(bits: np.ndarray) -> None:
    """What a user waits for beside training: start-up, reading, and the report."""
    np.save("rows.npy", bits)
    np.save("test.npy", bits[:10_000])
    harmonium("train", "rows.npy", "--hidden", 500, "--epochs", 5, *TRAIN, "-o", "model")
    for line in "info model", "info rows.npy", "evaluate model test.npy":
        print("{}: {:.2f} s, {:.0f} MB".format(line, *measure(*line.split(), repeats=2)), flush=True)
    for line in "report model test.npy -o report.html", "demo":
        print("{}: {:.2f} s, {:.0f} MB".format(line, *measure(*line.split(), repeats=1)), flush=True)


def main() -> None:
    jobs = {job.__name__: job for job in (growth, large, threads, ranks, whole)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs, help=" ".join(f"{name}: {job.__doc__}" for name, job in jobs.items()))
    parser.add_argument("pictures", help="grey pictures, as IDX or FILE.npz:NAME")
    args = parser.parse_args()
    bits = draw_bits(args.pictures, 60_000)
    program()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        jobs[args.job](bits)


if __name__ == "__main__":
    main()
