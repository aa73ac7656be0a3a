"""Seeded random problem files that use every feature of the format.

Most are mildly nonlinear and stable, with few sources of doubt and often tiny ones, because only
a tight enclosure can expose a fault. Every signal is of size 1, times a scale of its own.
"""

import random
from decimal import Decimal

import tomlkit

SMOOTH = (
    "sin({a})", "cos(3*{a})", "tan(0.4*{a})", "atan(2*{a})", "tanh(3*{a})", "exp(0.5*{a})",
    "log({a} + 2.5)", "sqrt({a} + 2.5)", "sqrt(0.1 + {a}^2)", "1/({a} + 2.5)", "{a}^2", "{a}**3",
    "({a} + 2.5)^0.7", "({a} + 2.5)^-1.5", "({a} + 2.5)^-2", "1.5^{a}", "{a}*{b}", "{a}*{a}*{b}",
    "{a}/(1 + {b}^2)", "sin(pi*{a} + {b})", "-{a}", "{a} - {b}",
)  # fmt: skip
KINKED = (
    "abs({a} - {k})", "min({a}, {k})", "max({a}, {b})", "clip({a}, -0.3, 0.45)", "{a}*abs({a})",
)  # fmt: skip
PARTIAL = "sqrt({a} + 0.3)", "log({a} + 0.6)", "0.1/({a} + 0.6)", "sqrt(abs({a}))", "tan(1.5*{a})"
IN_PROGRAMS = *KINKED, "{a}*{b}", "{a}^2", "{a}^3", "{a}/(1.5 + abs({b}))", "-{a}", "{a} + {b}"
BUILDS = (
    *[{"numbers": "float32"}] * 3,
    *[{"numbers": "float64"}] * 2,
    {"target": "micropython"},
    {"numbers": "fixed"},
)


def random_problem(seed):
    """The text of a problem file."""
    return tomlkit.dumps(_Draft(seed).document())


