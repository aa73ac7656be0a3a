"""An invariant in the user's names."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction

from marvel_gen.verification.smt.claims import Case, Claim, Inequality
from marvel_gen.verification.smt.graph import Affine


def describe(claims: Sequence[Claim], names: Sequence[str]) -> str:
    by_case: dict[Case, list[Inequality]] = defaultdict(list)
    for claim in claims:
        if claim.then:
            by_case[claim.case].append(claim.then)
    parts = [
        (f"if {_ranges(case, names, ' and ')}, then " if case else "") + _ranges(then, names, ", ")
        for case, then in sorted(by_case.items(), key=lambda entry: len(entry[0]))
    ]
    parts += [f"never {_ranges(c.case, names, ' and ')}" for c in claims if not c.then]
    return "; ".join(parts) or "true"


def _ranges(inequalities: Iterable[Inequality], names: Sequence[str], joiner: str) -> str:
    """A lower and an upper bound on one direction are written as a chain."""
    sides: dict[Affine, list[str]] = defaultdict(lambda: ["", ""])
    for direction, bound, strict in sorted(
        inequalities, key=lambda i: (i.direction.terms, -i.bound)
    ):
        sign = "<" if strict else "<="
        if direction.terms[0][1] < 0:
            sides[-direction][0] = f"{_decimal(-bound)} {sign} "
        else:
            sides[direction][1] = f" {sign} {_decimal(bound)}"
    return joiner.join(low + _sum(form, names) + high for form, (low, high) in sides.items())


def _sum(form: Affine, names: Sequence[str]) -> str:
    terms = (
        ("- " if weight < 0 else "+ ")
        + ("" if abs(weight) == 1 else f"{_decimal(abs(weight))}*")
        + (name if (name := names[position]).isidentifier() else f"({name})")
        for position, weight in form.terms
    )
    return " ".join(terms).removeprefix("+ ")


def _decimal(value: Fraction) -> str:
    return f"{float(value):.10g}"
