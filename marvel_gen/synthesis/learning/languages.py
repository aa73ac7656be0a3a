"""The choices that a user has about the programs to search."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args

from marvel_gen.errors import InputError, suggestion
from marvel_gen.synthesis.learning.ensembles import Blend, Primitive
from marvel_gen.synthesis.learning.frames import Frame
from marvel_gen.synthesis.learning.leaves import Affine, Constant, Leaves, Pid
from marvel_gen.synthesis.learning.policies import Grammar
from marvel_gen.synthesis.learning.worlds import Signals

LeafKind = Literal["auto", "affine", "constant", "pid", "blend"]
DEFAULT_DEPTH, _MOST_DEPTH = 2, 5


@dataclass(frozen=True)
class Language:
    leaves: LeafKind
    depth: int  # the most guards
    primitives: Mapping[str, Primitive]

    def __post_init__(self) -> None:
        if self.leaves not in get_args(LeafKind):
            fix = suggestion(self.leaves, get_args(LeafKind))
            raise InputError(f"`{self.leaves}` is not a kind of leaf", fix)
        if not 0 <= self.depth <= _MOST_DEPTH:
            raise InputError(f"the depth must be from 0 to {_MOST_DEPTH}")
        if self.primitives and self.leaves not in ("auto", "blend"):
            raise InputError(f"{self.leaves} leaves use no primitives", "Use blend leaves.")

    def grammar(self, world: Signals, readings: Frame, commands: Frame) -> Grammar:
        leaves: Leaves
        if self.primitives or self.leaves == "blend":
            leaves = Blend(world, self.primitives, commands)
        elif self.leaves == "constant":
            leaves = Constant(commands)
        else:
            leaves = (Pid if self.leaves == "pid" else Affine)(world.sensors, readings, commands)
        return Grammar(world.sensors, world.commands, readings, leaves)
