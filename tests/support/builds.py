"""Running a user's commands: build tools, and the `marvel-gen` that they call."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def attempt(*command, cwd, **variables):
    """The finished process, with both of its streams in `stdout`."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    return subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | {"PATH": path} | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )


def succeeds(*command, **options):
    process = attempt(*command, **options)
    assert process.returncode == 0, process.stdout
    return process.stdout


def fails(*command, **options):
    process = attempt(*command, **options)
    assert process.returncode != 0, process.stdout
    return process.stdout


def copy_of_example(name, parent):
    """With the start-up code that the firmware examples share, and without anything built."""
    built = shutil.ignore_patterns("build", "generated")
    for folder in name, "cortex_m":
        shutil.copytree(CHECKOUT / "examples" / folder, parent / folder, ignore=built)
    return parent / name


def shell_blocks(page):
    return re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def dates(folder, *patterns):
    """When each matching file below the folder was last written."""
    paths = [path for pattern in patterns for path in folder.rglob(pattern) if path.is_file()]
    assert paths
    return {path: path.stat().st_mtime_ns for path in paths}
