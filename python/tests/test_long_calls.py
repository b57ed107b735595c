"""Other threads, progress and Ctrl-C."""

import _thread
import os
import threading
import time

import numpy as np
import pytest

from harmonium import RBM, BernoulliRBM
from harmonium._job import job

ENDLESS = 10**8


def interrupt_once(is_ready):
    """From another thread, which can run only if the call has released the GIL."""

    def watch():
        while not is_ready():
            time.sleep(0.02)
        _thread.interrupt_main()

    threading.Thread(target=watch, daemon=True).start()


def interrupt_on_progress(capsys, stage):
    interrupt_once(lambda: f"\r{stage} [" in capsys.readouterr().err)


def test_ctrl_c_leaves_the_model_so_far(bits, capsys):
    model = RBM(4, epochs=ENDLESS, verbose=1, monitor=False, random_state=0)
    interrupt_on_progress(capsys, "training")
    with pytest.raises(KeyboardInterrupt):
        model.fit(bits)
    assert not model.info().training.finished and model.info().training.updates > 0
    before = model.score(bits)
    interrupt_on_progress(capsys, "AIS")
    with pytest.raises(KeyboardInterrupt):
        model.evaluate(bits, method="ais", steps=10**7)
    assert model.score(bits) == before


def test_a_checkpoint_leads_to_the_model_of_an_unbroken_run(bits, capsys, tmp_path):
    model = RBM(4, epochs=400, verbose=1, n_jobs=1, random_state=0)
    interrupt_on_progress(capsys, "training")
    with pytest.raises(KeyboardInterrupt):
        model.fit(bits, checkpoint=tmp_path / "model")
    assert (tmp_path / "model.checkpoint").exists()
    resumed = model.fit(bits, checkpoint=tmp_path / "model").components_
    assert np.array_equal(resumed, model.set_params(n_jobs=2).fit(bits).components_)


def test_ctrl_c_stops_bernoulli_rbm(bits):
    model = BernoulliRBM(4, n_iter=ENDLESS, random_state=0)
    interrupt_once(lambda: np.any(getattr(model, "intercept_hidden_", 0)))
    with pytest.raises(KeyboardInterrupt):
        model.fit(bits)
    assert np.isfinite(model.transform(bits)).all()


def test_failures_are_ordinary_exceptions(bits, tmp_path):
    with pytest.raises(FloatingPointError, match="learning"):
        RBM(4, learning_rate=1e30).fit(bits)
    with pytest.raises(OSError, match="no folder"):
        RBM(4, epochs=1).fit(bits).save(tmp_path / "absent" / "model")


@pytest.mark.skipif(
    not os.path.isdir("/proc/self/task") or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)
def test_a_worker_keeps_to_the_threads_that_joblib_allows(monkeypatch):
    def threads(n_jobs):
        before = set(os.listdir("/proc/self/task"))
        with job(0, n_jobs):
            return len(set(os.listdir("/proc/self/task")) - before)

    monkeypatch.delenv("RAYON_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [threads(None), threads(-1), threads(2)] == [1, 1, 2]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert threads(None) == 2
