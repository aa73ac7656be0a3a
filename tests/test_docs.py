"""The manual's examples run as they are written, and its links lead somewhere."""

import re
import subprocess
from pathlib import Path

import pytest
from support.programs import needs

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run(script, folder):
    done = subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@needs("bash", "cc")
def test_the_tutorial(tmp_path):
    (tmp_path / "oven.toml").write_text(*blocks("docs/tutorial.md", "toml"))
    (tmp_path / "main.c").write_text(*blocks("docs/tutorial.md", "c"))
    output = run("".join(blocks("docs/tutorial.md", "sh")), tmp_path)
    assert "oven.toml: violated" in output and output.splitlines().count("refused") == 2


@needs("bash", "cc")
def test_the_readmes_tour(tmp_path):
    run(blocks("README.md", "sh")[1], tmp_path)
    assert (tmp_path / "generated/speed.c").exists() and (tmp_path / "repaired.toml").exists()


def test_ci_runs_the_readmes_test_command():
    assert blocks("README.md", "sh")[0].splitlines()[1] in (ROOT / ".ci/run").read_text()


@pytest.mark.parametrize("index", range(len(blocks("docs/commands.md", "python"))))
def test_the_python_examples(index):
    exec(blocks("docs/commands.md", "python")[index], names := {})
    assert "problem" in names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
