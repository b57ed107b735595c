"""Whole training runs of an RBM in PyTorch and in jitted JAX, as an expert would write them.

They start from the base rates, centre both layers (Montavon and Müller, 2012), and take Adam's steps at a rate that falls to zero.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unit_peers import BATCH, Array, Library, Parameters, Task, adam, gradient, jax_library, torch_library

State = tuple[Array, ...]
Update = Callable[[State, np.ndarray, float], State]


@dataclass(frozen=True)
class Settings:
    hidden: int
    sweeps: int
    rate: float
    decay: float
    persists: bool = True
    momentum: float = 0.9
    power: int = 1
    """The rate falls as this power of the time that is left."""


def plain(p: Parameters, offsets: Array, hidden_offsets: Array) -> Parameters:
    """The uncentred parameters."""
    return {"w": p["w"], "b": p["b"] - (p["w"] @ hidden_offsets).reshape(p["b"].shape), "c": p["c"] - offsets @ p["w"]}


def centred_gradient(
    lib: Library, task: Task, settings: Settings, state: State, data: Array
) -> tuple[Parameters, State]:
    """Also gives the next state, in which the hidden offsets have moved towards the chains without changing the model."""
    p, offsets, hidden_offsets, h = state
    own = plain(p, offsets, hidden_offsets)
    if not settings.persists:
        length = data.sum(1)[:, None] if task.units == "counts" else 1.0
        h = (lib.uniform(h.shape) < lib.sigmoid(data @ own["w"] + length * own["c"])) * 1.0
    slopes, h = gradient(lib, task, own, data, h)
    ends = lib.xp.stack([offsets, slopes["b"].reshape(-1)]).T @ lib.xp.stack([slopes["c"], hidden_offsets])
    slopes["w"] = slopes["w"] - ends - settings.decay * p["w"]
    move = 0.02 * (h.mean(0) - hidden_offsets)
    return slopes, (p | {"b": p["b"] + (p["w"] @ move).reshape(p["b"].shape)}, offsets, hidden_offsets + move, h)


def torch_update(task: Task, settings: Settings, start: State) -> tuple[State, Update]:
    import torch

    lib = torch_library()
    p = {name: torch.tensor(value) for name, value in start[0].items()}
    optimiser = torch.optim.Adam(p.values(), betas=(settings.momentum, 0.999), maximize=True, fused=True)

    def update(state: State, data: np.ndarray, rate: float) -> State:
        slopes, (moved, *rest) = centred_gradient(lib, task, settings, state, torch.from_numpy(data))
        p["b"].copy_(moved["b"])
        for name, slope in slopes.items():
            p[name].grad = slope
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
        return p, *rest

    return (p, *map(torch.tensor, start[1:])), update


def jax_update(task: Task, settings: Settings, start: State) -> tuple[State, Update]:
    import jax

    def step(state: State, data: Array, rate: Array) -> State:
        *model, moments, count = state
        lib = jax_library(jax.random.fold_in(jax.random.key(0), count), 2 * settings.sweeps + 1)
        slopes, (p, *rest) = centred_gradient(lib, task, settings, tuple(model), data)
        p, moments = adam(p, moments, slopes, rate, count, settings.momentum)
        return p, *rest, moments, count + 1

    compiled = jax.jit(step, donate_argnums=0)
    zeros = [{name: 0 * value for name, value in start[0].items()} for _ in range(2)]
    return jax.device_put((*start, tuple(zeros), 1)), lambda *given: jax.block_until_ready(compiled(*given))


LIBRARIES = {"PyTorch": torch_update, "JAX": jax_update}


def train(library: str, units: str, rows: np.ndarray, settings: Settings, seconds: float) -> tuple[Parameters, int]:
    """Trains for so long, not counting the compilation. Gives the plain parameters, and the number of updates.

    Rows of Potts units are colours × sites. Those of bits may be grey levels, which are drawn afresh.
    """
    random = np.random.default_rng(0)
    shape = rows.shape[1:]
    hidden = settings.hidden
    rows = rows.reshape(len(rows), -1)
    offsets = (rows.sum(0) + 0.5) / (rows.sum() if units == "counts" else len(rows) + 1)
    biases = np.log(offsets / (1 - offsets) if units == "binary" else offsets).reshape(shape)
    p = {"w": random.normal(0, 0.003, (len(offsets), hidden)), "b": biases, "c": np.zeros(hidden)}
    rest = offsets, np.full(hidden, 0.5), np.zeros((BATCH, hidden))
    start = {name: value.astype(np.float32) for name, value in p.items()}, *(own.astype(np.float32) for own in rest)

    # A chain has one length of document, so each place in a batch takes its rows from one band of lengths.
    bands = np.array_split(np.argsort(rows.sum(1)) if units == "counts" else random.permutation(len(rows)), BATCH)
    places = np.array([np.resize(band, len(bands[0])) for band in bands])
    task = Task(units, settings.sweeps, {}, None, np.array([round(rows[band].sum(1).mean()) for band in bands]))

    def batch() -> np.ndarray:
        data = rows[places[np.arange(BATCH), random.integers(places.shape[1], size=BATCH)]]
        return (random.random(data.shape, np.float32) < data).astype(np.float32) if units == "binary" else data

    state, update = LIBRARIES[library](task, settings, start)
    for _ in range(2):
        state = update(state, batch(), 0.0)
    end = time.perf_counter() + seconds
    updates = 0
    while (left := end - time.perf_counter()) > 0:
        state = update(state, batch(), settings.rate * (left / seconds) ** settings.power)
        updates += 1
    return {name: np.asarray(value) for name, value in plain(*state[:3]).items()}, updates
