"""Importing scikit-learn's trees, reading programs as trees, and the analyses."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support.problems import problem

import marvel_gen
from marvel_gen import InputError
from marvel_gen.program.interpreter import Interpreter
from marvel_gen.program.lowering import choose_build, lower
from marvel_gen.synthesis.extraction.fitting import Examples, Guards, fit_tree, import_tree
from marvel_gen.synthesis.extraction.reading import tree_of
from marvel_gen.synthesis.extraction.robustness import Robustness
from marvel_gen.synthesis.extraction.stability import region_of_attraction
from marvel_gen.synthesis.extraction.trees import Leaf, Tree


def with_program(program, **more):
    still = {"a": "a", "b": "b", "c": "c"}
    return problem("a < 9", dict.fromkeys(still, 0), program, update=still, **more)


def fitted(kind=DecisionTreeClassifier, scales=(1e-3, 1, 1e6)):
    random = np.random.default_rng(0)
    points = random.normal(size=(300, 3)) * scales
    return kind(max_leaf_nodes=40).fit(points, random.choice([-1, 0, 5], 300)), points


@pytest.mark.parametrize("numbers", ["float32", "float64"])
@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_an_imported_tree_equals_predict_around_every_threshold(kind, numbers):
    model, points = fitted(kind)
    imported = with_program(import_tree(model, "abc", "u").program())
    running = Interpreter(lower(imported, choose_build(imported, numbers=numbers)))
    paths, probes = model.decision_path(points).toarray(), []
    for node in np.flatnonzero(model.tree_.children_left >= 0):
        exact = model.tree_.threshold[node]
        singles = np.nextafter(np.float32(exact), np.float32([-np.inf, exact, np.inf])).tolist()
        halfways = np.convolve(singles, [0.5, 0.5], "valid")
        for value in exact, *singles, *halfways:
            for near in np.nextafter(value, [-np.inf, value, np.inf]):
                probes.append(points[paths[:, node].argmax()].copy())
                probes[-1][model.tree_.feature[node]] = near
    commands = [running.step(probe.tolist())[1][0] for probe in probes]
    assert commands == model.predict(probes).astype(numbers).tolist()


def test_what_cannot_be_imported_is_named():
    with pytest.raises(InputError, match="not a fitted decision tree"):
        import_tree(DecisionTreeClassifier(), "abc", "u")
    with pytest.raises(InputError, match="3 features"):
        import_tree(fitted()[0], "ab", "u")
    with pytest.raises(InputError, match="not numbers"):
        import_tree(DecisionTreeClassifier().fit([[0], [1]], ["on", "off"]), "a", "u")


def test_a_program_and_its_tree_agree_even_on_the_guards():
    program = "e = 2*(a - b)\nu = -c/4 if e >= 1 else 3\nif 1 > c:\n    u += e"
    given = with_program(program)
    tree = tree_of(given)
    points = np.random.default_rng(0).integers(-4, 5, (200, 3)) / 2
    for written in given, with_program(tree.program()):
        running = Interpreter(lower(written, choose_build(written, numbers="float64")))
        assert tree(points).tolist() == [running.step(point)[1] for point in points.tolist()]


@pytest.mark.parametrize("program", ["u = a*b", "u = abs(a)", "u = 1 if a == 0 else 0"])
def test_other_programs_are_not_trees(program):
    with pytest.raises(InputError, match="not a decision tree"):
        tree_of(with_program(program))


def test_robustness_is_the_distance_at_which_the_command_first_changes():
    model, points = fitted(scales=1)
    tree, random = import_tree(model, "abc", "u"), np.random.default_rng(1)
    robustness = Robustness(tree)
    cuts = [model.tree_.threshold[model.tree_.feature == axis] for axis in range(3)]
    for point in points[:20] + random.normal(0, 0.01, (20, 3)):
        for share, changes in (0.999, False), (1.001, True):
            # One point of every cell that the thresholds cut out of the cube.
            radius = share * robustness(point)
            sides = [
                np.clip([*(cut + 1e-6), -np.inf], x - radius, x + radius)
                for x, cut in zip(point, cuts, strict=True)
            ]
            cube = np.reshape(np.meshgrid(*map(np.unique, sides)), (3, -1)).T
            assert (model.predict(cube) != model.predict([point])).any() == changes


@pytest.mark.parametrize(
    ("program", "distance"),
    [
        ("u = 1 if 3*a - b > 2 else 0", 0.5),
        ("u = (1 if a - b > 1 else 0) if a + b > 1 else 0", 1),
        ("u = (1 if -a > -1 else 0) if 2*a >= 2 else 0", np.inf),
        ("u = ((1 if a + b < 0 else 0) if b > 1 else 0) if a > 1 else 0", np.inf),
        ("u = 1", np.inf),
    ],
)
def test_robustness_with_sums_and_leaves_that_nothing_reaches(program, distance):
    assert Robustness(tree_of(with_program(program)))([0, 0, 0]) == pytest.approx(distance)


def test_robustness_refuses_affine_leaves_and_bad_points():
    with pytest.raises(InputError, match="constants"):
        Robustness(tree_of(with_program("u = a")))
    with pytest.raises(InputError, match="each of a, b, c"):
        Robustness(tree_of(with_program("u = 1")))([0, 0])


def saturating(program):
    """Under u = -2*(x - 3), limited to 1, runs come back exactly from 2 < x < 4."""
    limits = {"u": {"limits": [-1, 1]}}
    return problem("x < 9", {"x": 3}, program, steps=80, ode={"x": "x - 3 + u"}, actuators=limits)


def test_the_region_of_attraction_is_most_of_the_true_one_and_no_more():
    region = region_of_attraction(saturating("u = -2*(x - 3)"), 0.05, centre={"x": 3})
    assert 0.7 < region.radius < 1
    assert marvel_gen.verify(marvel_gen.loads(region.problem.text)).proved


def test_an_unstable_loop_has_no_region():
    region = region_of_attraction(saturating("u = -0.9*(x - 3)"), 0.05, centre={"x": 3})
    assert (region.radius, region.verification.verdict) == (None, "violated")


def test_affine_leaves_are_cut_where_the_law_bends_and_not_at_its_zero():
    readings = np.random.default_rng(0).uniform(-1, 1, (4000, 2))
    commands = 2 * readings[:, :1].clip(-0.3, 0.3) + readings[:, 1:]
    root = fit_tree(Examples(readings, commands, np.ones(4000)), 5, False, Guards.AXES, seed=0)
    tree = Tree(("x", "v"), {"u": (-np.inf, np.inf)}, root)
    assert np.abs(tree(readings) - commands).max() < 0.03


def test_an_affine_law_is_not_cut_at_all():
    readings = np.random.default_rng(0).normal(size=(1000, 3))
    examples = Examples(readings, readings @ [[1], [2], [3]], np.ones(1000))
    assert isinstance(fit_tree(examples, 31, False, Guards.FINE, seed=0), Leaf)