class _Draft(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.continuous, self.forever = self.chance(0.55), self.chance(0.2)
        self.period = Decimal(self.pick("1", "1", "0.5", "0.125", "0.1", "0.3", "0.002"))
        self.steps = self.randint(2, 9 if self.continuous else 24)
        self.doubt = self.pick(1e-7, 1e-3, 0.03, 0.03, 0.1, 0.1, 0.3)
        order = self.pick(1, 1, 2, 2, 2, 3, 3, 4, 6)
        self.scales = {f"x{i}": self.pick(1, 1, 1, 1, 0.001, 50) for i in range(order)}
        self.states = [x if size == 1 else f"({x}/{size})" for x, size in self.scales.items()]
        self.inputs = ["u", "v"][: self.pick(1, 1, 1, 2)]
        self.parameters = {name: self.parameter() for name in "pq" if self.chance(0.25)}
        self.disturbances = {name: self.around(0) for name in "dw" if self.chance(0.17)}
        self.signals = [*self.states * 3, *self.parameters, *self.disturbances, *self.inputs]
        self.lets, self.memory, self.gains = {}, {}, {}
        self.smooth, self.build = self.chance(0.12), self.choice(BUILDS)

    def chance(self, probability):
        return self.random() < probability

    def pick(self, *options):
        return self.choice(options)

    def number(self, low, high):
        """Five digits, so that the simulator's rounding seldom has to break a tie."""
        return float(f"{self.uniform(low, high):.5g}")

    def around(self, middle, scale=1):
        radius = self.doubt * self.number(0.2, 1)
        return [float(f"{(middle + side * radius) * scale:.11g}") for side in (-1, 1)]

    def seconds(self, periods):
        return float(self.period * Decimal(str(periods)))

    def document(self):
        plant, sensors = self.plant(), self.sensors()
        actuators = {name: self.actuator() for name in self.inputs}
        readings = list(sensors) or self.states
        lines = [line for u in self.inputs for line in self.law(u, actuators[u], readings)]
        controller = {
            "program": tomlkit.string("\n" + "\n".join(lines) + "\n", multiline=True),
            "branches": "smooth" if self.smooth else "hard",
            "memory": self.memory,
            "constants": {"half": "1/2"},
            "gains": self.gains,
        }
        return {
            "plant": plant,
            "sensors": sensors,
            "actuators": actuators,
            "spec": self.spec(),
            "controller": controller,
            "emit": self.build,
        }

    # Expressions

    def fill(self, template, operand):
        return f"({template.format(a=operand(), b=operand(), k=self.number(-0.3, 0.7))})"

    def term(self, switching, depth=2):
        """A nonlinear expression. `switching` is the chance that it jumps with the state."""

        def operand():
            if depth > 1 and self.chance(0.2):
                return f"(0.5*{self.term(switching, depth - 1)})"
            return self.choice(self.signals)

        if self.chance(switching):
            return f"({operand()} if {self.condition(self.signals)} else {self.number(-1, 1)})"
        if self.chance(0.15):
            return self.fill(self.timed(), operand)
        kinds = self.choices((SMOOTH, KINKED, PARTIAL), (70, 27, 3))[0]
        return self.fill(self.choice(kinds), operand)

    def timed(self):
        """In an endless run, some changes come long after a first enclosure has ended."""
        at = self.randint(1, 70 if self.forever else self.steps)
        return self.pick(
            f"{{a}} if step {self.pick('<', '<=', '==', '!=', '>')} {at} else {{k}}",
            f"{{k}} if t < {self.seconds(at - 0.37)} else {{a}}",
            f"sin({self.number(0.3, 4)}*t/{self.period})",
            f"{{a}}*cos(step*{self.number(0.3, 3)})",
            f"min(t/{self.seconds(at + 0.21)}, 1)",
            f"tanh(step/{at})",
        )

    def late_push(self):
        """So that a run is at its worst only after any first enclosure has ended."""
        at = self.randint(17, 75)
        return self.pick(f"1 if step == {at} else 0", f"clip(0.1*(step - {at}), 0, 1)")

    def comparison(self, signals):
        left = self.choice(signals)
        if self.chance(0.4):
            left += f" + {self.number(-1, 1)}*{self.choice(signals)}"
        return f"{left} {self.pick('<', '<=', '>', '>=')} {self.number(-0.2, 0.6)}"

    def condition(self, signals):
        one, other = self.comparison(signals), self.comparison(signals)
        band = f"{self.number(-0.4, 0)} < {self.choice(signals)} <= {self.number(0.1, 0.7)}"
        return self.pick(*[one] * 5, f"{one} and {other}", f"{one} or not {other}", band)

    # The plant and its hardware

    def parameter(self):
        middle = self.number(-0.5, 0.8)
        if self.chance(0.35):
            hold = self.seconds(self.pick(0, 0.6, 1, 2, 2.5, 4))
            return {"range": self.around(middle), "hold": hold}
        return self.around(middle) if self.chance(0.85) else middle

    def plant(self):
        if self.chance(0.25):
            self.lets["aux"] = self.term(0.03)
            self.signals.append("aux")
        pace = self.number(0.15, 0.9 if self.continuous else 0.5)
        spin = self.number(0, 3 if self.continuous and self.chance(0.3) else 0.8)
        dynamics = {}
        for index, (state, scale) in enumerate(self.scales.items()):
            change = f"{scale}*{pace}*({self.slope(index, spin)})"
            dynamics[state] = (
                f"{change}/{self.period}" if self.continuous else f"{state} + {change}"
            )
        plant = {"period": float(self.period), "inputs": self.inputs}
        if self.continuous and self.chance(0.2):
            ends = self.pick((0, 0.3), (0.4, 0.4), (0.2, 0.21), (0.1, 0.9), (0, 0.001))
            plant["latency"] = [self.seconds(end) for end in ends]
        return plant | {
            "parameters": self.parameters,
            "disturbances": self.disturbances,
            "let": self.lets,
            "ode" if self.continuous else "update": dynamics,
        }

    def slope(self, index, spin):
        """Damping, a rotation with each neighbour, and then whatever else."""
        damping = self.number(0.4, 1.3)
        if self.chance(0.12):
            damping = self.pick(0, 0.02, -0.1, 25 if self.continuous else 2)
        parts = [f"{-damping}*{self.states[index]}"]
        parts += [f"{spin}*{after}" for after in self.states[index + 1 : index + 2]]
        parts += [f"{-spin}*{before}" for before in self.states[max(index - 1, 0) : index]]
        parts += self.inputs[index : index + 1]
        for name in (*self.parameters, *self.disturbances):
            if self.chance(1.3 / len(self.states)):
                parts.append(self.pick(name, name, f"0.5*{name}*{self.choice(self.states)}"))
        if self.forever and self.chance(0.2):
            parts.append(f"{self.number(-1.5, 1.5)}*({self.late_push()})")
        while self.chance(0.45):
            parts.append(f"{self.number(-0.4, 0.4)}*{self.term(0.04 if self.continuous else 0.25)}")
        return " + ".join(parts)

    def sensors(self):
        if self.chance(0.3):
            return {}
        values = [*self.states[:2], *list(self.parameters)[:1]]
        if self.chance(0.25):
            values[-1] += f" + 0.3*{self.term(0.1, 1)}"
        return {f"y{index}": self.sensor(value) for index, value in enumerate(values)}

    def some_of(self, probability, **options):
        return {key: value for key, value in options.items() if self.chance(probability)}

    def counts(self):
        """How a signal is counted, which matters in fixed point alone."""
        return self.some_of(0.4, scale=self.pick(0.0625, 0.003, 2**-12, 1e-6), offset=0.125)

    def sensor(self, value):
        return (
            {"value": value}
            | self.counts()
            | self.some_of(
                0.17,
                noise=self.around(0)[1],
                resolution=self.around(0)[1],
                delay=self.randint(1, 3),
                every=self.randint(2, 4),
                valid=[-self.number(1, 4), self.number(0.9, 4)],
                unit="V",
            )
        )

    def actuator(self):
        return self.counts() | self.some_of(
            0.22,
            limits=[-self.number(0.1, 0.8), self.number(0.1, 0.8)],
            resolution=self.around(0)[1],
            delay=self.randint(1, 2),
            fallback=self.pick("hold", 0.0625),
            initial=self.number(-0.1, 0.1),
        )

    # The controller

    def gain(self):
        value = self.number(0.1, 0.9)
        if self.chance(0.85):
            return value
        name = f"k{len(self.gains)}"
        self.gains[name] = self.pick(value, {"value": value, "range": [0, 1]})
        return name

    def feedback(self, readings):
        law = f"-{self.gain()}*{readings[0]}"
        if self.chance(0.5):
            law += f" + {self.number(-0.3, 0.3)}*{self.choice(readings)}"
        if self.chance(0.2):
            law += f" + 0.2*{self.fill(self.choice(IN_PROGRAMS), lambda: self.choice(readings))}"
        return law + f" + {self.number(-0.2, 0.2)}" * self.chance(0.4)

    def tree(self, command, readings, depth, leaf):
        if depth == 0:
            return [f"{command} = {leaf()}"]
        lines, guard = [], self.comparison if self.smooth else self.condition
        for word in ("if", *["elif"] * self.chance(0.25), "else"):
            lines.append("else:" if word == "else" else f"{word} {guard(readings)}:")
            arm = self.tree(command, readings, self.randrange(depth), leaf)
            lines += [f"    {line}" for line in arm]
        return lines

    def law(self, u, actuator, readings):
        readings = readings if u == "u" else readings[::-1]
        y, kept, feedback = readings[0], f"{u}_kept", self.feedback(readings)
        kinds = ["plain", "plain", "tree", "tree", "integral", "filter", "pid", "blend"]
        kinds += ["tree"] * 8 if self.smooth else ["relay", "switch", "hysteresis", "counter"]
        match self.choice(kinds):
            case "tree":
                return self.tree(u, readings, self.randint(1, 3), lambda: self.feedback(readings))
            case "switch":
                actuator.clear()
                actuator |= {"values": [-0.25, 0, 0.5], **self.some_of(0.3, delay=1)}
                return self.tree(u, readings, 2, lambda: self.choice(actuator["values"]))
            case "relay":
                push = self.number(0.1, 0.6)
                return [f"{u} = -{push} if {y} + 0.3*{readings[-1]} >= 0.0123 else {push}"]
            case "integral":
                self.memory[kept] = self.pick(0, 0.1)
                update = f"{kept} = clip({kept} - 0.2*{y}, -{self.gain()}, 0.3)"
                return [self.pick(update, f"{kept} += -0.1*{y}"), f"{u} = {feedback} + {kept}"]
            case "filter":
                self.memory[kept] = self.pick(0, y)
                return [f"{kept} += half*({y} - {kept})", f"{u} = -{self.gain()}*{kept}"]
            case "hysteresis":
                self.memory[kept] = self.pick(0, 1)
                return [
                    f"if {y} <= {self.number(-0.1, 0.1)}:\n    {kept} = 1",
                    f"elif {y} >= {self.number(0.15, 0.4)}:\n    {kept} = 0",
                    f"{u} = {self.gain()}*({kept} - 0.3)",
                ]
            case "counter":
                self.memory[kept] = 0
                wrap = self.randint(1, 40 if self.forever else 5)
                return [
                    f"{kept} = 0 if {kept} == {wrap} else {kept} + 1",
                    f"{u} = {feedback} if {kept} != {wrap} else {self.number(-1, 1)}",
                ]
            case "pid":
                count, window = min(len(readings), self.pick(1, 2)), self.randint(1, 5)
                gains = [
                    [self.number(0, top) for _ in range(count)] for top in (0.3, 0.6, 0.1, 0.3)
                ]
                lists = ", ".join(map(str, gains))
                return [f"{u} = pid([{', '.join(readings[:count])}], {lists}, window={window})"]
            case "blend":
                return [f"{u} = blend([{feedback}, -{y}], [0.3, -0.2], temperature=0.7)"]
        return [f"{u} = {feedback}"]

    # The spec

    def bound(self):
        """A comparison that most runs meet with room to spare."""
        state, scale = self.choice(list(self.scales.items()))
        watched = self.choice([*self.signals, *self.memory])
        quantity = self.pick(
            self.choice(self.states),
            watched,
            f"{watched} - {self.choice(self.signals)}",
            f"{self.states[0]}^2 + 0.5*{self.states[-1]}^2",
            f"{self.states[-1]} + 0.5*{self.term(0.1)}",
        )
        return self.pick(
            f"{quantity} <= 3",
            f"{quantity} > -3",
            f"abs({quantity}) < 3",
            f"not {quantity} >= 3",
            f"-3 <= {quantity} <= 3.5",
            f"{state} >= {-3 * scale}",
        )

    def clause(self):
        bound, at = self.bound(), self.randint(1, 20 if self.forever else self.steps)
        if self.chance(0.2):
            bound = f"({bound}) {self.pick('and', 'or')} ({self.bound()})"
        jumping = [name for name, p in self.parameters.items() if isinstance(p, dict)]
        # Margins mix their units, so a weighted clock lets the bound decide.
        excuses = [f"t < {self.seconds(at - 0.4)}", f"100*(step - {at}) < -50"]
        excuses += [f"1e3*(t/{self.period} - {at - 0.7:.1f}) <= 0"]
        for name in jumping:
            wait = self.seconds(self.pick(0.7, 1.5, 3.2))
            excuses += [f"since({name}) < {wait}", f"1e5*(since({name}) - {wait}) < 0"] * 2
        return f"{self.choice(excuses)} or {bound}" if self.chance(0.5) else bound

    def goal(self):
        size = self.number(0.3, 0.9)
        box = " and ".join(f"abs({x}) <= {size * scale:.5g}" for x, scale in self.scales.items())
        return self.pick(
            box,
            f"{self.states[0]} < {0.6 * size:.5g}",
            f"{self.states[0]}^2 + {self.states[-1]}^2 <= {size**2:.5g}",
            f"abs({self.states[0]}) <= {size} and step >= 1.5",
        )

    def start(self, scale):
        middle = self.number(-0.3, 1)
        if self.parameters and self.chance(0.15):
            tied = f"{scale}*({middle} + 0.5*{self.choice(list(self.parameters))})"
            return self.pick(tied, [tied, f"{tied} + {self.around(0, scale)[1]}"])
        return self.around(middle, scale) if self.chance(0.65) else middle * scale

    def spec(self):
        spec = {"steps": self.steps, "forever": self.forever}
        if self.chance(0.3):
            spec["goal"] = self.goal()
        elif not self.forever and self.chance(0.4):
            spec["final"] = self.bound()
        named = {"first": self.clause(), "second": self.clause()}
        spec["safe"] = named if self.chance(0.3) else self.clause()
        return spec | {"initial": {x: self.start(scale) for x, scale in self.scales.items()}}
