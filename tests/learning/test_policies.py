"""Derivatives against finite differences, and written programs against their policies."""

from dataclasses import replace

import numpy as np
import pytest
from support.problems import problem

import marvel_gen
from marvel_gen.dynamics.simulator import Simulator
from marvel_gen.program.kernel import Build
from marvel_gen.program.lowering import lower
from marvel_gen.synthesis.learning.frames import Frame
from marvel_gen.synthesis.learning.languages import Language
from marvel_gen.synthesis.learning.leaves import Remembering
from marvel_gen.synthesis.learning.numerals import weighted_sum
from marvel_gen.synthesis.learning.pipeline import without_controller
from marvel_gen.synthesis.learning.sketches import Sketch
from marvel_gen.synthesis.learning.trust_region import Samples, Surrogate, natural_step, region_axes
from marvel_gen.synthesis.learning.worlds import ProblemWorld, name_pool

KINDS = ["affine", "constant", "pid", "blend", "remembering"]
BARE = without_controller(problem("x < 99", {"x": 1, "y": -2}, ode={"x": "y", "y": "u - x"}))
TWO = without_controller(marvel_gen.load("unicycle"))


def grammar_of(kind, given):
    world, random = ProblemWorld(given), np.random.default_rng(1)
    sensors, commands = world.sensors, len(world.commands)
    frames = [Frame(random.normal(size=n), 1 + random.random(n)) for n in (len(sensors), commands)]
    laws = {"a": f"-{sensors[0]}", "b": f"max({sensors[1]}, 0)", "c": "1"}
    primitives = {n: ";".join([law] * commands) for n, law in laws.items() if kind == "blend"}
    language = Language("auto" if kind == "remembering" else kind, 2, primitives)
    grammar = language.grammar(world, *frames)
    if kind != "remembering":
        return grammar
    errors = np.append(np.eye(len(sensors))[0], -0.5)[None]
    return replace(grammar, leaves=Remembering(grammar.leaves, True, errors, 5, name_pool(given)))


def sampled(kind, tree):
    random = np.random.default_rng(0)
    policy = grammar_of(kind, TWO).random_policy(2, random, tree)
    policy = policy.moved_to(0.5 * random.normal(size=len(policy.parameters)))
    observe = policy.grammar.observer()
    inputs = np.vstack([observe(readings) for readings in random.normal(size=(8, 5, 4))])
    actions = policy.mean(inputs) + policy.noise * random.normal(size=(40, 2))
    return policy, Samples(inputs, actions, random.normal(size=40))


def differences(function, size, step=1e-6):
    return np.stack([(function(h) - function(-h)) / (2 * step) for h in step * np.eye(size)], -1)


@pytest.mark.parametrize("tree", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_jacobian_gradient_and_fisher_products_match_finite_differences(kind, tree):
    policy, samples = sampled(kind, tree)
    surrogate, at = Surrogate(policy, samples), policy.parameters
    slopes = differences(lambda h: policy.moved_to(at + h).mean(samples.inputs), len(at))
    assert policy.jacobian(samples.inputs) == pytest.approx(slopes, abs=1e-6)

    size = len(surrogate.gradient)
    gradient = differences(lambda h: surrogate.measure(surrogate.moved(h))[0], size)
    assert surrogate.gradient == pytest.approx(gradient, abs=1e-5)

    def divergence(move):
        return surrogate.measure(surrogate.moved(move))[1]

    vector = np.random.default_rng(2).normal(size=size) * 1e-4
    product = differences(lambda h: divergence(h + vector) - divergence(h - vector), size, 1e-4) / 2
    assert surrogate.fisher @ vector == pytest.approx(product, abs=1e-4 * np.abs(product).max())


def test_the_natural_step_is_equation_11():
    root, gradient = np.random.default_rng(0).normal(size=(9, 4)), np.array([1.0, -2, 0, 3])
    direction = np.linalg.solve(fisher := root.T @ root, gradient)
    axes = region_axes(fisher, 0.01)
    wanted = np.sqrt(2 * 0.01 / (gradient @ direction)) * direction
    assert natural_step(axes, axes @ gradient) == pytest.approx(wanted, rel=1e-2)


@pytest.mark.parametrize("structure", [False, True])
def test_a_step_moves_only_its_own_half_gains_and_stays_in_the_trust_region(structure):
    policy, samples = sampled("affine", tree=True)
    new = (surrogate := Surrogate(policy, samples)).step(0.02, structure)
    gain, divergence = surrogate.measure(new)
    assert gain > 0 and 0 < divergence <= 0.02
    assert (new.parts.structure != policy.parts.structure).any() == structure
    assert (new.parameters[:-2] != policy.parameters[:-2]).any() != structure


@pytest.mark.parametrize(("weights", "depth"), [((40, 0), 0), ((-40, 40), 1), ((-40, -40), 2)])
def test_a_decided_tree_is_its_likeliest_program(weights, depth):
    tree, samples = sampled("affine", tree=True)
    tree.parts.structure[:] = weights
    assert tree.likeliest_depth == depth
    assert tree.program(depth).mean(samples.inputs) == pytest.approx(tree.mean(samples.inputs))


@pytest.mark.parametrize("given", [BARE, TWO], ids=["one command", "two commands"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_written_program_gives_the_policys_commands(kind, given):
    policy = grammar_of(kind, given).random_policy(2, np.random.default_rng(3))
    build = Build("c", "float64", "smooth")
    written = Sketch(given, policy, build).written(policy.parameters)
    simulator = Simulator(written, lower(written, build))
    space, loop = simulator.space(9), simulator.loop
    rows = simulator.start(space.scenarios(np.zeros((1, space.size)))).advance(9, True).rows[0]
    observe = policy.grammar.observer()
    for row in rows:
        means = policy.mean(observe(row[None, list(loop.readings.values())]))
        wanted = row[list(loop.commands.values())]
        assert policy.grammar.actual(means)[0] == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ([-1, 2.5, -3], "-x + 2.5*y - 3"),
        ([0, 1, 1], "y + 1"),
        ([0, 0, 0], "0"),
        ([0, -0.0, -2], "-2"),
    ],
)
def test_sums_are_written_as_people_write_them(numbers, text):
    assert weighted_sum(numbers, "xy") == text
