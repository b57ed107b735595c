"""PCD with Adam on Gaussian, count and Potts visible units, written once for PyTorch and jitted JAX.

The peers skip centring and weight decay, which harmonium's times include.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

BATCH, UPDATES, RATE = 100, 50, 0.0003
WORK = {"pcd": BATCH * UPDATES}

Array = Any
Parameters = dict[str, Array]
Moments = tuple[Parameters, Parameters]
Jobs = dict[str, Callable[[], object]]


@dataclass
class Library:
    """What the two libraries spell differently. A draw takes a shape."""

    xp: Any
    uniform: Callable[..., Array]
    normal: Callable[..., Array]
    sigmoid: Callable[[Array], Array]
    softmax: Callable[[Array, int], Array]
    histogram: Callable[[Array, int], Array]
    narrow: Callable[[Array], Array]
    """To the type in which products are taken."""


@dataclass
class Task:
    units: str
    sweeps: int
    parameters: Parameters
    rows: Array
    lengths: Array
    """The words of each persistent chain, for counts."""


def draw_visible(lib: Library, task: Task, p: Parameters, h: Array) -> Array:
    field = lib.narrow(h) @ p["w"].T + p["b"].reshape(-1)
    if task.units == "binary":
        return (lib.uniform(field.shape) < lib.sigmoid(field)) * 1.0
    if task.units == "gaussian":
        sigma = lib.xp.exp(-0.5 * p["log_precision"])
        return (field * sigma + lib.normal(field.shape)) * sigma
    if task.units == "potts":
        # Colours come before sites, so that every operation runs along whole rows.
        odds = lib.xp.exp(field.reshape(BATCH, *p["b"].shape))
        running = odds.cumsum(1)
        point = lib.uniform((BATCH, 1, odds.shape[2])) * running[:, -1:]
        return ((running >= point) & (running - odds < point)).reshape(BATCH, -1) * 1.0
    # All the chains' words are drawn by one search, with no padding to the longest document.
    owners = lib.xp.asarray(np.repeat(np.arange(BATCH, dtype=np.float32), task.lengths))
    running = lib.softmax(field, 1).cumsum(1) + lib.xp.arange(BATCH)[:, None]
    words = lib.xp.searchsorted(running.reshape(-1), owners + lib.uniform(owners.shape))
    return lib.histogram(words.clip(0, field.shape[1] * BATCH - 1), field.shape[1] * BATCH).reshape(field.shape) * 1.0


def gradient(lib: Library, task: Task, p: Parameters, data: Array, h: Array) -> tuple[Parameters, Array]:
    def length(v: Array) -> Array:
        return v.sum(1)[:, None] if task.units == "counts" else 1.0

    def means(v: Array) -> Array:
        return lib.sigmoid(lib.narrow(v) @ p["w"] + length(v) * p["c"])

    p = p | {"w": lib.narrow(p["w"])}
    for _ in range(task.sweeps):
        v = draw_visible(lib, task, p, h)
        negative = means(v)
        h = (lib.uniform(negative.shape) < negative) * 1.0
    positive = means(data)
    if task.units == "counts":
        # Perplexity is a mean over documents, so a long one must not count for more.
        data, v = (own * 60 / (length(own) + 10) for own in (data, v))
    sums = {
        "w": lib.narrow(data).T @ lib.narrow(positive) - lib.narrow(v).T @ lib.narrow(negative),
        "b": (data - v).sum(0).reshape(p["b"].shape),
        "c": (length(data) * positive - length(v) * negative).sum(0),
    }
    if task.units == "gaussian":
        sums["log_precision"] = 0.5 * (v * v - data * data).sum(0) * lib.xp.exp(p["log_precision"])
    return {name: total / BATCH for name, total in sums.items()}, h


def torch_library(dtype: str = "float32") -> Library:
    import torch

    torch.set_grad_enabled(False)
    return Library(
        torch,
        torch.rand,
        torch.randn,
        torch.sigmoid,
        torch.softmax,
        lambda x, n: x.bincount(minlength=n),
        lambda x: x.to(getattr(torch, dtype)),
    )


def torch_jobs(task: Task, dtype: str = "float32") -> Jobs:
    import torch

    lib = torch_library(dtype)
    batches = torch.tensor(task.rows).reshape(UPDATES, BATCH, -1)

    def pcd() -> None:
        p = {name: torch.tensor(value) for name, value in task.parameters.items()}
        optimiser, h = torch.optim.Adam(p.values(), RATE, maximize=True, fused=True), torch.zeros(BATCH, len(p["c"]))
        for data in batches:
            slopes, h = gradient(lib, task, p, data, h)
            for name, slope in slopes.items():
                p[name].grad = slope.float()
            optimiser.step()

    return {"pcd": pcd}


def jax_library(key: Array, draws: int) -> Library:
    import jax

    keys = iter(jax.random.split(key, draws))
    return Library(
        jax.numpy,
        lambda shape: jax.random.uniform(next(keys), shape),
        lambda shape: jax.random.normal(next(keys), shape),
        jax.nn.sigmoid,
        jax.nn.softmax,
        lambda x, n: jax.numpy.bincount(x, length=n),
        lambda x: x,
    )


def adam(
    p: Parameters, moments: Moments, slopes: Parameters, rate: Array, count: Array, momentum: float = 0.9
) -> tuple[Parameters, Moments]:
    """Step number `count`, from 1."""
    from jax.numpy import sqrt

    mean = {name: momentum * moments[0][name] + (1 - momentum) * slopes[name] for name in p}
    square = {name: 0.999 * moments[1][name] + 0.001 * slopes[name] ** 2 for name in p}
    rate = rate * (1 - 0.999**count) ** 0.5 / (1 - momentum**count)
    return {name: p[name] + rate * mean[name] / (sqrt(square[name]) + 1e-8) for name in p}, (mean, square)


def jax_jobs(task: Task) -> Jobs:
    import jax
    import jax.numpy as jnp

    def update(state: tuple[Array, ...], step: tuple[Array, ...]) -> tuple[tuple[Array, ...], None]:
        (p, moments, h), (data, key, count) = state, step
        slopes, h = gradient(jax_library(key, 2 * task.sweeps), task, p, data, h)
        return (*adam(p, moments, slopes, RATE, count), h), None

    @jax.jit
    def pcd(p: Parameters, batches: Array) -> Array:
        zeros = {name: jnp.zeros_like(value) for name, value in p.items()}
        steps = batches, jax.random.split(jax.random.key(0), UPDATES), jnp.arange(1.0, UPDATES + 1)
        return jax.lax.scan(update, (p, (zeros, zeros), jnp.zeros((BATCH, len(p["c"])))), steps)[0][0]["w"]

    arrays = jax.device_put((task.parameters, task.rows.reshape(UPDATES, BATCH, -1)))
    return {"pcd": lambda: pcd(*arrays).block_until_ready()}


PEERS: dict[str, Callable[..., Jobs]] = {
    "torch": torch_jobs,
    "torch-bf16": lambda task: torch_jobs(task, "bfloat16"),
    "jax": jax_jobs,
}
