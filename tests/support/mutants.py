"""Emitted code without its comments, and what gate 2 says once it has been changed."""

import re
from dataclasses import replace

from marvel_gen.codegen.equivalence import code_fault
from support.controllers import as_if_proved, printed

_COMMENTS = {"c": r"(?s)/\*.*?\*/", "micropython": " *#.*"}


class Subject:
    """`files` are those to change: both of C's, or one `module` of MicroPython's."""

    def __init__(self, problem, optimize="speed", module="law.py", **build):
        self.problem = problem
        self.kernel = replace(as_if_proved(problem, **build), optimize=optimize)
        target = self.kernel.build.target
        self._printed = printed(problem, self.kernel)
        names = list(self._printed) if target == "c" else [module]
        self.files = {name: re.sub(_COMMENTS[target], "", self._printed[name]) for name in names}
        assert self.fault(self.files) is None

    def fault(self, files):
        if "law.py" in files:  # it stands in for its twin too, or that alone would be a fault
            files = files | {"law_viper.py": files["law.py"]}
        return code_fault(self.problem, self.kernel, "law", self._printed | files)

    def fault_after(self, old, new):
        """The fault once the first `old` of each file is replaced, or else "accepted"."""
        files = {name: text.replace(old, new, 1) for name, text in self.files.items()}
        assert files != self.files
        return self.fault(files) or "accepted"

    def survivors(self, pattern, mutate):
        """The lines, as printed, that gate 2 accepts when each match in turn is mutated."""
        matches = [(n, m) for n, t in self.files.items() for m in re.finditer(pattern, t)]
        assert matches
        accepted = []
        for name, match in matches:
            before, after = match.string[: match.start()], match.string[match.end() :]
            if self.fault(self.files | {name: before + mutate(match[0]) + after}) is None:
                accepted.append(match.string.splitlines()[before.count("\n")].strip())
        return accepted
