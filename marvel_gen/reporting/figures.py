"""The flowpipe and runs over time and in phase planes (Wang and Zhu, 2022, figures 1c and 3b)."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure, FigureBase
from matplotlib.patches import Patch

from hil_sim.traces import COMMAND
from marvel_gen.dynamics.tape import Floats
from marvel_gen.outputs import Location
from marvel_gen.problem.expressions import Expression, conjuncts
from marvel_gen.reporting.scene import Scene
from marvel_gen.simulation.formulas import Compiler

_COLOURS = {
    "flowpipe": "#9cc3e6",
    "runs": "#27405c",
    "counterexample": "#e8590c",
    "unsafe": "#f1a7a7",
    "goal": "#a3d9a5",
}
_MOST_PLANES = 3
_MOST_BOXES = 600
_GRID = 400
_FARTHEST = 3  # times the runs' range: a flowpipe that blew up is cut off there
Plane = tuple[str, str]


def save_plot(scene: Scene, path: Location) -> None:
    """The file's ending chooses the format."""
    overview(scene).savefig(path, dpi=130)


def overview(scene: Scene) -> Figure:
    signals = [*scene.problem.states, *(COMMAND + name for name in scene.problem.actuators)]
    shown = planes(scene)
    height = max(1.3 * len(signals), 3.6 * len(shown), 3.6)
    figure = Figure(figsize=(10 if shown else 7, height + 0.8), layout="constrained")
    figure.suptitle(scene.title, parse_math=False)
    parts = figure.subfigures(1, 1 + bool(shown), squeeze=False)[0]
    _over_time(parts[0], scene, signals)
    drawn = {"runs"} | {
        "flowpipe" * bool(scene.flowpipe),
        "counterexample" * bool(scene.counterexample),
    }
    for index, plane in enumerate(shown, 1):
        axes = parts[1].add_subplot(len(shown), 1, index)
        _phase_plane(axes, scene, plane)
        drawn |= _shade_spec(axes, scene, plane)
    keys = [Patch(color=colour, label=name) for name, colour in _COLOURS.items() if name in drawn]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def planes(scene: Scene) -> list[Plane]:
    """Pairs of states, starting with those that the spec reads."""
    problem, compiler = scene.problem, Compiler(scene.problem.plant.lets)
    formulas = filter(None, (*problem.spec.safe.values(), problem.spec.goal, problem.spec.final))
    read = set().union(*map(compiler.names_behind, formulas))
    states = sorted(problem.states, key=lambda state: state not in read)
    return (
        list(zip(states[::2], states[1::2], strict=False))
        if len(states) > 3
        else list(combinations(states, 2))
    )[:_MOST_PLANES]


