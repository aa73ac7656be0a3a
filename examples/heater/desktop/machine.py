"""Stands in for a Pico's `machine` module, wired to a simulation of heater.toml's plant.

Time passes only in `idle`, which prints a line a period and ends the program after a while.
"""

import math
import os
import sys

SECONDS = 900
STEP_MS = 50
UNPLUGGED_AT = float(os.getenv("UNPLUGGED_AT") or "inf")  # seconds


class World:
    milliseconds = 0
    block = probe = 20.0
    relay = 0
    timer = watchdog = None


class Pin:
    OUT = 1

    def __init__(self, number, mode=None, value=None):
        self.number = number
        if value is not None:
            self.value(value)

    def value(self, level):
        if self.number == 15:
            World.relay = level


class I2C:
    def __init__(self, bus, sda, scl):
        pass

    def readfrom_mem(self, address, register, count):
        if (address, register, count) != (0x18, 5, 2) or World.milliseconds >= 1000 * UNPLUGGED_AT:
            raise OSError(5)
        noisy = World.probe + 0.1 * math.sin(World.milliseconds)
        alert_flags = 0xC000  # the real part sets these above its default limits of 0 C
        return (alert_flags | round(16 * noisy) & 0x1FFF).to_bytes(2, "big")


class Timer:
    PERIODIC = 1

    def init(self, period, mode, callback):
        self.period, self.callback = period, callback
        World.timer = self


class WDT:
    def __init__(self, timeout):
        self.timeout = timeout
        self.feed()
        World.watchdog = self

    def feed(self):
        self.expiry = World.milliseconds + self.timeout


def idle():
    if World.milliseconds == 0:
        print("seconds,block,relay")
    for _ in range(World.timer.period // STEP_MS):
        ambient = 20 + 5 * math.sin(World.milliseconds / 40_000)
        World.probe += STEP_MS / 1000 * (World.block - World.probe) / 4
        World.block += STEP_MS / 1000 * ((ambient - World.block) / 200 + 0.5 * World.relay)
        World.milliseconds += STEP_MS
    print(f"{World.milliseconds / 1000},{World.block:.3f},{World.relay}")
    if World.milliseconds > World.watchdog.expiry:
        raise RuntimeError("the watchdog would have reset the board")
    if World.milliseconds >= 1000 * SECONDS:
        sys.exit()
    World.timer.callback(World.timer)
