"""marvel-gen as users get it. No registry is needed: the dependencies are borrowed."""

import shutil
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from support.builds import CHECKOUT, dates, fails, succeeds
from support.programs import needs

INSTALLED_AS = {"hil_sim": "hil_sim", "marvel_gen": "marvel_gen", "targets": "marvel_gen/targets"}
STRAYS = "targets/c/header.h.j2~", "targets/c/.header.h.j2.swp", "targets/__pycache__/old.pyc"
OFFLINE = "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"
USER_PROGRAM = """
from pathlib import Path

import marvel_gen

problem: marvel_gen.Problem = marvel_gen.load(Path("loop.toml"))
proved: bool = marvel_gen.verify(problem, numbers="float64", timeout=5).verdict == "proved"
paths: tuple[Path, ...] = marvel_gen.emit(problem, "generated", target="c").paths
failures: dict[str, str] = marvel_gen.check("generated").failures
passed: bool = marvel_gen.simulate(problem, runs=10).passed
"""
MISTAKES = [
    'marvel_gen.verify("loop.toml")',
    'marvel_gen.emit(problem, target="rust")',
    'marvel_gen.verify(problem).verdict == "safe"',
    "marvel_gen.simulate(problem, rnus=10)",
    "marvel_gen.verfiy(problem)",
]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy to build in, with a subpackage that nobody listed and an editor's litter."""
    copy = tmp_path_factory.mktemp("checkout")
    for folder in (*INSTALLED_AS, "examples", "tests"):
        litter = shutil.ignore_patterns("__pycache__", ".*", "*~", "*.orig")
        shutil.copytree(CHECKOUT / folder, copy / folder, ignore=litter)
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / file, copy)
    for file in ("marvel_gen/new/__init__.py", "marvel_gen/new/data/page.html", *STRAYS):
        (copy / file).parent.mkdir(exist_ok=True)
        (copy / file).touch()
    return copy


@pytest.fixture(scope="module")
def wheel(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    log = succeeds(sys.executable, "-m", "pip", "wheel", "-v", *OFFLINE, checkout, cwd=folder)
    assert "Warning" not in log
    [path] = folder.glob("*.whl")
    return path


@pytest.fixture
def git_url(checkout):
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.com"
    succeeds(*git, "init", cwd=checkout)
    succeeds(*git, "add", "pyproject.toml", "README.md", *INSTALLED_AS, cwd=checkout)
    succeeds(*git, "commit", "--no-gpg-sign", "-m", "Test", cwd=checkout)
    return f"git+{checkout.as_uri()}"


def install(environment, *source):
    """A fresh environment's programs. A borrowed folder's own editable installs stay behind."""
    venv.create(environment, clear=True, symlinks=True)
    [packages] = environment.glob("lib/*/site-packages")
    borrowed = [folder for folder in sys.path if folder.endswith("-packages")]
    (packages / "borrowed.pth").write_text("\n".join(borrowed))
    pip = environment / "bin" / "python", "-m", "pip"
    succeeds(*pip, "install", *OFFLINE, "--ignore-installed", *source, cwd=environment)
    return environment / "bin"


def test_the_wheel_holds_every_source_file_and_nothing_else(checkout, wheel):
    expected = {
        f"{package}/{path.relative_to(checkout / folder).as_posix()}"
        for folder, package in INSTALLED_AS.items()
        for path in dates(checkout / folder, "*")
        if path.relative_to(checkout).as_posix() not in STRAYS
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@needs("make")
@pytest.mark.parametrize("source", ["wheel", pytest.param("git_url", marks=needs("git"))])
def test_a_read_only_install_does_the_main_job(source, request, tmp_path):
    environment, elsewhere = tmp_path / "my environment", tmp_path / "elsewhere"
    program = install(environment, request.getfixturevalue(source)) / "marvel-gen"
    elsewhere.mkdir()
    installed = dates(environment, "*")
    succeeds("chmod", "-R", "a-w", environment, cwd=tmp_path)
    request.addfinalizer(lambda: succeeds("chmod", "-R", "u+w", environment, cwd=tmp_path))

    assert "Proved:" in succeeds(program, "emit", "oscillator", "--target", "c", cwd=elsewhere)
    written = {path.name for path in dates(elsewhere, "*")}
    assert written == {"oscillator.h", "oscillator.c", "oscillator.cert.json"}
    assert "motor_current" in succeeds(program, "list", cwd=elsewhere)

    assert Path(succeeds(program, "glue", "cmake", cwd=elsewhere).strip()) in installed
    example = CHECKOUT / "examples" / "motor_current"
    plan = succeeds("make", "--dry-run", "--always-make", f"MARVEL_GEN={program}", cwd=example)
    assert f"'{program}' emit" in plan

    assert dates(environment, "*") == installed  # root ignores permissions


def test_an_editable_install_has_the_targets(checkout, tmp_path):
    program = install(tmp_path / "environment", "--editable", checkout) / "marvel-gen"
    cmake_file = Path(succeeds(program, "glue", "cmake", cwd=tmp_path).strip())
    assert cmake_file.samefile(checkout / "targets" / "c" / "glue" / "MarvelGen.cmake")


def test_mypy_accepts_a_users_program_and_rejects_each_mistake(wheel, tmp_path):
    python = install(tmp_path / "environment", wheel) / "python"
    (tmp_path / "right.py").write_text(USER_PROGRAM)
    (tmp_path / "wrong.py").write_text(USER_PROGRAM + "\n".join(MISTAKES))
    report = fails(python, "-m", "mypy", "--strict", "right.py", "wrong.py", cwd=tmp_path)
    places = {line.split(": ")[0] for line in report.splitlines() if ": error: " in line}
    first = USER_PROGRAM.count("\n") + 1
    assert places == {f"wrong.py:{first + n}" for n in range(len(MISTAKES))}, report
