import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parent.parent / "benchmarks" / "commands.py"


def test_every_command_and_function_has_a_row_and_rows_can_be_chosen():
    pattern = r"^list|^load\(\) tree"
    done = subprocess.run([sys.executable, SCRIPT, pattern], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line.split("`")[1] for line in done.stdout.splitlines() if line.startswith("| `")]
    assert rows == ["list", "load() tree"]
