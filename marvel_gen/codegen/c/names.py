"""Every identifier in the emitted C."""

import re
from collections.abc import Iterable

from marvel_gen.codegen.interface import MASK, STEPS, Role, Slot, state_slots
from marvel_gen.codegen.spelling import RENAME, identifiers
from marvel_gen.errors import InputError
from marvel_gen.program.kernel import Kernel, Status

MAX_SENSORS = 64  # the bits of the widest mask

# Keywords of C and C++, and macros that compilers, the C library or Arduino.h define.
_RESERVED = re.compile(
    r"""alignas|alignof|and_eq|asm|auto|bitand|bitor|bool|case|catch|char|compl|concept|const
    |const_cast|consteval|constexpr|constinit|co_await|co_return|co_yield|decltype|default|delete
    |do|double|dynamic_cast|enum|explicit|export|extern|false|float|friend|goto|inline|int|long
    |mutable|namespace|new|noexcept|not_eq|nullptr|operator|or_eq|private|protected|public
    |register|reinterpret_cast|requires|restrict|short|signed|sizeof|static|static_assert
    |static_cast|struct|switch|template|this|thread_local|throw|true|typedef|typeid|typename
    |typeof|typeof_unqual|union|unsigned|using|virtual|void|volatile|xor|xor_eq
    |errno|complex|imaginary|noreturn|offsetof|stdin|stdout|stderr|linux|unix|i386|AVR|WIN32
    |I|NULL|EOF|NAN|INFINITY|DECIMAL_DIG|PI|HIGH|LOW|INPUT|OUTPUT|SP
    |(u?int\w*|size|ptrdiff|wchar|char\d+)_t
    |(FLT|DBL|LDBL|DEC|U?INT|SIZE|PTRDIFF|SIG|WCHAR|WINT)[A-Z0-9_]*_[A-Z0-9]+""",
    re.VERBOSE,
)
# A header of one of these names would hide the standard one.
_HEADERS = re.compile(
    "assert|complex|ctype|errno|features|fenv|float|inttypes|limits|locale|math|setjmp|signal"
    "|std(arg|atomic|bool|def|int|io|lib)|strings?|tgmath|threads|time|wchar",
    re.IGNORECASE,
)
# The parameters, variables and helpers of the source file.
_OURS = re.compile(
    "state|in|out|bad|outside|status|rank|rank_neg|is_finite|absolute|minimum|maximum"
    r"|sigmoid(_table)?|at_most|tree\d*_(readings|node|tested|limit|below|above|leaf\d+)"
)


def is_reserved(identifier: str) -> bool:
    return identifier.startswith("_") or bool(_RESERVED.fullmatch(identifier))


class Names:
    def __init__(self, kernel: Kernel, name: str) -> None:
        if _HEADERS.fullmatch(name):
            raise InputError(f"{name}.h would hide a standard header", RENAME)
        if len(kernel.inputs) > MAX_SENSORS:
            cause = f"emitted C takes at most {MAX_SENSORS} sensors"
            raise InputError(cause, "List only those that the program reads in [sensors].")
        self.name, self.prefix = name, name.upper()
        self.header, self.source = f"{name}.h", f"{name}.c"
        self.guard = f"{self.prefix}_H_INCLUDED"
        self._ours = re.compile(
            rf"{self.prefix}_(\w+_(BIT|MIN|MAX|FALLBACK)|H_INCLUDED|PERIOD_N?S|PROVED_STEPS"
            rf"|PROBLEM_SHA256|{'|'.join(Status.__members__)})"
            rf"|{name}_(init|step|(sensors|commands|state|status|bits)_t)"
        )
        sensors = self._members([given.name for given in kernel.inputs])
        commands = self._members([command.name for command in kernel.commands])
        self.fields = {
            **{Slot(Role.READING, signal): field for signal, field in sensors.items()},
            **{Slot(Role.COMMAND, signal): field for signal, field in commands.items()},
            **self._state_fields(kernel, commands),
        }
        self._stems = _macro_stems(commands | sensors)

    def _is_taken(self, identifier: str) -> bool:
        return is_reserved(identifier) or bool(self._ours.fullmatch(identifier))

    def _members(self, names: Iterable[str]) -> dict[str, str]:
        return identifiers(names, self._is_taken)

    def _state_fields(self, kernel: Kernel, commands: dict[str, str]) -> dict[Slot, str]:
        fields = {MASK: "sensor_mask", STEPS: "step_count"}
        for slot in state_slots(kernel):
            if slot.role is Role.HELD:
                fields[slot] = f"last_{commands[slot.signal]}"
        memory = identifiers(
            (memory.name for memory in kernel.memory),
            lambda wish: self._is_taken(wish) or wish in fields.values(),
        )
        return fields | {Slot(Role.MEMORY, signal): field for signal, field in memory.items()}

    def variables(self, names: Iterable[str]) -> dict[str, str]:
        return identifiers(names, lambda wish: self._is_taken(wish) or bool(_OURS.fullmatch(wish)))

    def macro(self, slot: Slot) -> str:
        stem = [self._stems[slot.signal]] if slot.signal else []
        return "_".join([self.prefix, *stem, slot.role.name])

    def status(self, status: Status) -> str:
        return f"{self.prefix}_{status.name}"


def _macro_stems(fields: dict[str, str]) -> dict[str, str]:
    """Capitals, unless only case tells two signals apart. No stem may end like a role begins."""
    capitals = [field.upper() for field in fields.values()]
    stems: dict[str, str] = {}
    for signal, field in fields.items():
        stem = field.upper() if capitals.count(field.upper()) == 1 else field
        while stem in stems.values() or stem.endswith(("_VALID", "_PROVED")):
            stem += "_"
        stems[signal] = stem
    return stems
