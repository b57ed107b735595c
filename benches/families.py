"""Contacts, mutation effects, generation and couplings, beside the peers', with every program on one thread.

FOLDER holds the alignments, distances and assay that docs/results.md lists. Times are of the CPU. Harmonium's are those of whole
commands, and the peers' leave out the reading of files.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from common import harmonium, read_alignment
from family_peers import lattice, logistic_couplings, mean_field_scores, sequence_weights

PSEUDO = ["--model", "visible", "--objective", "pseudo"]
MODELS = {"pseudo-likelihood": PSEUDO, "default": []}
STRUCTURES = {"PF00014": "PF00014_mgap6.fasta.gz", "PF13354": "PF13354_wo_ref_seqs.fasta.gz"}
RNA = "-ACGU"
SAMPLES = 10_000
PEER_SWEEPS = 300
# adabmDCA's chains, and the correlation to which it trains them. Fewer are faster, and their noise lowers the correlation.
PEERS = ["1000:0.884", "1000:0.915", "10000:0.95"]


def timed(work: Callable[..., Any], *arguments: object) -> tuple[Any, float]:
    start = sum(os.times()[:4])
    return work(*arguments), sum(os.times()[:4]) - start


def train(data: Path, out: Path, choice: argparse.Namespace, options: list[str]) -> float:
    return timed(harmonium, "train", data, *options, "--seed", choice.seed, "-o", out / "model")[1]


def contacts(choice: argparse.Namespace, out: Path) -> None:
    """The precision under 5 Å of the best L and 2L pairs that are at least five sites apart."""
    for family, name in STRUCTURES.items():
        data = choice.folder / name
        structure = choice.folder / f"{family}_distances.csv.gz"
        scores, peer = timed(mean_field_scores, read_alignment(data))
        sites = len(scores)
        distances = np.full(scores.shape, np.inf)
        i, j, angstrom = np.loadtxt(structure, delimiter=",", skiprows=1).T
        distances[i.astype(int) - 1, j.astype(int) - 1] = angstrom
        pairs = np.triu_indices(sites, 5)
        touches = distances[pairs][np.argsort(-scores[pairs])] < 5
        print(f"{family} mean field: {touches[:sites].mean():.3f}, {touches[: 2 * sites].mean():.3f} in {peer:.1f} s")
        for model, options in MODELS.items():
            seconds = train(data, out, choice, options)
            found = harmonium("inspect", out / "model", "--structure", structure, "--numbering", "columns")["precision"]
            shares = ", ".join(f"{each['precision']:.3f}" for each in found if each["angstrom"] == 5)
            print(f"{family} {model}: {shares} in {seconds:.1f} s, {seconds / peer:.1f}x mean field's", flush=True)


def mutations(choice: argparse.Namespace, out: Path) -> None:
    data = choice.folder / "BLAT_ECOLX.a2m.gz"
    assay = ["--variants", choice.folder / "BLAT_ECOLX_Ranganathan2015.csv.gz", "--assay", "2500"]
    peer = timed(mean_field_scores, read_alignment(data))[1]
    for model, options in MODELS.items():
        seconds = train(data, out, choice, options)
        found = harmonium("inspect", out / "model", *assay)["assay"]
        print(f"TEM-1 {model}: Spearman {found['spearman']:.3f} over {found['variants']} variants", end=" ")
        print(f"in {seconds:.1f} s, {seconds / peer:.1f}x mean field's {peer:.1f} s", flush=True)


def connected(sequences: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """f(a, b) - f(a) f(b), for every two letters at different sites."""
    count, sites, letters = sequences.shape
    covariance = np.cov(sequences.reshape(count, -1), rowvar=False, aweights=weights, bias=True)
    site = np.repeat(np.arange(sites), letters)
    return covariance[site[:, None] < site]


def adabmdca(data: Path, chains: int, target: float, patience: float) -> Iterator[tuple[str, np.ndarray, float]]:
    """Trains adabmDCA, at five times its usual learning rate, until its chains reach a Pearson correlation.

    Yields two sets of sequences, each with the seconds that it took in all: its training chains, copied and swept until the copies
    have parted, and samples from chains that start afresh, as ours do.
    """
    import torch
    from adabmDCA.api.training import train_model
    from adabmDCA.sampling import prepare_sampler
    from adabmDCA.utils import init_chains

    start = time.process_time()

    def watch(progress: Any) -> None:
        if time.process_time() - start > patience:
            raise TimeoutError(f"stopped after {patience:.0f} s, at Pearson {progress.metrics['Pearson']:.3f}")

    run = train_model(data, alphabet="rna", n_chains=chains, learning_rate=0.05, target_pearson=target, progress=watch)
    training = time.process_time() - start
    cpu = torch.device("cpu")
    sampler = prepare_sampler("metropolis", cpu)
    copies = run.chains.repeat(SAMPLES // chains, 1, 1)
    afresh = init_chains(SAMPLES, *copies.shape[1:], cpu, fi=copies.mean(0))
    for name, first, sweeps in ("copied training chains", copies, 10), ("samples", afresh, PEER_SWEEPS):
        last, seconds = timed(sampler, first, run.model.params, sweeps)
        yield name, last.numpy(), training + seconds


def generation(choice: argparse.Namespace, out: Path) -> None:
    """Samples against the weighted alignment: their pair correlations, and their shares of five k-means clusters."""
    data = choice.folder / "RF00379.fasta.gz"
    real = read_alignment(data, RNA)
    weights = sequence_weights(real)
    seconds = train(data, out, choice, [])
    sampling = timed(harmonium, "sample", out / "model", "-n", SAMPLES, "-o", out / "samples.fasta")[1]
    correlations = connected(real, weights)
    clusters = KMeans(5, n_init=10, random_state=0).fit(real.reshape(len(real), -1), sample_weight=weights)

    def show(name: str, samples: np.ndarray, seconds: float) -> None:
        pearson = np.corrcoef(correlations, connected(samples))[0, 1]
        shares = np.bincount(clusters.predict(samples.reshape(SAMPLES, -1)), minlength=5) / SAMPLES
        off = 100 * np.abs(shares - np.bincount(clusters.labels_, weights) / weights.sum()).max()
        print(f"RF00379, {name}: Pearson {pearson:.3f}, shares off by {off:.1f} points, in {seconds:.0f} s", flush=True)

    show(f"{sampling:.0f} s of it sampling", read_alignment(out / "samples.fasta", RNA), seconds + sampling)
    for peer in choice.peers:
        chains, target = peer.split(":")
        try:
            for name, samples, spent in adabmdca(
                data, int(chains), float(target), choice.patience * (seconds + sampling)
            ):
                show(f"adabmDCA {peer}, {name}", samples, spent)
        except TimeoutError as error:
            print(f"RF00379, adabmDCA {peer}: {error}", flush=True)


def lattices(choice: argparse.Namespace, out: Path) -> None:
    """On 8 x 8 tori: the mean of the recovered over the true couplings, and the whole matrix's relative error."""
    for beta, is_glass in (0.44, False), (1.0, True):
        truth, spins = lattice(beta, is_glass, choice.seed)
        np.save(out / "spins.npy", spins)
        found = {
            f"logistic regression, C = {strength}": timed(logistic_couplings, spins, strength)
            for strength in (1, 10_000)
        }
        for model, options in {"pseudo-likelihood": PSEUDO, "likelihood": PSEUDO[:2]}.items():
            seconds = train(out / "spins.npy", out, choice, options)
            harmonium("export", out / "model", "-o", out / "plain.npz")
            found[model] = np.load(out / "plain.npz")["visible_weights"], seconds
        for name, (couplings, seconds) in found.items():
            ratio = (couplings[truth != 0] / truth[truth != 0]).mean()
            error = np.linalg.norm(couplings - truth) / np.linalg.norm(truth)
            print(f"β = {beta}, {name}: ratio {ratio:.3f}, error {error:.3f}, in {seconds:.1f} s", flush=True)


def main() -> None:
    jobs = {job.__name__: job for job in (contacts, mutations, generation, lattices)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=jobs, default=list(jobs))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peers", nargs="*", default=PEERS, metavar="CHAINS:PEARSON", help="the runs of adabmDCA")
    parser.add_argument("--patience", type=float, default=15, help="adabmDCA is stopped after so many times our time")
    choice = parser.parse_args()
    for name in choice.only:
        with tempfile.TemporaryDirectory() as out:
            jobs[name](choice, Path(out))


if __name__ == "__main__":
    main()
