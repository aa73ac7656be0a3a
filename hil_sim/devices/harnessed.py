"""A device that runs the harness, and the messages that the harness understands.

A request is a letter and its arguments. Numbers are little-endian.

    H                                    -> version (1 byte), instances (2), stamp (32), remark
    I count (2)                          -> nothing
    S then for each: instance (2), readings -> for each: status (1), commands
"""

import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hil_sim.devices.base import Answer, DeviceError
from hil_sim.system import Floats, Indices

VERSION = 1
HELLO = b"H"
ENTRY = "marvel_harness_answer"  # the C function that answers a message
_GREETING = struct.Struct("<BH32s")
Exchange = Callable[[bytes], bytes]


class Signature(NamedTuple):
    """What a harness was written for."""

    stamp: bytes  # a SHA-256 that stands for the controller's code
    sensors: int
    commands: int
    number: str  # the `struct` type code of a reading and of a command


class Harnessed:
    def __init__(self, exchange: Exchange, signature: Signature) -> None:
        self._exchange, number = exchange, f"<{signature.number}"
        self._request = np.dtype([("lane", "<u2"), ("readings", number, (signature.sensors,))])
        self._reply = np.dtype([("status", "u1"), ("commands", number, (signature.commands,))])
        greeting = exchange(HELLO)
        if len(greeting) < _GREETING.size or greeting[0] != VERSION:
            raise DeviceError("the device's harness is of another version; write it again")
        _, self.capacity, stamp = _GREETING.unpack_from(greeting)
        self.remark = greeting[_GREETING.size :]
        if stamp != signature.stamp:
            raise DeviceError(
                f"the device runs another build ({stamp.hex()[:12]}, not "
                f"{signature.stamp.hex()[:12]}); write the harness again, and flash it"
            )

    def reset(self, count: int) -> None:
        self._exchange(struct.pack("<cH", b"I", count))

    def step(self, lanes: Indices, readings: Floats) -> Answer:
        request = np.empty(len(lanes), self._request)
        request["lane"], request["readings"] = lanes, readings.T
        reply = self._exchange(b"S" + request.tobytes())
        if len(reply) != len(lanes) * self._reply.itemsize:
            raise DeviceError("the device's answer has the wrong length")
        records = np.frombuffer(reply, self._reply)
        return Answer(records["status"].astype(np.intp), records["commands"].T.astype(float))
