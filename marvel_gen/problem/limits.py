"""How large a problem may be. Past a limit the file is refused before any work is done."""

MAX_FILE_CHARACTERS = 1_000_000
MAX_NESTING = 120  # of an expression, and of a program's `if` and `elif`
MAX_TERMS = 20_000  # in one expression
MAX_PROGRAM_TERMS = 100_000
MAX_LISTED = 32  # entries in a list of `pid` or `blend`
MAX_HISTORY = 1000  # memory variables that all the `pid` calls add
MAX_DIGITS = 100  # of one written number
MAX_STATES = 64
MAX_SIGNALS = 128  # of each kind: inputs, sensors, parameters, disturbances, memory
MAX_STEPS = 10_000_000
MAX_DELAY = 100  # periods; also the longest window of a `pid`
MAX_EXACT_BITS = 4096  # a rational constant longer than this is no longer kept exactly
LARGEST_NUMBER = 1e300
