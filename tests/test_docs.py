"""Runs the examples in the manual and the example configs."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from eigenwatch_adapters import open_database
from eigenwatch_adapters.settings import load_settings
from eigenwatch_adapters.sources.csv_output import write_csv
from eigenwatch_adapters.sources.simulated import simulate_market

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@pytest.fixture
def market(tmp_path):
    """The files that examples may name."""
    market = simulate_market(20, 400)
    days, assets = market.panel.days, market.panel.assets
    write_csv(tmp_path / "returns.csv", "date", days, assets, market.panel.returns)
    write_csv(tmp_path / "positions.csv", "asset", assets, ["weight"], np.full(20, 0.05))
    sectors = "".join(f"{asset},{sector}\n" for asset, sector in market.sectors.items())
    (tmp_path / "sectors.csv").write_text(f"asset,sector\n{sectors}")
    return market


@pages_with("python")
def test_python_examples(page, market, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), "utf-8")
    run = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()


@pages_with("console")
def test_command_examples(page, market, cli):
    for command in re.findall(r"^\$ eigenwatch (.*)", "".join(blocks(page, "console")), re.M):
        result = cli(*shlex.split(command, comments=True))
        assert result.code == 0, f"{command}: {result.err}"


@pages_with("toml")
def test_config_examples(page, market, tmp_path):
    for block in blocks(page, "toml"):
        (tmp_path / "example.toml").write_text(block, "utf-8")
        assert load_settings(tmp_path / "example.toml").models


@pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize(
    ("name", "decay"), [("rolling-rie", 1), ("ewma-rie", 0.5 ** (1 / 250)), ("riskmetrics", 0.94)]
)
def test_example_configs_give_the_textbook_matrices(name, decay, market, cli, tmp_path):
    assert cli("replay", "returns.csv", "--config", ROOT / "configs" / f"{name}.toml").code == 0
    returns, weights = market.panel.returns, decay ** np.arange(400)[::-1]
    with open_database(tmp_path / "eigenwatch.db") as database:
        sample = database.snapshot(model=name).sample_covariance
    np.testing.assert_allclose(sample, (returns.T * weights) @ returns / weights.sum(), atol=1e-14)
