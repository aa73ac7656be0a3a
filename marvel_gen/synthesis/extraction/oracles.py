"""The policy to imitate: an ONNX file, a stable-baselines3 agent or a Python callable."""

import runpy
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError, import_extra, located
from marvel_gen.outputs import Location
from marvel_gen.synthesis.extraction.agents import read_agent
from marvel_gen.synthesis.extraction.fitting import Examples
from marvel_gen.synthesis.learning.worlds import World

Policy = Callable[[Floats], Any]  # from readings [run, sensor] to scores or commands, by run
_ONNX_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


def load_oracle(source: Location, normalization: Location | None = None) -> Policy:
    """Read `F.onnx` or `F.zip`, running no code from it; or run `F.py` for `F.py:FUNCTION`.

    `normalization` is the file that `VecNormalize.save` wrote for a stable-baselines3 agent.
    """
    script, _, function = str(source).rpartition(":")
    is_script = script.endswith(".py")
    path = Path(script if is_script else source)
    kind = path.suffix.lower()
    with located(file=str(path)):
        if not is_script and kind not in (".onnx", ".zip"):
            fix = "Name F.onnx, a stable-baselines3 F.zip, or F.py:FUNCTION."
            raise InputError("is not a kind of oracle that can be read", fix)
        if not path.is_file():
            raise InputError("there is no such file")
        if kind == ".zip":
            return read_agent(path, Path(normalization) if normalization else None)
        if normalization:
            fix = "Make the normalisation a part of the model."
            raise InputError("only a stable-baselines3 agent takes a normalisation file", fix)
        return _run_script(path, function) if is_script else _read_onnx(path)


def _run_script(path: Path, function: str) -> Policy:
    sys.path.append(str(path.parent.resolve()))  # for the modules beside it
    try:
        policy: Policy | None = runpy.run_path(str(path)).get(function)
    except Exception as error:
        raise InputError(f"running it raised {error!r}") from error
    if not callable(policy):
        raise InputError(f"defines no function `{function}`")
    return policy


def _read_onnx(path: Path) -> Policy:
    runtime = import_extra("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = runtime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no other base
        raise InputError(f"is not a readable ONNX model ({error})", "Export it again.") from error
    given, *others = session.get_inputs() or [None]
    if not given or others or given.type not in _ONNX_TYPES or len(given.shape) not in (1, 2):
        inputs = ", ".join(f"{i.type} {i.shape}" for i in session.get_inputs()) or "nothing"
        raise InputError(f"takes {inputs}", "Export it with one float input, [batch, sensors].")
    *batch, width = given.shape

    def run(readings: Floats) -> Any:
        return session.run(None, {given.name: readings.astype(_ONNX_TYPES[given.type])})[0]

    def policy(readings: Floats) -> Any:
        if isinstance(width, int) and width != readings.shape[1]:
            raise InputError(f"takes {width} inputs")
        if batch and not isinstance(batch[0], int):
            return run(readings)
        # A batch of a fixed size is filled with copies of one run's readings.
        answers = [run(np.tile(row, (*batch, 1))) for row in readings]
        return [answer[0] for answer in answers] if batch else answers

    return policy


class Oracle:
    """A policy whose answers are checked, and turned into a world's commands.

    `values` are those of a discrete command, in the order of the policy's scores.
    """

    def __init__(self, policy: Policy, name: str, world: World, values: Sequence[float]) -> None:
        self.policy, self.name, self.world, self.values = policy, name, world, np.array(values)

    def __call__(self, readings: Floats) -> Floats:
        return self.label(readings).commands

    def label(self, readings: Floats) -> Examples:
        with located(file=self.name):
            answers = self._answers(readings)
        if len(self.values):
            return Examples(readings, self.values[answers.argmax(axis=1), None], np.ptp(answers, 1))
        pairs = zip(self.world.commands.values(), answers.T, strict=True)
        commands = np.column_stack([command.allowed(wishes) for command, wishes in pairs])
        return Examples(readings, commands, np.ones(len(readings)))

    def _answers(self, readings: Floats) -> Floats:
        runs, choices, sensors = len(readings), len(self.values), self.world.sensors
        try:
            answers = np.asarray(self.policy(readings.copy()))
        except Exception as error:
            cause = error.cause if isinstance(error, InputError) else f"raised {error!r}"
            fix = f"It is given an array [run, sensor] of width {len(sensors)}"
            raise InputError(cause, f"{fix}: {', '.join(sensors)}.") from error
        shape, width = answers.shape, choices or len(self.world.commands)
        if shape in ((runs,), (runs, 1)):
            answers = answers.reshape(runs, 1)
            if choices and answers.dtype.kind in "biu":
                if not ((answers >= 0) & (answers < choices)).all():
                    fix = f"A whole number is an index into `values`, from 0 to {choices - 1}."
                    raise InputError("chose an action that does not exist", fix)
                answers = answers == np.arange(choices)
        if answers.shape != (runs, width) or answers.dtype.kind not in "biuf":
            each = "a score for each of `values`" if choices else "a number for each command"
            cause = f"answered {runs} runs with {answers.dtype} of shape {shape}"
            raise InputError(cause, f"It must give ({runs}, {width}): {each}.")
        if not (finite := np.isfinite(answers).all(axis=1)).all():
            raise InputError(f"gave NaN or infinity for the readings {readings[finite.argmin()]}")
        return answers.astype(np.float64)
