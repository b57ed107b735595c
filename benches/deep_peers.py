"""A DBM of two hidden layers and its classifier, written once for PyTorch and jitted JAX.

The peers skip centring, weight decay and the classifier's mean field, which harmonium's times include.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

CHAINS, SWEEPS = 1000, 20  # gibbs
RUNS, TEMPERATURES = 100, 150  # ais
BATCH, UPDATES, RATE = 128, 40, 0.001  # training and fine-tuning
PERSISTENT, STEPS, MEAN_FIELD, CLASSES, DROPPED = 100, 5, 3, 10, (0.2, 0.3)
WORK = {"gibbs": CHAINS * SWEEPS, "ais": RUNS * TEMPERATURES} | dict.fromkeys(["train", "finetune"], BATCH * UPDATES)

Array = Any
Arrays = list[Array]
Jobs = dict[str, Callable[[], object]]


@dataclass
class Library:
    """What the two libraries spell differently."""

    sigmoid: Callable[[Array], Array]
    softplus: Callable[[Array], Array]
    softmax: Callable[[Array, int], Array]
    bits: Callable[[Array], Array]
    """Draws with these probabilities."""
    keep: Callable[[Array, float], Array]
    """Drops out a share of the values."""


def sweep(lib: Library, p: Arrays, h: Array) -> Arrays:
    w1, w2, b, c1, c2 = p
    v, g = lib.bits(lib.sigmoid(h @ w1.T + b)), lib.bits(lib.sigmoid(h @ w2 + c2))
    means = lib.sigmoid(v @ w1 + g @ w2.T + c1)
    return [v, means, lib.bits(means)]


def anneal(lib: Library, p: Arrays, base: Array, h: Array, old: Array) -> Arrays:
    """One step of AIS on the first hidden layer: the gain in log weight, and the next state."""
    (w1, w2, b, c1, c2), new = p, old + 1 / TEMPERATURES
    below, above = h @ w1.T + (b - base), h @ w2 + c2
    gain = (lib.softplus(base + new * below) - lib.softplus(base + old * below)).sum(1) + (h @ c1) / TEMPERATURES
    gain += (lib.softplus(new * above) - lib.softplus(old * above)).sum(1)
    v, g = lib.bits(lib.sigmoid(base + new * below)), lib.bits(lib.sigmoid(new * above))
    return [gain, lib.bits(lib.sigmoid(new * (v @ w1 + g @ w2.T + c1)))]


def joint(lib: Library, p: Arrays, net: Arrays, x: Array, h: Array) -> tuple[Arrays, Arrays, Array]:
    """The gradients of the machine and of its recognition net, and the chains."""
    (w1, w2, _, c1, c2), (r1, r2, a1, a2) = p, net
    y1 = lib.sigmoid(x @ r1 + a1)
    y2 = m2 = lib.sigmoid(y1 @ r2 + a2)
    below = x @ w1 + c1
    for _ in range(MEAN_FIELD):
        m1 = lib.sigmoid(below + m2 @ w2.T)
        m2 = lib.sigmoid(m1 @ w2 + c2)
    d2 = (m2 - y2) / BATCH
    d1 = (m1 - y1) / BATCH + (d2 @ r2.T) * y1 * (1 - y1)
    for _ in range(STEPS):
        v, n1, h = sweep(lib, p, h)
    n2 = lib.sigmoid(h @ w2 + c2)
    pairs = [x.T @ (m1 / BATCH) - v.T @ (n1 / PERSISTENT), m1.T @ (m2 / BATCH) - h.T @ (n2 / PERSISTENT)]
    biases = [data.mean(0) - model.mean(0) for data, model in ((x, v), (m1, n1), (m2, n2))]
    return pairs + biases, [x.T @ d1, y1.T @ d2, d1.sum(0), d2.sum(0)], h


def backward(lib: Library, net: Arrays, x: Array, labels: Array) -> Arrays:
    """A classifier's gradient. The rows hold the pixels and the second layer's mean field."""
    w1, w2, w3, b1, b2, b3 = net
    x = lib.keep(x, DROPPED[0])
    s1 = lib.sigmoid(x @ w1 + b1)
    y1 = lib.keep(s1, DROPPED[1])
    s2 = lib.sigmoid(y1 @ w2 + b2)
    y2 = lib.keep(s2, DROPPED[1])
    d3 = (labels - lib.softmax(y2 @ w3 + b3, 1)) / BATCH
    d2 = (d3 @ w3.T) * y2 * (1 - s2)
    d1 = (d2 @ w2.T) * y1 * (1 - s1)
    return [x.T @ d1, y1.T @ d2, y2.T @ d3, d1.sum(0), d2.sum(0), d3.sum(0)]


def prepare(p: Arrays, x: Array) -> tuple[Arrays, Arrays, Arrays]:
    """The recognition net; the classifier; and the base rates, first states, and batches of rows and labels."""
    (w1, w2, _, c1, c2), random = p, np.random.default_rng(0)
    classifier = [np.vstack([w1, w2.T]), w2, np.zeros((len(c2), CLASSES)), c1, c2, np.zeros(CLASSES)]
    rates, x = x.mean(0).clip(1e-3, 0.99), x[: BATCH * UPDATES]
    rows = [x, np.hstack([x, random.random((len(x), len(c2)))]), np.eye(CLASSES)[random.integers(CLASSES, size=len(x))]]
    data = [np.log(rates / (1 - rates)), x[:CHAINS] @ w1 + c1 > 0, *(a.reshape(UPDATES, BATCH, -1) for a in rows)]
    net, classifier, data = (
        [a.astype(np.float32) for a in arrays] for arrays in ([2 * w1, w2, c1, c2], classifier, data)
    )
    return net, classifier, data


def torch_jobs(p: Arrays, x: Array, narrow: bool = False) -> Jobs:
    """If `narrow`, products are in bfloat16, and the weights that training moves in float32."""
    import torch

    torch.set_grad_enabled(False)
    net, classifier, data = prepare(p, x)
    p, net, classifier, (base, start, pixels, rows, labels) = (
        list(map(torch.tensor, a)) for a in (p, net, classifier, data)
    )
    kind = torch.bfloat16 if narrow else torch.float32
    start, pixels, rows, labels = (a.to(kind) for a in (start, pixels, rows, labels))
    lib = Library(
        torch.sigmoid,
        torch.nn.functional.softplus,
        torch.softmax,
        lambda chances: torch.rand_like(chances).lt_(chances),
        lambda values, share: torch.rand_like(values).gt_(share).mul_(values).div_(1 - share),
    )

    def cast(arrays: Arrays) -> Arrays:
        return [a.to(kind) for a in arrays]

    def ascend(adam: Any, arrays: Arrays, slopes: Arrays) -> None:
        for array, slope in zip(arrays, slopes, strict=True):
            array.grad = slope.float()
        adam.step()

    def gibbs() -> None:
        h, weights = start, cast(p)
        for _ in range(SWEEPS):
            h = sweep(lib, weights, h)[2]

    def ais() -> None:
        h, log_weights = start[:RUNS], torch.zeros(RUNS)
        for k in range(TEMPERATURES):
            gain, h = anneal(lib, p, base, h, k / TEMPERATURES)
            log_weights += gain

    def train() -> None:
        h, adam = start[:PERSISTENT], torch.optim.Adam(net, RATE, maximize=True, fused=True)
        for batch in pixels:
            slopes, of_net, h = joint(lib, cast(p), cast(net), batch, h)
            for array, slope in zip(p, slopes, strict=True):
                array.add_(slope, alpha=RATE)
            ascend(adam, net, of_net)

    def finetune() -> None:
        adam = torch.optim.Adam(classifier, RATE, maximize=True, fused=True)
        for batch, truth in zip(rows, labels, strict=True):
            ascend(adam, classifier, backward(lib, cast(classifier), batch, truth))

    # bfloat16 is too coarse for importance weights.
    return {"gibbs": gibbs, "train": train, "finetune": finetune} | ({} if narrow else {"ais": ais})


def jax_adam(state: list[Arrays], slopes: Arrays, count: Array) -> list[Arrays]:
    """The state is the parameters and their two moments."""
    import jax.numpy as jnp

    means = [0.9 * mean + 0.1 * slope for mean, slope in zip(state[1], slopes, strict=True)]
    squares = [0.999 * square + 0.001 * slope**2 for square, slope in zip(state[2], slopes, strict=True)]
    rate = RATE * (1 - 0.999 ** (count + 1)) ** 0.5 / (1 - 0.9 ** (count + 1))
    moved = [a + rate * m / (jnp.sqrt(s) + 1e-8) for a, m, s in zip(state[0], means, squares, strict=True)]
    return [moved, means, squares]


def jax_jobs(p: Arrays, x: Array) -> Jobs:
    import jax
    import jax.numpy as jnp

    def library(key: Array) -> Library:
        keys = iter(jax.random.split(key, 3 * STEPS))
        return Library(
            jax.nn.sigmoid,
            jax.nn.softplus,
            jax.nn.softmax,
            lambda chances: jax.random.bernoulli(next(keys), chances).astype(jnp.float32),
            lambda values, share: jax.random.bernoulli(next(keys), 1 - share, values.shape) * values / (1 - share),
        )

    def fresh(arrays: Arrays) -> list[Arrays]:
        return [arrays, *([jnp.zeros_like(a) for a in arrays] for _ in range(2))]

    def loop(count: int, step: Callable[[Library, Array, Any], Any], state: Any) -> Any:
        return jax.lax.fori_loop(0, count, lambda k, state: step(library(jax.random.key(k)), k, state), state)

    def gibbs(p: Arrays, _net: Arrays, _classifier: Arrays, data: Arrays) -> Any:
        return loop(SWEEPS, lambda lib, _, h: sweep(lib, p, h)[2], data[1])

    def ais(p: Arrays, _net: Arrays, _classifier: Arrays, data: Arrays) -> Any:
        def step(lib: Library, k: Array, state: Arrays) -> Arrays:
            gain, h = anneal(lib, p, data[0], state[1], k / TEMPERATURES)
            return [state[0] + gain, h]

        return loop(TEMPERATURES, step, [jnp.zeros(RUNS), data[1][:RUNS]])

    def train(p: Arrays, net: Arrays, _classifier: Arrays, data: Arrays) -> Any:
        def step(lib: Library, k: Array, state: list[Any]) -> list[Any]:
            slopes, of_net, h = joint(lib, state[0], state[1][0], data[2][k], state[2])
            return [
                [a + RATE * slope for a, slope in zip(state[0], slopes, strict=True)],
                jax_adam(state[1], of_net, k),
                h,
            ]

        return loop(UPDATES, step, [p, fresh(net), data[1][:PERSISTENT]])

    def finetune(_p: Arrays, _net: Arrays, classifier: Arrays, data: Arrays) -> Any:
        def step(lib: Library, k: Array, state: list[Arrays]) -> list[Arrays]:
            return jax_adam(state, backward(lib, state[0], data[3][k], data[4][k]), k)

        return loop(UPDATES, step, fresh(classifier))

    arrays = jax.device_put((p, *prepare(p, x)))

    def timed(job: Callable[..., Any]) -> Callable[[], object]:
        compiled = jax.jit(job)
        return lambda: jax.block_until_ready(compiled(*arrays))

    return {job.__name__: timed(job) for job in (gibbs, ais, train, finetune)}


PEERS: dict[str, Callable[..., Jobs]] = {
    "torch": torch_jobs,
    "torch-bf16": lambda p, x: torch_jobs(p, x, narrow=True),
    "jax": jax_jobs,
}
