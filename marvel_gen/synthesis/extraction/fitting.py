"""Trees fitted to an oracle's commands, or imported from scikit-learn as they are."""

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from marvel_gen.dynamics.tape import Floats
from marvel_gen.errors import InputError, import_extra
from marvel_gen.synthesis.extraction.affine_trees import AffineTree
from marvel_gen.synthesis.extraction.trees import Leaf, Node, Tree, constant_leaf, split

_DEEPEST = 24
_MOST_PAIRED = 12  # sensors; with more, their differences are too many to offer
_ALIKE = 4.0  # two readings are subtracted only if their spreads are within this factor
_RIDGE = 1e-6
_DIGITS = 4
Guard = tuple[list[float], float]  # a direction and a threshold
GuardOf = Callable[[int, float], Guard]  # from a feature's number, and its value at the cut


class Guards(Enum):
    """What a split may compare."""

    AXES = auto()  # one reading
    COARSE = auto()  # also a difference of two, or a fitted sum with round factors
    FINE = auto()  # the same, with three digits in each factor


class Examples(NamedTuple):
    """By state. `stakes` is max Q - min Q, or 1 where the oracle gives no scores."""

    readings: Floats
    commands: Floats
    stakes: Floats


def fit_tree(examples: Examples, size: int, discrete: bool, guards: Guards, seed: int) -> Node:
    """At most `size` nodes. Stakes are not used: they have had their say in the sampling."""
    readings, commands, _ = examples
    labels = np.unique(commands[:, 0], return_inverse=True)[1]
    directions = np.eye(readings.shape[1])
    if size >= 3 and guards is not Guards.AXES:
        fitted = _boundaries(readings, labels) if discrete else _regression(readings, commands)
        tidy = _tidied(fitted, readings, guards is Guards.COARSE)
        directions = np.array([*directions, *_differences(readings), *tidy])
    features, leaves = readings @ directions.T, (size + 1) // 2
    middles, spreads = features.mean(axis=0), _spreads(features)

    def guard(feature: int, standard: float) -> Guard:
        threshold = _rounded(middles[feature] + standard * spreads[feature], spreads[feature])
        return directions[feature].tolist(), threshold

    if discrete:
        return _with_constant_leaves(_standard(features), examples, leaves, guard, seed)
    return _with_affine_leaves(_standard(features), examples, leaves, guard)


def _with_constant_leaves(
    features: Floats, examples: Examples, leaves: int, guard: GuardOf, seed: int
) -> Node:
    values, labels = np.unique(examples.commands[:, 0], return_inverse=True)

    def leaf(votes: Any) -> Leaf:
        return constant_leaf([values[votes.argmax()]], examples.readings.shape[1])

    if leaves == 1:
        return leaf(np.bincount(labels))
    limits = {"max_leaf_nodes": leaves, "max_depth": _DEEPEST, "random_state": seed}
    model = import_extra("sklearn.tree").DecisionTreeClassifier(**limits).fit(features, labels)
    return _converted(model.tree_, guard, lambda at: leaf(model.tree_.value[at]))


def _with_affine_leaves(features: Floats, examples: Examples, leaves: int, guard: GuardOf) -> Node:
    readings, commands, _ = examples
    tree = AffineTree(features, _standard(readings), _standard(commands))
    tree.grow(leaves, _DEEPEST)

    def node(*path: bool) -> Node:
        if (rows := tree.rows.get(path)) is not None:
            return _affine_leaf(readings[rows], commands[rows])
        _, feature, value = tree.cuts[path]
        return split(*guard(feature, value), node(*path, False), node(*path, True))

    return node()


def import_tree(model: Any, sensors: Sequence[str], commands: Sequence[str]) -> Tree:
    """A fitted DecisionTreeClassifier or DecisionTreeRegressor, with features in this order.

    Its program takes the branches that `predict` takes, in float32 and in float64.
    """
    if not hasattr(model, "tree_"):
        fix = "Pass a DecisionTreeClassifier or DecisionTreeRegressor, after `fit`."
        raise InputError(f"this {type(model).__name__} is not a fitted decision tree", fix)
    cart, width = model.tree_, len(sensors)
    if (cart.n_features, cart.n_outputs) != (width, len(commands)):
        raise InputError(
            f"the tree has {cart.n_features} features and {cart.n_outputs} outputs",
            f"Name as many sensors and commands, not {width} and {len(commands)}.",
        )
    if list(trained := getattr(model, "feature_names_in_", sensors)) != list(sensors):
        fix = "Name the same sensors in the same order."
        raise InputError(f"the tree was fitted on {', '.join(trained)}", fix)
    if not np.isfinite(cart.threshold).all():
        raise InputError("the tree splits on missing values", "Fit it on data without NaN.")
    outputs = cart.value[:, :, 0]
    if hasattr(model, "classes_"):
        classes = model.classes_ if len(commands) > 1 else [model.classes_]
        outputs = np.transpose([c[cart.value[:, i].argmax(axis=1)] for i, c in enumerate(classes)])
    if outputs.dtype.kind not in "biuf":
        raise InputError("the tree's classes are not numbers", "Fit it on the commands' values.")
    root = _converted(
        cart,
        lambda feature, value: (np.eye(width)[feature].tolist(), _last_double_below(value)),
        lambda at: constant_leaf(outputs[at], width),
    )
    return Tree(tuple(sensors), dict.fromkeys(commands, (-np.inf, np.inf)), root)


