"""Conditions as branches on a tape."""

from collections.abc import Callable

from marvel_gen.dynamics.tape import Label, Recorder, Test
from marvel_gen.problem.expressions import Operator


def negation(tape: Recorder, test: Test) -> Test:
    return lambda label: tape.skip_if(test, label)


def logic(tape: Recorder, operator: Operator, *tests: Test) -> Test:
    if operator is Operator.NOT:
        return negation(tape, *tests)
    if operator is Operator.OR:
        return negation(tape, logic(tape, Operator.AND, *(negation(tape, t) for t in tests)))

    def both(label: Label) -> None:
        tests[0](label)
        tape.sometimes(tests[1], label)

    return both


def comparison(tape: Recorder, operator: Operator, sides: Callable[[], tuple[int, int]]) -> Test:
    """`a < b` is tested as `not b <= a`, so that a test and its opposite share one margin."""

    def at_most(a: int, b: int) -> Test:
        return lambda label: tape.skip_unless_at_most(a, b, label)

    def test(label: Label) -> None:
        left, right = sides()
        below, above = at_most(left, right), at_most(right, left)
        equal = logic(tape, Operator.AND, below, above)
        tests = {
            Operator.LESS_EQUAL: below,
            Operator.GREATER_EQUAL: above,
            Operator.EQUAL: equal,
            Operator.LESS: negation(tape, above),
            Operator.GREATER: negation(tape, below),
            Operator.NOT_EQUAL: negation(tape, equal),
        }
        tests[operator](label)

    return test
