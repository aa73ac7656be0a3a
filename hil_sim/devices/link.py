"""The harness's messages over a stream of bytes that may lose or spoil them.

A frame is a line: `>` to the device or `<` from it, then in hex a sequence number, the message and
a CRC-16/CCITT of both. A reply's message starts with a `Code`. Other lines are the device's own.
"""

import time
from binascii import crc_hqx
from contextlib import suppress
from enum import IntEnum
from typing import Protocol

from hil_sim.devices.base import DeviceError
from hil_sim.devices.harnessed import HELLO

_HELLO_AGAIN = 0.5  # seconds; a board may restart when its port opens, and miss the first
_KEPT = 300  # bytes of what the device printed, for an error message


class Code(IntEnum):
    DONE = 0
    GARBLED = 1
    RESTARTED = 2  # sent unasked at start-up, and in answer to anything but a hello after it
    OUT_OF_SEQUENCE = 3


_COMPLAINTS: dict[int, str] = {
    Code.GARBLED: "the device received a garbled frame",
    Code.RESTARTED: "the device was reset",
    Code.OUT_OF_SEQUENCE: "the device received a frame out of sequence",
}


class Stream(Protocol):
    """Both raise `DeviceError` once the other end has gone."""

    def write(self, data: bytes) -> None: ...

    def read(self, timeout: float) -> bytes:
        """What has arrived, as soon as anything has. It may give up before the timeout."""


class _TimeUpError(DeviceError):
    """No whole line came in time."""


def _checked(data: bytes) -> bytes:
    return data + crc_hqx(data, 0xFFFF).to_bytes(2)


class Link:
    """`timeout` is how many seconds an exchange may take."""

    def __init__(self, stream: Stream, timeout: float) -> None:
        self._stream, self._timeout = stream, timeout
        self._sequence = 0
        self._unread = self._printed = b""

    def exchange(self, message: bytes) -> bytes:
        try:
            if message == HELLO:
                return self._greet()
            self._send(message)
            return self._receive(time.monotonic() + self._timeout)
        except DeviceError as error:
            printed = (self._printed + self._unread)[-_KEPT:].decode(errors="replace").strip()
            raise DeviceError(f"{error}; it printed {printed!r}" if printed else error) from None

    def _greet(self) -> bytes:
        """Until the device answers the latest hello, all else is left over from before."""
        give_up = time.monotonic() + self._timeout
        while time.monotonic() < give_up:
            self._stream.write(b"\r\n")
            self._send(HELLO)
            deadline = time.monotonic() + _HELLO_AGAIN
            with suppress(_TimeUpError):
                while True:
                    frame = self._next_frame(deadline)
                    if frame and frame[:2] == bytes([self._sequence, Code.DONE]):
                        self._printed = b""
                        return frame[2:]
        raise DeviceError(f"no harness answered within {self._timeout:g} s")

    def _send(self, message: bytes) -> None:
        self._sequence = (self._sequence + 1) % 256
        frame = _checked(bytes([self._sequence]) + message)
        self._stream.write(b">" + frame.hex().encode() + b"\r\n")

    def _receive(self, deadline: float) -> bytes:
        frame = self._next_frame(deadline)
        if frame is None:
            raise DeviceError("the device sent a garbled frame")
        if frame[1] != Code.DONE:
            raise DeviceError(_COMPLAINTS.get(frame[1], "the device sent an unknown code"))
        if frame[0] != self._sequence:
            raise DeviceError("the device sent a frame out of sequence")
        return frame[2:]

    def _next_frame(self, deadline: float) -> bytes | None:
        """Without its CRC, or None if it is garbled."""
        while not (line := self._next_line(deadline)).startswith(b"<"):
            if not line.startswith(b">"):  # a REPL echoes what it is sent
                self._printed = (self._printed + line + b"\n")[-_KEPT:]
        try:
            frame = bytes.fromhex(line[1:].decode())
        except ValueError:
            return None
        return frame[:-2] if len(frame) >= 4 and _checked(frame[:-2]) == frame else None

    def _next_line(self, deadline: float) -> bytes:
        while b"\n" not in self._unread:
            if (left := deadline - time.monotonic()) <= 0:
                raise _TimeUpError(f"the device hung: no answer within {self._timeout:g} s")
            self._unread += self._stream.read(left)
        line, _, self._unread = self._unread.partition(b"\n")
        return line
