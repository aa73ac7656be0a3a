"""How a device rounds. Ports of MicroPython differ, and each is followed to the bit."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from hil_sim.devices.base import DeviceError
from marvel_gen.program.counts import FIXED
from marvel_gen.program.kernel import Kernel

# Applied to every number. numpy then computes in the type that it gives.
Arithmetic = Callable[[Any], Any]


def _truncated(values: Any) -> Any:
    """A single that gives its two low bits to the object's tag."""
    return (np.float32(values).view(np.uint32) & ~np.uint32(3)).view(np.float32)


def _refilled(values: Any) -> Any:
    """Newer ports fill those two bits with a copy of the two above."""
    bits = _truncated(values).view(np.uint32)
    return (bits | bits >> 2 & 3).view(np.float32)


def _whole(values: Any) -> Any:
    """A double holds every count exactly. Integers have no negative zero."""
    return np.floor(values) + 0.0


def arithmetic_of(kernel: Kernel) -> Arithmetic:
    if kernel.format is FIXED:
        return _whole
    return np.float64 if kernel.format.bits == 53 else np.float32


def arithmetic_giving(third: bytes) -> Arithmetic:
    """The one in which 1/3 is this double."""
    for arithmetic in np.float64, np.float32, _truncated, _refilled:
        if struct.pack("<d", arithmetic(1 / 3)) == third:
            return arithmetic
    raise DeviceError(f"the device's floats are of an unknown kind: 1/3 is {third.hex()}")
