"""One pair of axes: the spec's regions, the flowpipe and runs (Wang and Zhu, 2022, figure 1c)."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from marvel_gen.dynamics.tape import Floats
from marvel_gen.reporting.requirements import best_margin
from marvel_gen.reporting.scene import Scene

# Each artist is labelled with its key, so that the legend has only what is drawn.
COLOURS = {
    "flowpipe": "#9cc3e6",
    "flowpipe, out of view": "#e3ecf5",
    "runs": "#27405c",
    "counterexample": "#e8590c",
    "unsafe": "#e031314d",
    "goal": "#2f9e444d",
}
_GRID = 300
_FINAL_FROM = 0.97  # of the horizon: `final` is about one instant, which would not show
_FARTHEST, _BLOWN_UP = 4, 0.3  # times the runs' range: room for a flowpipe, and for a wider one


def draw_signals(axes: Axes, scene: Scene, x: str, y: str) -> None:
    """`y` over time if `x` is "t", or else a phase plane."""
    x_padding, y_padding = (0, 0.15) if x == "t" else (0.2, 0.2)
    axes.set(xlabel=x, xlim=_limits(scene, x, x_padding), ylim=_limits(scene, y, y_padding))
    actuator = scene.problem.actuators.get(y)
    axes.set_ylabel(f"{y} ({actuator.unit})" if actuator and actuator.unit else y, parse_math=False)
    if {x, y} <= scene.boxes.keys():
        _draw_boxes(axes, scene.boxes[x], scene.boxes[y])
    _shade_spec(axes, scene, x, y)
    style = "steps-post" if actuator else "default"
    _draw_runs(axes, scene, x, [run[y] for run in scene.every_run], style)


def draw_margin(axes: Axes, scene: Scene, clause: str) -> None:
    low, high = _extent([np.zeros(1), *scene.margins[clause]])
    padding = 0.15 * (high - low or 1)
    axes.set(xlabel="time (s)", xlim=_limits(scene, "t", 0), ylim=(low - padding, high + padding))
    axes.set_title(f"margin of {clause}", fontsize="medium", parse_math=False)
    axes.axhspan(low - padding, 0, facecolor=COLOURS["unsafe"], label="unsafe")
    _draw_runs(axes, scene, "t", scene.margins[clause])


def _extent(arrays: Iterable[Floats]) -> tuple[float, float]:
    values = np.concatenate(list(arrays))
    values = values[abs(values) < 1e30]
    return (values.min(), values.max()) if values.size else (-1, 1)


def _limits(scene: Scene, signal: str, padding: float) -> tuple[float, float]:
    low, high = _extent(run[signal] for run in scene.every_run)
    span = high - low or abs(high) or 1
    if signal == "t":
        return 0, span
    if signal in scene.boxes:
        bounds = scene.boxes[signal]
        reach = span * (_FARTHEST if bounds.max() - bounds.min() < _FARTHEST * span else _BLOWN_UP)
        low = np.clip(bounds.min(), low - reach, low)
        high = np.clip(bounds.max(), high, high + reach)
    return low - padding * span, high + padding * span


def _draw_runs(
    axes: Axes, scene: Scene, x: str, ys: Sequence[Floats], style: str = "default"
) -> None:
    for run, y in zip(scene.every_run, ys, strict=True):
        failing = run is scene.counterexample
        key, width, alpha = ("counterexample", 1.6, 1) if failing else ("runs", 0.5, 0.6)
        axes.plot(run[x], y, color=COLOURS[key], lw=width, alpha=alpha, drawstyle=style, label=key)
        if failing:
            axes.plot(run[x][-1], y[-1], "X", color=COLOURS[key], mec="white", ms=9, clip_on=False)


def _draw_boxes(axes: Axes, x: Floats, y: Floats) -> None:
    """Boxes that overflow the view are pale, so that they hide nothing."""
    shown_x, shown_y = np.clip(x, *axes.get_xlim()), np.clip(y, *axes.get_ylim())
    corners = np.stack([shown_x[:, [0, 1, 1, 0]], shown_y[:, [0, 0, 1, 1]]], axis=-1)
    whole = (np.isclose(shown_x, x, atol=0) & (shown_y == y)).all(axis=1)
    wide = shown_x[:, 0] < shown_x[:, 1]
    for key, chosen in ("flowpipe, out of view", ~whole & wide), ("flowpipe", whole):
        if chosen.any():
            boxes = PolyCollection(list(corners[chosen]), color=COLOURS[key], lw=0.7, label=key)
            axes.add_collection(boxes)


def _shade_spec(axes: Axes, scene: Scene, x: str, y: str) -> None:
    """Unsafe is where a clause fails whatever the other signals are; the goal is its shadow."""
    problem, spec = scene.problem, scene.problem.spec
    grid = np.meshgrid(np.linspace(*axes.get_xlim(), _GRID), np.linspace(*axes.get_ylim(), _GRID))
    known = {x: grid[0], y: grid[1]}
    if x == "t":
        known["step"] = np.floor(grid[0] / float(problem.plant.period))
    regions = {}
    if goal := spec.goal or spec.final:
        regions["goal"] = best_margin(problem, goal, known)
    if spec.final and x == "t":
        regions["goal"][grid[0] < _FINAL_FROM * float(spec.steps * problem.plant.period)] = -np.inf
    if spec.safe:
        regions["unsafe"] = -np.min([best_margin(problem, c, known) for c in spec.safe.values()], 0)
    for key, depth in regions.items():
        if (depth > 0).any() and np.isfinite(depth).any():
            reach = 1 + abs(depth[np.isfinite(depth)]).max()
            shade = axes.contourf(
                *grid, depth.clip(-reach, reach), [0, np.inf], colors=COLOURS[key]
            )
            shade.set_label(key)
