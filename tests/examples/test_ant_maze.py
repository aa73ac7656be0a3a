"""The maze's scripts, with small random networks in place of the trained walkers."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("mujoco")
EXAMPLE = Path(__file__).parents[2] / "examples" / "ant_maze"


@pytest.fixture
def walkers(tmp_path):
    random, shapes = np.random.default_rng(0), [(6, 111), 6, (6, 6), 6, (8, 6), 8]
    arrays = {
        f"{name}_{index}": random.normal(0, 0.1, shape).astype(np.float32)
        for name in ("up", "down", "left", "right")
        for index, shape in enumerate(shapes)
    }
    np.savez(path := tmp_path / "walkers.npz", **arrays)
    return path


@pytest.fixture
def maze(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    return pytest.importorskip("maze")


def output_of(script, *arguments):
    command = [sys.executable, EXAMPLE / script, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_a_program_is_trained_saved_and_evaluated(walkers, tmp_path):
    program = tmp_path / "program.json"
    output_of("train.py", walkers, program, "--updates=2", "--runs=2", "--steps=4")
    shown = output_of("evaluate.py", walkers, program, "--runs=1")
    assert "u = blend([up, down, left, right], [" in shown and "u1" not in shown
    assert shown.count(": 0 arrived") == 3


def test_the_program_in_the_readme_is_the_saved_one(walkers):
    shown = output_of("evaluate.py", walkers, EXAMPLE / "learned.json", "--runs=0")
    assert shown.partition("\n\n")[0] in (EXAMPLE / "README.md").read_text()


@pytest.mark.parametrize(("start", "reach"), [((0, 0), 2), ((6, 0), 7), ((11, 0), 2)])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_pushed_ant_stops_at_the_wall(maze, start, reach, side):
    env = maze.CrossMaze()
    env.reset(seed=0)
    env.data.qpos[:2] = start
    for _ in range(80):
        env.data.qvel[:3] = 0, 3 * side, -1  # held down, or it would be forced over the top
        observation, *_ = env.step(np.zeros(8))
    assert reach - 1.2 < side * observation[1] < reach
