"""Emitted C, and what gate 2 says once it has been changed."""

import re
from dataclasses import replace

from marvel_gen.codegen.backends import print_files
from marvel_gen.codegen.equivalence import code_fault
from support.controllers import as_if_proved


class Subject:
    def __init__(self, problem, optimize="speed", **build):
        self.problem = problem
        self.kernel = replace(as_if_proved(problem, **build), optimize=optimize)
        printed = print_files(problem, self.kernel, "law", proved=True)
        self.files = {n: re.sub(r"/\*.*?\*/", "", t, flags=re.DOTALL) for n, t in printed.items()}
        assert self.fault(self.files) is None

    def fault(self, files):
        return code_fault(self.problem, self.kernel, "law", files)

    def fault_after(self, old, new):
        files = {name: text.replace(old, new, 1) for name, text in self.files.items()}
        assert files != self.files
        return self.fault(files)

    def survivors(self, pattern, mutate):
        """The lines that gate 2 accepts, of those made by mutating each match in turn."""
        matches = [(n, m) for n, t in self.files.items() for m in re.finditer(pattern, t)]
        assert matches
        accepted = []
        for name, match in matches:
            before = match.string[: match.start()] + mutate(match[0])
            after = match.string[match.end() :]
            if self.fault(self.files | {name: before + after}) is None:
                accepted.append((before.split("\n")[-1] + after.split("\n")[0]).strip() or match[0])
        return accepted
