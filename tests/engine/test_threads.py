from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from eigenwatch import Engine, InputError, clean
from eigenwatch.threads import threads_for
from eigenwatch_adapters.sources.simulated import simulate_market


def counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def two_threads():
    with threadpool_limits(2):
        yield counts()


def test_pools_are_put_back_after_an_error(two_threads):
    def fail():
        with threads_for(100):
            assert counts() == {1}
            raise InputError("stop")

    with pytest.raises(InputError):
        fail()
    assert counts() == two_threads


def test_pools_are_put_back_after_callers_that_overlap(two_threads):
    returns = simulate_market(60, 200).panel.returns
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(clean, [returns] * 40))
    assert counts() == two_threads


def test_the_thread_count_changes_no_bit():
    panel, results = simulate_market(300, 60).panel, []
    for threads in (1, 2):
        engine = Engine()
        with threadpool_limits(threads):
            for day, returns in zip(panel.days, panel.returns, strict=True):
                engine.ingest(day, returns, panel.assets)
        results.append(engine.snapshot().cleaning.correlation)
    np.testing.assert_array_equal(*results)