def _last_double_below(threshold: float) -> float:
    """scikit-learn rounds a feature to float32, and then compares it with a double threshold."""
    low = np.float32(threshold)
    if float(low) > threshold:
        low = np.nextafter(low, np.float32(-np.inf))
    halfway = (float(low) + float(np.nextafter(low, np.float32(np.inf)))) / 2
    return halfway if np.float32(halfway) == low else float(np.nextafter(halfway, -np.inf))


def _converted(cart: Any, guard: GuardOf, leaf: Callable[[int], Leaf], at: int = 0) -> Node:
    if cart.children_left[at] < 0:
        return leaf(at)
    children = cart.children_left[at], cart.children_right[at]
    below, above = (_converted(cart, guard, leaf, child) for child in children)
    return split(*guard(cart.feature[at], float(cart.threshold[at])), below, above)


def _standard(columns: Floats) -> Floats:
    """With mean 0 and spread 1. CART, for one, cannot tell values within 1e-7 apart."""
    return np.asarray((columns - columns.mean(axis=0)) / _spreads(columns))


def _spreads(columns: Floats) -> Floats:
    spreads = columns.std(axis=0)
    return np.where(spreads > 1e-12 * np.abs(columns).max(axis=0), spreads, 1.0)


def _rounded(value: float, scale: float) -> float:
    """To a few digits of `scale`, so that the program is readable."""
    return round(float(value), _DIGITS - 1 - int(np.floor(np.log10(scale)))) + 0.0


def _differences(readings: Floats) -> list[Floats]:
    """Such as a position and its target."""
    spreads, axes = _spreads(readings), np.eye(readings.shape[1])
    pairs = combinations(range(len(axes) if len(axes) <= _MOST_PAIRED else 0), 2)
    return [axes[i] - axes[j] for i, j in pairs if 1 / _ALIKE < spreads[i] / spreads[j] < _ALIKE]


def _boundaries(readings: Floats, labels: Any) -> list[Floats]:
    """The directions that best part the smaller commands from the larger."""
    spreads, standard = _spreads(readings), _standard(readings)
    model = import_extra("sklearn.linear_model").LogisticRegression(solver="newton-cholesky")
    cuts = range(0, labels.max(), 1 + labels.max() // 5)  # five at most
    return [model.fit(standard, labels > cut).coef_[0] / spreads for cut in cuts]


def _regression(readings: Floats, commands: Floats) -> Floats:
    """Factors [command, sensor]."""
    spreads, standard = _spreads(readings), _standard(readings)
    curvature = standard.T @ standard + _RIDGE * len(standard) * np.eye(len(spreads))
    return np.asarray(np.linalg.solve(curvature, standard.T @ commands).T / spreads)


def _tidied(directions: Iterable[Floats], readings: Floats, coarse: bool) -> list[list[float]]:
    """The reading that counts most gets the factor 1 or -1; those that hardly count get 0."""
    tidy = []
    for direction in directions:
        if (effects := np.abs(direction) * _spreads(readings)).any():
            factors = direction / direction[effects.argmax()] * (effects > 0.02 * effects.max())
            factors *= np.sign(factors[factors.nonzero()][0])
            if coarse:
                factors = np.where(np.abs(factors) > 0.7, factors.round(), factors)
            tidy.append([float(f"{factor:.{1 if coarse else 3}g}") for factor in factors])
    return tidy


def _affine_leaf(readings: Floats, commands: Floats) -> Leaf:
    laws, middle = [], readings.mean(axis=0)
    for exact, command in zip(_regression(readings, commands), commands.T, strict=True):
        scale = np.abs(command).max() or 1.0
        factors = list(map(_rounded, exact, scale / (np.abs(readings).max(axis=0) + 1e-30)))
        laws.append((*factors, _rounded(command.mean() - middle @ factors, scale)))
    return Leaf(tuple(laws))
