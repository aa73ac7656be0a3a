import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples" / "extraction"


@pytest.fixture(scope="session")
def pong_network(tmp_path_factory):
    """The example's module, the weights that it trains, and their ONNX file."""
    network = SimpleNamespace(**runpy.run_path(str(EXAMPLES / "train_pong.py")))
    network.weights, network.path = network.train(), tmp_path_factory.mktemp("pong") / "pong.onnx"
    network.save(network.weights, network.path)
    return network


@pytest.fixture
def cartpole_path():
    return EXAMPLES / "cartpole.toml"
