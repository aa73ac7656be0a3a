"""Numbers and their types, printed as C."""

import numpy as np

from marvel_gen.program.counts import FIXED
from marvel_gen.program.kernel import Format


def literal(value: float, numbers: Format) -> str:
    """The shortest decimal that rounds to the value."""
    if numbers is FIXED:
        return str(int(value))
    return repr(value) if numbers.width == 64 else f"{np.float32(value)!s}f"


def integer_type(largest: int) -> str:
    """The narrowest unsigned one."""
    return f"uint{next(bits for bits in (8, 16, 32, 64) if largest < 1 << bits)}_t"
