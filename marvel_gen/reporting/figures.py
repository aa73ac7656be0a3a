"""Whole pictures: a closed loop's overview, and which branch acts where."""

import math
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.patches import Patch

from marvel_gen.outputs import Location, staged
from marvel_gen.reporting.panels import COLOURS, draw_margin, draw_signals
from marvel_gen.reporting.paths import Paths
from marvel_gen.reporting.scene import Scene
from marvel_gen.simulation.formulas import Compiler

DPI = 130
_WIDTH, _ROW, _PLANE, _MARGIN_ROW = 10.5, 1.3, 3.0, 1.9  # inches
_MOST_PLANES = 3
_MOST_ROWS = 7  # of signals, in one column
_MOST_CLAUSES = 12


def save_plot(scene: Scene, path: Location) -> None:
    save(overview(scene), path)


def save(figure: Figure, path: Location) -> None:
    """The file's ending chooses the format."""
    with staged(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:] or None, dpi=DPI)


def overview(scene: Scene) -> Figure:
    """Signals over time, beside phase planes, above the margins of the clauses."""
    problem, shown = scene.problem, _planes(scene)
    lets = [name for name in problem.plant.lets if name in scene.every_run[0]]
    signals = [*problem.states, *lets, *problem.actuators]
    # Those that are broken come first.
    clauses = sorted(scene.margins, key=lambda name: scene.least_margins[name] >= 0)[:_MOST_CLAUSES]
    columns = 2 if len(signals) > _MOST_ROWS else 1
    across = 2 if len(clauses) == 4 else min(len(clauses), 3)
    heights = [max(_ROW * math.ceil(len(signals) / columns), _PLANE * len(shown), 4)]
    heights += [_MARGIN_ROW * math.ceil(len(clauses) / across)] if clauses else []

    figure = Figure(figsize=(_WIDTH, sum(heights) + 0.8), layout="constrained")
    figure.suptitle(scene.title, parse_math=False)
    bands = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    widths = [1.15 * columns, 1] if shown else [1.15 * columns]
    sides = bands[0].subfigures(1, len(widths), width_ratios=widths, squeeze=False)[0]
    _over_time(sides[0], scene, signals, columns)
    for axes, plane in zip(_grid(sides[-1], len(shown), 1), shown, strict=True):
        draw_signals(axes, scene, *plane)
    for axes, clause in zip(_grid(bands[-1], len(clauses), across), clauses, strict=True):
        draw_margin(axes, scene, clause)

    drawn = {artist.get_label() for axes in figure.axes for artist in axes.get_children()}
    keys = [Patch(facecolor=colour, label=key) for key, colour in COLOURS.items() if key in drawn]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def _grid(figure: FigureBase, count: int, columns: int) -> list[Axes]:
    if not count:
        return []
    cells = figure.add_gridspec(math.ceil(count / columns), columns)
    return [figure.add_subplot(cells[index]) for index in range(count)]


def _over_time(figure: FigureBase, scene: Scene, signals: list[str], columns: int) -> None:
    grid = _grid(figure, len(signals), columns)
    for axes, signal in zip(grid, signals, strict=True):
        draw_signals(axes, scene, "t", signal)
        lowest = axes in grid[-columns:]
        axes.set_xlabel("time (s)" if lowest else "")
        axes.tick_params(labelbottom=lowest)
    figure.align_ylabels(grid)


def _planes(scene: Scene) -> list[tuple[str, str]]:
    """Pairs of states, starting with those that the spec reads."""
    problem, compiler = scene.problem, Compiler(scene.problem.plant.lets)
    read = set().union(*map(compiler.names_behind, problem.spec.formulas))
    states = sorted(problem.states, key=lambda state: state not in read)
    if len(states) <= 3:
        return list(combinations(states, 2))
    return list(zip(states[::2], states[1::2], strict=False))[:_MOST_PLANES]


def branch_map(scene: Scene, paths: Paths) -> Figure:
    """Each sample, coloured by its path: against what the guards read, and over time."""
    signals = [*paths.readings, *scene.problem.states]
    planes = [("t", signals[0])]
    if len(paths.readings) > 1 or (not paths.readings and len(signals) > 1):
        planes.insert(0, (signals[0], signals[1]))
    samples = defaultdict(list)
    for (run, step), path in paths.taken.items():
        samples[path].append((scene.runs[run], step))
    figure = Figure(figsize=(_WIDTH, 4), layout="constrained")
    for axes, (x, y) in zip(_grid(figure, len(planes), len(planes)), planes, strict=True):
        for path in sorted(samples):
            points = [(run[x][step], run[y][step]) for run, step in samples[path]]
            axes.plot(*np.transpose(points), ".", markersize=3, label=str(path))
        axes.set(xlabel="time (s)" if x == "t" else x, ylabel=y)
    lines = figure.axes[0].lines
    figure.legend(
        handles=lines, title="path", loc="outside right upper", frameon=False, markerscale=4
    )
    return figure
