"""Everything about a batch of runs that the controller does not decide."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from hil_sim.system import Floats


class Change(NamedTuple):
    """A signal takes a new value `at` seconds after the sample; in lanes where that is inf, never.

    A change at 0 comes before the readings are taken.
    """

    name: str
    at: Floats
    value: Floats


class Period(NamedTuple):
    noise: Mapping[str, Floats]  # by sensor
    latency: Floats
    changes: Sequence[Change]  # of disturbances, and of parameters that jump
    looks: Sequence[Floats] = ()  # instants at which the spec is to be checked, among others


class Scenario(Protocol):
    @property
    def runs(self) -> Sequence[int]:
        """The number of the run in each lane."""

    def start(self) -> Mapping[str, Floats]:
        """The states, the parameters and the disturbances."""

    def period(self, step: int, states: Floats) -> Period:
        """Asked once for each step, in order."""
