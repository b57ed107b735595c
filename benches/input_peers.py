"""One training step of each model of several inputs, written once for PyTorch and jitted JAX.

The arithmetic is dense, so its speed does not depend on the values, and the peers start from random weights. They skip
centring, weight decay and learned variances, which harmonium's times include.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from deep_peers import BATCH, MEAN_FIELD, PERSISTENT, RATE, Array, Arrays, Jobs, jax_adam

UPDATES, SWEEPS, LEAPS, STEP = 40, 3, 20, 0.1
SENTENCES, TOKENS, LOOKBACK = 24, 284, 8
WORK = dict.fromkeys(["multimodal", "gated", "covariance"], BATCH * UPDATES) | {"caption": SENTENCES * UPDATES}


@dataclass
class Library:
    """What the two libraries spell differently."""

    np: Any
    nn: Any
    uniform: Callable[[Array], Array]
    normal: Callable[[Array], Array]
    grad: Callable[[Callable[[Arrays], Array], Arrays], Arrays]
    repeat: Callable[[int, Callable[[Arrays], Arrays], Arrays], Arrays]

    def bits(self, inputs: Array) -> Array:
        return 1.0 * (self.uniform(inputs) < self.nn.sigmoid(inputs))


def gated(lib: Library, p: Arrays, state: Arrays, x: Array, y: Array) -> tuple[Arrays, Arrays]:
    a, b, c, by, bh = p
    fx, fy = x @ a, y @ b
    inputs = (fx * fy) @ c.T + bh
    y2 = lib.bits((fx * (lib.bits(inputs) @ c)) @ b.T + by)
    fy2 = y2 @ b
    h, h2 = lib.nn.sigmoid(inputs), lib.nn.sigmoid((fx * fy2) @ c.T + bh)
    fh, fh2 = h @ c, h2 @ c
    pairs = [x.T @ (fy * fh - fy2 * fh2), y.T @ (fx * fh) - y2.T @ (fx * fh2), h.T @ (fx * fy) - h2.T @ (fx * fy2)]
    return [*pairs, (y - y2).sum(0), (h - h2).sum(0)], state


def covariance(lib: Library, p: Arrays, state: Arrays, rows: Array) -> tuple[Arrays, Arrays]:
    r, pools, w, b, d, a = p

    def see(v: Array) -> Arrays:
        length = lib.np.sqrt((v * v).mean(1)[:, None] + 0.5)
        outputs = (v / length) @ r
        return [length, v / length, outputs, d - 0.5 * (outputs * outputs) @ pools, v @ w + a]

    def slope(v: Array) -> Array:
        length, u, outputs, e, m = see(v)
        t = (outputs * (lib.nn.sigmoid(e) @ pools.T)) @ r.T
        return v - b - lib.nn.sigmoid(m) @ w.T + (t - u * (u * t).mean(1)[:, None]) / length

    def energy(v: Array, momentum: Array) -> Array:
        hidden = sum(lib.nn.softplus(each).sum(1) for each in see(v)[3:])
        return (0.5 * (v * v + momentum * momentum) - v * b).sum(1) - hidden

    def leap(now: Arrays) -> Arrays:
        v = now[0] + STEP * now[1]
        return [v, now[1] - STEP * slope(v)]

    def statistics(v: Array) -> Arrays:
        _, u, outputs, e, m = see(v)
        g, h = lib.nn.sigmoid(e), lib.nn.sigmoid(m)
        return [
            -u.T @ (outputs * (g @ pools.T)),
            -0.5 * (outputs * outputs).T @ g,
            v.T @ h,
            v.sum(0),
            g.sum(0),
            h.sum(0),
        ]

    old, momentum = state[0], lib.normal(state[0])
    new, last = lib.repeat(LEAPS - 1, leap, [old, momentum - 0.5 * STEP * slope(old)])
    new = new + STEP * last
    odds = energy(old, momentum) - energy(new, last - 0.5 * STEP * slope(new))
    new = lib.np.where((lib.np.log(lib.uniform(odds)) < odds)[:, None], new, old)
    return [data - model for data, model in zip(statistics(rows), statistics(new), strict=True)], [new]


def caption(lib: Library, p: Arrays, state: Arrays, *batch: Array) -> tuple[Arrays, Arrays]:
    features, owners, before, words = batch
    kept = 2.0 * (lib.uniform(state[0]) < 0.5)

    def log_likelihood(p: Arrays) -> Array:
        j, m, g, c, vectors, bj, bq, bg, bw = p
        units = lib.nn.relu(features @ j + bj) * kept
        query = vectors[before].reshape(TOKENS, -1) @ c + (units @ m + bq)[owners]
        logits = (query * (units @ g + bg)[owners]) @ vectors.T + bw
        return lib.nn.log_softmax(logits, 1)[np.arange(TOKENS), words].mean()

    return lib.grad(log_likelihood, p), state


def multimodal(lib: Library, p: Arrays, state: Arrays, x: Array, t: Array) -> tuple[Arrays, Arrays]:
    """The machine and then its recognition net, each as four weights and then the biases. The image is Gaussian."""
    (wx, wt, ux, ut, bx, bt, cx, ct, c), (rx, rt, sx, st, ax, at, a), sigmoid = p[:9], p[9:], lib.nn.sigmoid
    yx, yt = sigmoid(x @ rx + ax), sigmoid(t @ rt + at)
    y = m = sigmoid(yx @ sx + yt @ st + a)
    below = x @ wx + cx, t @ wt + ct
    for _ in range(MEAN_FIELD):
        mx, mt = sigmoid(below[0] + m @ ux.T), sigmoid(below[1] + m @ ut.T)
        m = sigmoid(mx @ ux + mt @ ut + c)
    dx, dt = mx - yx + ((m - y) @ sx.T) * yx * (1 - yx), mt - yt + ((m - y) @ st.T) * yt * (1 - yt)
    hx, ht = state
    for _ in range(SWEEPS):
        vx, vt, j = hx @ wx.T + bx, lib.bits(ht @ wt.T + bt), lib.bits(hx @ ux + ht @ ut + c)
        vx = vx + lib.normal(vx)
        hx, ht = lib.bits(vx @ wx + j @ ux.T + cx), lib.bits(vt @ wt + j @ ut.T + ct)
    data, model = [x, t, mx, mt, m], [vx, vt, hx, ht, j]
    ends = (0, 2), (1, 3), (2, 4), (3, 4)
    pairs = [data[i].T @ (data[k] / BATCH) - model[i].T @ (model[k] / PERSISTENT) for i, k in ends]
    biases = [one.mean(0) - other.mean(0) for one, other in zip(data, model, strict=True)]
    net = [x.T @ dx, t.T @ dt, yx.T @ (m - y), yt.T @ (m - y), dx.sum(0), dt.sum(0), (m - y).sum(0)]
    return pairs + biases + net, [hx, ht]


STEPS: dict[str, Callable[..., tuple[Arrays, Arrays]]] = {
    step.__name__: step for step in (multimodal, gated, covariance, caption)
}


def prepare(name: str, info: dict[str, Any]) -> list[Arrays]:
    """The parameters, the state and the batches, in the sizes of the model that `harmonium info` describes."""
    random = np.random.default_rng(0)
    visible, hidden = ([layer["columns"] for layer in info[side]] for side in ("visible", "hidden"))
    design = info.get("design", {}).get(name, {})
    factors, visible = design.get("factors", 0), [design["components"]] if name == "covariance" else visible

    def normal(*shapes: Any, spread: float = 0.03) -> Arrays:
        return [random.normal(0, spread, shape).astype(np.float32) for shape in shapes]

    rows = normal(*((UPDATES, BATCH, size) for size in visible), spread=1)
    if name == "gated":
        return [normal(*((size, factors) for size in visible + hidden), visible[1], hidden[0]), [], rows]
    if name == "covariance":
        weights = (visible[0], factors), (factors, hidden[0]), (visible[0], hidden[1])
        return [[abs(each) for each in normal(*weights, *visible, *hidden)], [rows[0][0]], rows]
    if name == "multimodal":
        pairs = [*zip(visible, hidden, strict=False), (hidden[0], hidden[2]), (hidden[1], hidden[2])]
        return [
            normal(*pairs, *visible, *hidden, *pairs, *hidden),
            normal(*((PERSISTENT, n) for n in hidden[:2])),
            rows,
        ]
    (words, columns), units = visible, hidden[0]
    shapes = (columns, units), (units, factors), (units, factors), (LOOKBACK * factors, factors), (words, factors)
    numbers: list[tuple[int, Any]] = [(SENTENCES, TOKENS), (words, (TOKENS, LOOKBACK)), (words, TOKENS)]
    tokens = [np.array([random.integers(limit, size=shape) for _ in range(UPDATES)]) for limit, shape in numbers]
    return [
        normal(*shapes, units, factors, factors, words),
        normal((SENTENCES, units)),
        [rows[1][:, :SENTENCES], *tokens],
    ]


def torch_jobs(name: str, info: dict[str, Any], narrow: bool = False) -> Jobs:
    """If `narrow`, products are in bfloat16."""
    import torch

    p, start, batches = (list(map(torch.tensor, arrays)) for arrays in prepare(name, info))

    def grad(objective: Callable[[Arrays], Array], arrays: Arrays) -> Arrays:
        with torch.enable_grad():
            return list(torch.autograd.grad(objective([each.requires_grad_() for each in arrays]), arrays))

    def repeat(count: int, step: Callable[[Arrays], Arrays], state: Arrays) -> Arrays:
        for _ in range(count):
            state = step(state)
        return state

    lib = Library(torch, torch.nn.functional, torch.rand_like, torch.randn_like, grad, repeat)
    kind = torch.optim.SGD if name == "covariance" else torch.optim.Adam

    @torch.no_grad()
    def train() -> None:
        state, optimizer = start, kind(p, RATE / BATCH, maximize=True, fused=True)
        for batch in zip(*batches, strict=True):
            with torch.autocast("cpu", torch.bfloat16, enabled=narrow):
                slopes, state = STEPS[name](lib, p, state, *batch)
            for array, slope in zip(p, slopes, strict=True):
                array.grad = slope.float().contiguous()
            optimizer.step()

    # bfloat16 is too coarse for a Hamiltonian move's test.
    return {} if narrow and name == "covariance" else {name: train}


def jax_jobs(name: str, info: dict[str, Any]) -> Jobs:
    import jax
    import jax.numpy as jnp

    @jax.jit
    def train(p: Arrays, start: Arrays, batches: Arrays) -> Any:
        def step(k: Array, state: list[Any]) -> list[Any]:
            keys = iter(jax.random.split(jax.random.key(k), 5 * SWEEPS))
            lib = Library(
                jnp,
                jax.nn,
                lambda like: jax.random.uniform(next(keys), like.shape),
                lambda like: jax.random.normal(next(keys), like.shape),
                lambda objective, arrays: jax.grad(objective)(arrays),
                lambda count, leap, now: jax.lax.fori_loop(0, count, lambda _, now: leap(now), now),
            )
            slopes, chains = STEPS[name](lib, state[0][0], state[1], *(each[k] for each in batches))
            if name == "covariance":
                return [[[a + RATE / BATCH * slope for a, slope in zip(state[0][0], slopes, strict=True)]], chains]
            return [jax_adam(state[0], slopes, k), chains]

        moments = [[jnp.zeros_like(each) for each in p]] * (0 if name == "covariance" else 2)
        return jax.lax.fori_loop(0, UPDATES, step, [[p, *moments], start])

    arrays = jax.device_put(prepare(name, info))
    return {name: lambda: jax.block_until_ready(train(*arrays))}


PEERS: dict[str, Callable[..., Jobs]] = {
    "torch": torch_jobs,
    "torch-bf16": partial(torch_jobs, narrow=True),
    "jax": jax_jobs,
}
