"""Gibbs sweeps, AIS and PCD-1 for a binary RBM in PyTorch, made as fast on a CUDA card as its users could make them.

States and products are in half precision, the layers are padded to suit the tensor cores, and a run of steps is
replayed as one CUDA graph, so that launches cost nothing. Each step is timed as written and under `torch.compile`.
"""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

STEPS_IN_GRAPH = 20

Step = Callable[..., tuple[Tensor, ...]]
"""Takes the state and then the constants, and returns the new state."""


def draw(field: Tensor) -> Tensor:
    return (torch.rand_like(field) < field.sigmoid()).half()


def gibbs(v: Tensor, w: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, ...]:
    return (draw(torch.addmm(b, draw(torch.addmm(c, v, w)), w.T)),)


def ais(v: Tensor, log_w: Tensor, old: Tensor, w: Tensor, b: Tensor, c: Tensor, base: Tensor) -> tuple[Tensor, ...]:
    new = old + 1e-6
    field = torch.addmm(c, v, w)
    gain = (softplus(new * field.float()) - softplus(old * field.float())).sum(1)
    gain += (new - old) * (v * (b - base)).sum(1, dtype=torch.float32)
    return draw(torch.lerp(base, torch.addmm(b, draw(new * field), w.T), new.half())), log_w + gain, new


def pcd(h: Tensor, w: Tensor, b: Tensor, c: Tensor, rows: Tensor, chosen: Tensor, rate: Tensor) -> tuple[Tensor, ...]:
    """The parameters are float32, since a half would round their steps away."""
    data = rows[chosen]
    rounded = w.half()
    v = draw(torch.addmm(b.half(), h, rounded.T))
    positive = torch.addmm(c.half(), data, rounded).sigmoid()
    field = torch.addmm(c.half(), v, rounded)
    negative = field.sigmoid()
    gradient = torch.addmm(data.T @ positive, v.T, negative, beta=1, alpha=-1)
    w = w + rate / len(h) * gradient.float()
    b = b + rate * (data - v).mean(0, dtype=torch.float32)
    c = c + rate * (positive - negative).mean(0, dtype=torch.float32)
    return draw(field), w, b, c


def seconds_for_step(step: Step, state: tuple[Tensor, ...], constants: tuple[Tensor, ...]) -> float:
    step(*state, *constants)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(STEPS_IN_GRAPH):
            state = step(*state, *constants)

    def seconds(replays: int) -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(replays):
            graph.replay()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / replays

    replays = 1 + int(0.1 / seconds(1))
    return min(seconds(replays) for _ in range(3)) / STEPS_IN_GRAPH


@torch.no_grad()
def rates(workload: str, chains: int, plain: dict[str, np.ndarray], bits: np.ndarray, rate: float) -> dict[str, float]:
    """The chains that each form of the workload moves by one step in a second."""

    def padded(array: np.ndarray, axes: int) -> Tensor:
        margins = [each for size in array.shape[::-1][:axes] for each in (0, -size % 16)]
        return pad(torch.tensor(array, device="cuda").float(), margins)

    w = padded(plain["weights"], 2)
    b = padded(plain["visible_bias"], 1)
    c = padded(plain["hidden_bias"], 1)
    rows = padded(bits, 1).half()
    chosen = torch.randint(len(rows), (chains,), device="cuda")
    v = rows[chosen]
    halves = (w.half(), b.half(), c.half())
    jobs: dict[str, tuple[Step, tuple[Tensor, ...], tuple[Tensor, ...]]] = {
        "gibbs": (gibbs, (v,), halves),
        "ais": (ais, (v, w.new_zeros(chains), w.new_tensor(0.5)), (*halves, b.half() / 2)),
        "pcd": (pcd, (draw(v @ w.half()), w, b, c), (rows, chosen, w.new_tensor(rate))),
    }
    step, state, constants = jobs[workload]
    forms: dict[str, Step] = {"eager": step, "compiled": torch.compile(step, dynamic=False)}
    return {name: chains / seconds_for_step(form, state, constants) for name, form in forms.items()}
