import numpy as np
import pytest

from eigenwatch import InputError, ModelConfig
from eigenwatch_adapters.backtest import backtest, model_grid
from eigenwatch_adapters.sources.simulated import simulate_market

PANEL = simulate_market(20, 400).panel
GRID = model_grid(
    ModelConfig.plain(), half_lives=[30, 60, 90], windows=[50, 100], cleaners=["rie", "clip"]
) | {"default": ModelConfig()}


@pytest.fixture(scope="module")
def expected():
    return backtest(PANEL, GRID)


def assert_same(result, expected):
    assert result.summaries() == expected.summaries()
    for run, other in zip(result.runs, expected.runs, strict=True):
        assert np.array_equal(run.weights, other.weights)


def test_a_grid_varies_memory_and_cleaner_and_keeps_the_rest():
    grid = model_grid(ModelConfig.plain(clean_every=3), windows=[50], cleaners=["clip", "none"])
    assert list(grid) == ["w50-clip", "w50-none"]
    assert grid["w50-clip"] == ModelConfig.plain(window=50, cleaner="clip", clean_every=3)
    with pytest.raises(InputError, match="limit is 1000"):
        model_grid(windows=range(2, 2000))


def test_models_that_share_moments_run_together_and_score_as_alone(expected):
    done = []
    backtest(PANEL, dict(list(GRID.items())[:4]), progress=lambda count, _: done.append(count))
    assert done == [2, 4]
    assert backtest(PANEL, {"h30-clip": GRID["h30-clip"]}).summaries() == [expected.summaries()[1]]


def test_local_processes_give_the_same_bits(expected):
    assert_same(backtest(PANEL, GRID, workers=2), expected)


def test_a_malformed_scheduler_address_is_refused():
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="tcp://HOST:8786"):
        backtest(PANEL, GRID, scheduler="nonsense://")


def test_a_dask_cluster_gives_the_same_bits_though_a_worker_dies_midway(expected):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        killed = []

        def kill_a_busy_worker(done, total):
            if not killed:
                busy = next(w for w in list(cluster.scheduler.workers.values()) if w.processing)
                killed.append(busy.address)
                cluster.workers[busy.name].process.process._process.kill()

        result = backtest(
            PANEL, GRID, scheduler=cluster.scheduler_address, progress=kill_a_busy_worker
        )
        assert killed[0] not in cluster.scheduler.workers
    assert_same(result, expected)
