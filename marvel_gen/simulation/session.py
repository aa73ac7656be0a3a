"""One controller on one device: what campaigns and replays share."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from hil_sim.devices.base import DeviceError
from hil_sim.devices.harnessed import Harnessed
from hil_sim.open_loop import play
from hil_sim.runner import Bench
from hil_sim.system import Floats
from marvel_gen.junit import Check
from marvel_gen.problem.model import Problem
from marvel_gen.program.counts import FIXED
from marvel_gen.simulation.arithmetic import arithmetic_giving
from marvel_gen.simulation.coverage import coverage
from marvel_gen.simulation.devices import build_firmware, open_board, target_for
from marvel_gen.simulation.firmware import Firmware
from marvel_gen.simulation.options import Rig
from marvel_gen.simulation.reference import BatchKernel
from marvel_gen.simulation.results import Simulation
from marvel_gen.simulation.subject import prepare
from marvel_gen.simulation.translation import claim_of, system_of

_CHALLENGES = 48


class Session:
    def __init__(self, problem: Problem, rig: Rig) -> None:
        self.rig = replace(rig, target=target_for(rig.device, rig.target))
        subject = self.subject = prepare(problem, self.rig)
        target_for(rig.device, subject.kernel.build.target)
        self.firmware: Firmware | None = None
        self.reference = BatchKernel(subject.kernel)
        system = system_of(problem, subject.kernel)
        self.bench = Bench(system, self.reference, None, claim_of(subject.verification))

    def connect(self, stack: ExitStack) -> None:
        """Raises `DeviceError` unless the device runs the code under test."""
        if self.rig.device == "kernel":
            return
        if self.rig.is_board:
            device = open_board(self.subject, self.rig, stack)
        else:
            self.firmware = build_firmware(self.subject, self.rig)
            device = self.firmware.start(stack, counting=True)
        self.bench = replace(self.bench, device=device)
        is_float = self.subject.kernel.format is not FIXED
        if is_float and isinstance(device, Harnessed) and device.remark:  # MicroPython's 1/3
            self.reference.rounded = arithmetic_giving(device.remark)
        if self.rig.is_board:
            self._challenge()

    def _digitised(self, rows: Floats) -> Floats:
        """[row, sensor], as the sensors would give them."""
        sensors = self.bench.system.sensors.values()
        return np.array([s.digitise(row) for s, row in zip(sensors, rows.T, strict=True)]).T

    def _challenge(self) -> None:
        """A stamp shows which harness a board has. Readings of every size show which controller."""
        generator, sensors = np.random.default_rng(0), self.bench.system.sensors
        wild = generator.normal(size=(_CHALLENGES, len(sensors)))
        wild *= 10 ** generator.uniform(-2, 3, (_CHALLENGES, 1))
        played = play(self.bench, self._digitised(wild), np.arange(_CHALLENGES).tolist())
        self.reference.arms.clear()
        if played.device_error:
            raise DeviceError(played.device_error)
        if played.disagreement:
            what = f"on test readings, {played.disagreement[1]}"
            raise DeviceError(f"the device does not run the certified code: {what}")

    def device_checks(self, error: str, disagreement: str, steps: int) -> Iterator[Check]:
        if error:
            yield Check("device", False, error)
        if self.bench.device and (disagreement or not error):
            agreed = f"all {steps:,} answers are the Kernel's, bit for bit"
            yield Check("agreement", not disagreement, disagreement or agreed)

    def result(
        self, runs: int, statuses: Mapping[int, int], checks: Iterable[Check], **details: Any
    ) -> Simulation:
        subject = self.subject
        if counts := getattr(self.bench.device, "instructions", None):
            mean = sum(counts) / len(counts)
            details["instructions"] = {"mean": mean, "most": max(counts), "steps": len(counts)}
        return Simulation(
            subject.problem.name,
            self.rig.device,
            subject.reason,
            runs,
            dict(statuses),
            tuple(checks),
            coverage(subject.kernel, self.reference.arms),
            **details,
        )
