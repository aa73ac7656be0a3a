"""A harness on a board, behind a serial port. Needs pyserial."""

from collections.abc import Iterator
from contextlib import contextmanager

import serial

from hil_sim.devices.base import DeviceError
from hil_sim.devices.harnessed import Exchange
from hil_sim.devices.link import Link

_POLL = 0.05  # seconds


@contextmanager
def _as_device_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DeviceError(f"the port failed, as when a board is unplugged: {error}") from None


class _Port:
    def __init__(self, port: serial.Serial) -> None:
        self._port = port

    def write(self, data: bytes) -> None:
        with _as_device_error():
            self._port.write(data)

    def read(self, timeout: float) -> bytes:
        with _as_device_error():
            return bytes(self._port.read(self._port.in_waiting or 1))


@contextmanager
def serial_port(name: str, baud: int, timeout: float) -> Iterator[Exchange]:
    """Raises `OSError` if the port cannot be opened."""
    with serial.Serial(name, baud, timeout=_POLL, write_timeout=timeout, exclusive=True) as port:
        yield Link(_Port(port), timeout).exchange