def _boxes(scene: Scene) -> tuple[Floats, Floats]:
    """Times, and [box, state, low or high] between each two. A long flowpipe is merged."""
    assert scene.flowpipe
    segments = scene.flowpipe.segments
    starts = np.arange(0, len(segments), len(segments) // _MOST_BOXES + 1)
    lows = np.minimum.reduceat(segments[..., 0], starts)
    highs = np.maximum.reduceat(segments[..., 1], starts)
    times = np.append(starts, len(segments)) * float(scene.problem.plant.period)
    return times, np.stack([lows, highs], axis=-1)


def _has_boxes(scene: Scene) -> bool:
    return scene.flowpipe is not None and len(scene.flowpipe.segments) > 0


def _limits(scene: Scene, signal: str, padding: float) -> tuple[float, float]:
    values = np.concatenate([run[signal] for run in scene.every_run])
    values = values[abs(values) < 1e30]
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    if low > high:
        return -1, 1
    span = high - low or abs(high) or 1
    if _has_boxes(scene) and signal in scene.problem.states:
        bounds = _boxes(scene)[1][:, scene.problem.states.index(signal)]
        low = min(low, max(bounds.min(), low - _FARTHEST * span))
        high = max(high, min(bounds.max(), high + _FARTHEST * span))
    return low - padding * span, high + padding * span


def _draw_runs(axes: Axes, scene: Scene, x: str, y: str) -> None:
    style = "steps-post" if y.startswith(COMMAND) else "default"
    for run in scene.runs:
        axes.plot(run[x], run[y], color=_COLOURS["runs"], lw=0.5, alpha=0.7, drawstyle=style)
    if run := scene.counterexample or {}:
        axes.plot(run[x], run[y], color=_COLOURS["counterexample"], lw=1.8, drawstyle=style)


def _over_time(figure: FigureBase, scene: Scene, signals: Sequence[str]) -> None:
    column = figure.subplots(len(signals), sharex=True, squeeze=False)[:, 0]
    for index, (axes, signal) in enumerate(zip(column, signals, strict=True)):
        if _has_boxes(scene) and signal in scene.problem.states:
            times, boxes = _boxes(scene)
            low, high = np.concatenate([boxes[:, index], boxes[-1:, index]]).T
            axes.fill_between(times, low, high, step="post", color=_COLOURS["flowpipe"], lw=0)
        _draw_runs(axes, scene, "t", signal)
        name = signal.removeprefix(COMMAND)
        unit = scene.problem.actuators[name].unit if name != signal else ""
        axes.set_ylabel(f"{name} ({unit})" if unit else name, parse_math=False)
        axes.set_ylim(_limits(scene, signal, 0.08))
    column[-1].set_xlabel("time (s)")
    column[-1].set_xlim(0, max(run["t"][-1] for run in scene.every_run) or None)


def _phase_plane(axes: Axes, scene: Scene, plane: Plane) -> None:
    if _has_boxes(scene):
        x, y = (_boxes(scene)[1][:, scene.problem.states.index(state)] for state in plane)
        corners = np.stack([x[:, [0, 1, 1, 0]], y[:, [0, 0, 1, 1]]], axis=-1)
        axes.add_collection(PolyCollection(list(corners), color=_COLOURS["flowpipe"], lw=0.3))
    _draw_runs(axes, scene, *plane)
    limits = [_limits(scene, state, 0.2) for state in plane]
    axes.set(xlabel=plane[0], ylabel=plane[1], xlim=limits[0], ylim=limits[1])


def _shade_spec(axes: Axes, scene: Scene, plane: Plane) -> set[str]:
    """Only conditions on these two states alone are regions of this plane. Returns what shows."""
    spec, compiler = scene.problem.spec, Compiler(scene.problem.plant.lets)
    x, y = np.meshgrid(np.linspace(*axes.get_xlim(), _GRID), np.linspace(*axes.get_ylim(), _GRID))
    known, shown = {*plane, "pi", *scene.problem.plant.lets}, set()

    def margin(formulas: Sequence[Expression | None]) -> Floats | None:
        parts = [part for formula in formulas if formula for part in conjuncts(formula)]
        parts = [part for part in parts if compiler.names_behind(part) <= known]
        scope = dict(zip(plane, (x, y), strict=True))
        with np.errstate(all="ignore"):
            margins = [np.broadcast_to(compiler.formula(p)(scope), x.shape) for p in parts]
        return np.min(margins, axis=0) if margins else None

    safe, goal = margin(list(spec.safe.values())), margin([spec.goal, spec.final])
    for name, inside in ("goal", goal), ("unsafe", None if safe is None else -safe):
        if inside is not None and (inside > 0).any():
            axes.contourf(x, y, inside, [0, np.inf], colors=_COLOURS[name], zorder=0)
            shown.add(name)
    return shown


def branch_map(scene: Scene, paths: Mapping[tuple[int, int], int]) -> Figure:
    """Each sample, by its run and step, coloured by the number of the path that it took."""
    x, y = next(iter(planes(scene)), ("t", scene.problem.states[0]))
    points = defaultdict(list)
    for (run, step), path in paths.items():
        points[path].append((scene.runs[run][x][step], scene.runs[run][y][step]))
    axes = (figure := Figure(figsize=(7, 4), layout="constrained")).subplots()
    for path in sorted(points):
        axes.plot(*np.transpose(points[path]), ".", markersize=4, label=str(path))
    axes.set(xlabel=x, ylabel=y)
    figure.legend(title="path", loc="outside right upper", frameon=False)
    return figure
