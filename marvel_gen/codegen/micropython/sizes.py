"""What MicroPython cannot hold is refused before it is written."""

from collections.abc import Sequence

from marvel_gen.errors import InputError
from marvel_gen.program.counts import FIXED
from marvel_gen.program.kernel import (
    Assign,
    Branch,
    Comparison,
    Constant,
    Kernel,
    Node,
    Opcode,
    Operation,
    Statement,
    walk,
)

_LONGEST_JUMP = 16_383  # bytes of bytecode; after a bad reading, a step jumps over its law
_BYTES_A_RESULT = 64  # to load, check, clip and store it
_SHORT_NAMED_LOCALS = 120  # each further local takes a byte more to name
_BITS_OF_A_MASK = FIXED.bits - 1


def require_room(kernel: Kernel, law: Sequence[Statement]) -> None:
    if kernel.format is FIXED and len(kernel.inputs) > _BITS_OF_A_MASK:
        cause = f"in fixed point, MicroPython takes at most {_BITS_OF_A_MASK} sensors"
        raise InputError(cause, "List only those that the program reads in [sensors].")
    nodes, results = list(walk(law)), len(kernel.commands) + len(kernel.memory)
    names = len({node.name for node in nodes if isinstance(node, Assign)}) + len(kernel.inputs)
    size = sum(_bytes(node, names + results > _SHORT_NAMED_LOCALS) for node in nodes)
    if (size := size + _BYTES_A_RESULT * (results + 1)) > _LONGEST_JUMP:
        cause = f"the law takes up to {size} bytes, and MicroPython compiles {_LONGEST_JUMP}"
        raise InputError(cause, "Use a smaller program, or --target c.")


def _bytes(node: Node, many_locals: bool) -> int:
    """The most that it takes, besides its operands."""
    match node:
        case Constant(int(count)):
            return 2 + count.bit_length() // 7
        case Constant() | Branch():
            return 3
        case Operation(Opcode.ADD | Opcode.SUBTRACT | Opcode.MULTIPLY | Opcode.SHIFT):
            return 1
        case Operation():
            return 5
        case Comparison(relation):
            return 8 if relation.value in ("==", "!=") else 4
    return 2 + many_locals
