"""The Kernel against an interpreter of the source text that shares no code with lowering."""

import ast
import math
import random
from fractions import Fraction
from operator import add, ge, gt, le, lt, mul, sub, truediv

import pytest

from marvel_gen import loads
from marvel_gen.program.interpreter import Interpreter
from marvel_gen.program.lowering import choose_build, lower

PROBLEM = '''
plant = { period = 1, inputs = ["u"], update = { x = "u", y = "x" } }
spec = { steps = 1, safe = "x < 1", initial = { x = 0, y = 0 } }
[controller]
memory = { m = 0.5, n = "2*x" }
gains = { k = 0.75 }
program = """
%s"""
'''
BINARY = {ast.Add: add, ast.Sub: sub, ast.Mult: mul, ast.Div: truediv, ast.Pow: pow}
BINARY |= {ast.Lt: lt, ast.LtE: le, ast.Gt: gt, ast.GtE: ge}
FUNCTIONS = {"abs": abs, "min": min, "max": max, "clip": lambda v, a, b: min(max(v, a), b)}


class Source:
    def __init__(self, text, smooth):
        self.body, self.smooth = ast.parse(text.replace("^", "**")).body, smooth
        self.memory, self.histories = None, {}

    def step(self, x, y):
        memory = self.memory or {"m": Fraction(1, 2), "n": 2 * x}
        names = self.run(self.body, {"x": x, "y": y, "k": Fraction(3, 4), **memory})
        self.memory = {name: names[name] for name in memory}
        return names["u"]

    def run(self, statements, names):
        for node in statements:
            if isinstance(node, ast.If):
                weight = self.weight(node.test, names)
                then, other = self.run(node.body, dict(names)), self.run(node.orelse, dict(names))
                names = {n: weight * then[n] + (1 - weight) * other[n] for n in then}
            elif isinstance(node, ast.AugAssign):
                names[node.target.id] += self.value(node.value, names)
            else:
                names[node.targets[0].id] = self.value(node.value, names)
        return names

    def weight(self, test, names):
        left, right = self.value(test.left, names), self.value(test.comparators[0], names)
        compare = BINARY[type(test.ops[0])]
        margin = left - right if compare in (gt, ge) else right - left
        return Fraction((1 + math.tanh(margin / 2)) / 2 if self.smooth else compare(left, right))

    def value(self, node, names):
        match node:
            case ast.Constant(value):
                return Fraction(str(value))
            case ast.Name(name):
                return names[name]
            case ast.List(entries):
                return [self.value(entry, names) for entry in entries]
            case ast.UnaryOp(_, operand):
                return -self.value(operand, names)
            case ast.BinOp(left, op, right):
                return BINARY[type(op)](self.value(left, names), self.value(right, names))
            case ast.IfExp(test, then, other):
                weight = self.weight(test, names)
                return weight * self.value(then, names) + (1 - weight) * self.value(other, names)
        arguments = [self.value(argument, names) for argument in node.args]
        if node.func.id == "pid":
            return self.pid(self.histories.setdefault(node, []), *arguments)
        return (self.blend if node.func.id == "blend" else FUNCTIONS[node.func.id])(*arguments)

    def pid(self, history, signals, targets, kp, ki, kd, window):
        """Equation 4 of Wang and Zhu (2022). Both arms of an `if` run here, so it always runs."""
        total, last = 0, history[-1] if history else signals
        for i, (signal, target) in enumerate(zip(signals, targets, strict=True)):
            integral = sum(target - past[i] for past in history[-int(window) :])
            total += kp[i] * (target - signal) + ki[i] * integral + kd[i] * (last[i] - signal)
        history.append(signals)
        return total

    def blend(self, laws, weights, temperature):
        shares = [Fraction(math.exp(weight / temperature)) for weight in weights]
        return sum(map(mul, shares, laws)) / sum(shares)


def expression(rng, depth):
    if not depth:
        return rng.choice(["x", "y", "m", "n", "u", "k", "0.3", "1.7"])
    form = rng.choice(
        [
            *("({} + {})", "({} - {})", "0.5*{}", "-{}", "({})/3", "(clip({}, -1, 1)^2 - {})"),
            *("abs({})", "min({}, {}, 1)", "max({}, {})", "({} if {} < y + 0.0137 else {})"),
            "blend([{}, {}], [k, -0.2], 2)",
            "pid([x, y], [1, -0.5], [k, 0.2], [0.1, 0.3], [0.4, -k], 3)",
        ]
    )
    return form.format(*(expression(rng, depth - 1) for _ in range(3)))


def block(rng, depth, indent=""):
    for _ in range(rng.randint(1, 2)):
        if depth and rng.random() < 0.6:
            comparison = rng.choice(["<", "<=", ">", ">="])
            yield f"{indent}if {expression(rng, 1)} {comparison} x + 0.0137:"
            yield from block(rng, depth - 1, indent + "  ")
            if rng.random() < 0.7:
                yield f"{indent}else:"
                yield from block(rng, depth - 1, indent + "  ")
        else:
            yield f"{indent}{rng.choice('umn')} {rng.choice(['=', '+='])} {expression(rng, 2)}"


@pytest.mark.parametrize("branches", ["hard", "smooth"])
@pytest.mark.parametrize("seed", range(40))
def test_the_kernel_computes_what_the_source_says(seed, branches):
    rng = random.Random(seed)
    text = "\n".join(["u = x", *block(rng, 2), "u += m - 0.5*n"])
    problem = loads(PROBLEM % text)
    running = Interpreter(lower(problem, choose_build(problem, "c", "float64", branches)))
    source = Source(text, branches == "smooth")
    tolerance = 1e-3 if branches == "smooth" else 1e-9  # the target's sigmoid is approximate
    for _ in range(6):
        readings = rng.uniform(-2, 2), rng.uniform(-2, 2)
        expected = float(source.step(*map(Fraction, readings)))
        assert running.step(readings) == (0, [pytest.approx(expected, tolerance, tolerance)]), text
