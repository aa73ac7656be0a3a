"""The names that a user of the emitted module sees."""

import keyword
import re
from collections.abc import Iterable

from marvel_gen.codegen.interface import MASK, STEPS, Role, Slot, state_slots
from marvel_gen.codegen.spelling import RENAME, identifiers
from marvel_gen.errors import InputError
from marvel_gen.program.counts import FIXED
from marvel_gen.program.kernel import Kernel

# A file of one of these names would hide a built-in module, be hidden by one, or run at reset.
_MODULES = re.compile(
    """u?(array|asyncio|binascii|bluetooth|cmath|collections|cryptolib|ctypes|errno|hashlib|heapq
    |io|json|machine|math|os|platform|random|re|select|socket|ssl|struct|sys|time|zlib)
    |boot|main|builtins|micropython|gc|btree|deflate|framebuf|network|vfs|esp|esp32|pyb|rp2|stm
    |microbit|audio|love|music|neopixel|radio|speech|this""",
    re.VERBOSE | re.IGNORECASE,
)


def module_files(name: str, kernel: Kernel) -> list[str]:
    """Each is the whole controller. A port with no viper cannot compile a file that has any."""
    if keyword.iskeyword(name) or _MODULES.fullmatch(name):
        raise InputError(f"`{name}` already means something to MicroPython", RENAME)
    return [f"{name}.py", f"{name}_viper.py"] if kernel.format is FIXED else [f"{name}.py"]


def attributes(kernel: Kernel) -> dict[Slot, str]:
    """Where a `Controller` keeps its state."""
    held = [slot for slot in state_slots(kernel) if slot.role is Role.HELD]
    commands = identifiers((slot.signal for slot in held), keyword.iskeyword)
    names = {slot: f"last_{commands[slot.signal]}" for slot in held}
    names |= {MASK: "sensor_mask", STEPS: "step_count"}
    memory = identifiers(
        (memory.name for memory in kernel.memory),
        lambda wish: keyword.iskeyword(wish) or wish in ("step", *names.values()),
    )
    names |= {Slot(Role.MEMORY, signal): name for signal, name in memory.items()}
    return {slot: names[slot] for slot in state_slots(kernel)}


def export_names(exported: Iterable[Slot]) -> dict[Slot, str]:
    """Such as `X_PROVED_MIN`: in capitals, unless only case tells two signals apart."""
    slots = list(exported)
    stems = identifiers(dict.fromkeys(slot.signal for slot in slots), lambda _: False)
    capitals = [stem.upper() for stem in stems.values()]
    names: dict[Slot, str] = {}
    for slot in slots:
        stem = stems[slot.signal]
        stem = stem.upper() if capitals.count(stem.upper()) == 1 else stem
        name = f"{stem}_{slot.role.name}" if stem else slot.role.name
        while name in names.values():
            name += "_"
        names[slot] = name
    return names
