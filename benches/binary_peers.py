"""What a user would run in place of harmonium on a binary RBM: Gibbs sweeps, PCD-1 and AIS."""

from collections.abc import Callable
from typing import Any

import numpy as np

CHAINS, SWEEPS = 1000, 50  # gibbs
BATCH, UPDATES, RATE = 100, 100, 0.005  # pcd
RUNS, TEMPERATURES = 100, 300  # ais
WORK = {"gibbs": CHAINS * SWEEPS, "pcd": BATCH * UPDATES, "ais": RUNS * TEMPERATURES}

Array = Any  # NumPy's on arrival, and then the peer's own
Arrays = tuple[Array, ...]
Jobs = dict[str, Callable[[], object]]


def sklearn_jobs(w: Array, b: Array, c: Array, x: Array) -> Jobs:
    from sklearn.neural_network import BernoulliRBM

    rbm = BernoulliRBM(len(c), learning_rate=RATE, batch_size=BATCH, random_state=0)
    rbm.partial_fit(x[:BATCH])
    rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_ = w.T.copy(), b.copy(), c.copy()

    def gibbs() -> None:
        v = x[:CHAINS]
        for _ in range(SWEEPS):
            v = rbm.gibbs(v).astype(np.float32)

    def pcd() -> None:
        for i in range(UPDATES):  # the body of fit(), without its input checks
            rbm._fit(x[i * BATCH : (i + 1) * BATCH], rbm.random_state_)

    return {"gibbs": gibbs, "pcd": pcd}


def torch_jobs(w: Array, b: Array, c: Array, x: Array, dtype: str = "float32") -> Jobs:
    import torch

    torch.set_grad_enabled(False)
    w, b, c, x = (torch.tensor(a).to(getattr(torch, dtype)) for a in (w, b, c, x))

    def draw(field: torch.Tensor) -> torch.Tensor:
        return torch.rand_like(field).lt_(field.sigmoid_())

    def gibbs() -> None:
        v = x[:CHAINS]
        for _ in range(SWEEPS):
            v = draw(torch.addmm(b, draw(torch.addmm(c, v, w)), w.T))

    def pcd() -> None:
        h = draw(torch.addmm(c, x[:BATCH], w))
        for i in range(UPDATES):
            data = x[i * BATCH : (i + 1) * BATCH]
            positive = torch.addmm(c, data, w).sigmoid_()
            v = draw(torch.addmm(b, h, w.T))
            negative = torch.addmm(c, v, w).sigmoid_()
            w.addmm_(data.T, positive, alpha=RATE / BATCH).addmm_(v.T, negative, alpha=-RATE / BATCH)
            b.add_((data - v).mean(0), alpha=RATE)
            c.add_((positive - negative).mean(0), alpha=RATE)
            h = torch.rand_like(negative).lt_(negative)

    def ais() -> None:
        softplus = torch.nn.functional.softplus
        base = torch.logit(x.mean(0).clamp(1e-3, 0.99))
        v, log_w = draw(base.repeat(RUNS, 1)), torch.zeros(RUNS)
        for k in range(TEMPERATURES):
            old, new = k / TEMPERATURES, (k + 1) / TEMPERATURES
            field = torch.addmm(c, v, w)
            log_w += (softplus(new * field) - softplus(old * field)).sum(1) + (new - old) * (v @ (b - base))
            v = draw(torch.addmm(new * b + (1 - new) * base, draw(new * field), w.T, alpha=new))

    # bfloat16 is too coarse for weight updates and importance weights.
    return {"gibbs": gibbs, "pcd": pcd, "ais": ais} if dtype == "float32" else {"gibbs": gibbs}


def jax_jobs(w: Array, b: Array, c: Array, x: Array) -> Jobs:
    import jax
    import jax.numpy as jnp

    w, b, c, x = map(jnp.asarray, (w, b, c, x))

    def keys(n: int) -> jax.Array:
        return jax.random.split(jax.random.key(0), (n, 2))

    def draw(key: jax.Array, field: jax.Array) -> jax.Array:
        return jax.random.bernoulli(key, jax.nn.sigmoid(field)).astype(jnp.float32)

    @jax.jit
    def gibbs(w: jax.Array, x: jax.Array) -> jax.Array:
        def sweep(v: jax.Array, key: jax.Array) -> tuple[jax.Array, None]:
            return draw(key[1], draw(key[0], v @ w + c) @ w.T + b), None

        return jax.lax.scan(sweep, x[:CHAINS], keys(SWEEPS))[0]

    @jax.jit
    def pcd(w: jax.Array, x: jax.Array) -> jax.Array:
        def update(state: Arrays, step: Arrays) -> tuple[Arrays, None]:
            (w, b, c, h), (data, key) = state, step
            positive = jax.nn.sigmoid(data @ w + c)
            v = draw(key[0], h @ w.T + b)
            field = v @ w + c
            negative = jax.nn.sigmoid(field)
            w += RATE / BATCH * (data.T @ positive - v.T @ negative)
            b += RATE * (data - v).mean(0)
            c += RATE * (positive - negative).mean(0)
            return (w, b, c, draw(key[1], field)), None

        batches = x[: BATCH * UPDATES].reshape(UPDATES, BATCH, -1)
        h = draw(jax.random.key(1), x[:BATCH] @ w + c)
        return jax.lax.scan(update, (w, b, c, h), (batches, keys(UPDATES)))[0][0]

    @jax.jit
    def ais(w: jax.Array, x: jax.Array) -> jax.Array:
        base = jax.scipy.special.logit(x.mean(0).clip(1e-3, 0.99))

        def anneal(state: Arrays, step: Arrays) -> tuple[Arrays, None]:
            (v, log_w), (k, key) = state, step
            old, new = k / TEMPERATURES, (k + 1) / TEMPERATURES
            field = v @ w + c
            log_w += (jax.nn.softplus(new * field) - jax.nn.softplus(old * field)).sum(1) + (new - old) * (
                v @ (b - base)
            )
            return (draw(key[1], new * (draw(key[0], new * field) @ w.T + b) + (1 - new) * base), log_w), None

        start = draw(jax.random.key(1), jnp.tile(base, (RUNS, 1))), jnp.zeros(RUNS)
        return jax.lax.scan(anneal, start, (jnp.arange(TEMPERATURES), keys(TEMPERATURES)))[0][1]

    def finish(job: Callable[..., jax.Array]) -> Callable[[], object]:
        return lambda: job(w, x).block_until_ready()

    return {"gibbs": finish(gibbs), "pcd": finish(pcd), "ais": finish(ais)}


def rbms_jobs(w: Array, b: Array, c: Array, x: Array) -> Jobs:
    import torch
    from rbms.bernoulli_bernoulli.classes import BBRBM
    from rbms.partition_function.ais import compute_partition_function_ais

    rbm = BBRBM(*map(torch.tensor, (w, b, c)))
    chains = rbm.init_chains(CHAINS, start_v=torch.tensor(x[:CHAINS]))
    return {
        "gibbs": lambda: rbm.sample_state(chains=chains, n_steps=SWEEPS),
        "ais": lambda: compute_partition_function_ais(RUNS, TEMPERATURES + 1, rbm),
    }


PEERS: dict[str, Callable[..., Jobs]] = {
    "scikit-learn": sklearn_jobs,
    "torch": torch_jobs,
    "torch-bf16": lambda w, b, c, x: torch_jobs(w, b, c, x, "bfloat16"),
    "jax": jax_jobs,
    "rbms": rbms_jobs,
}
