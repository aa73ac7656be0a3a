"""A search's losses, as in figure 4 of Wang and Zhu (2022), and its learning curve."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from marvel_gen.outputs import Location
from marvel_gen.reporting.figures import save

if TYPE_CHECKING:
    from marvel_gen.synthesis.tuning import Iteration

_LABELS = {"simulation": "loss of simulated runs", "proof": "abstract safety loss"}


def plot_loss(history: Sequence["Iteration"], path: Location, title: str) -> None:
    """Polishing is left out: its loss is always 0."""
    searched = [iteration for iteration in history if iteration.phase in _LABELS]
    rewards = [iteration.loss for iteration in history if iteration.phase == "reward"]
    losses = np.array([iteration.loss for iteration in searched])
    rows = 2 if rewards else 1
    figure = Figure(figsize=(6, 3.5 * rows), layout="constrained")
    axes = figure.add_subplot(rows, 1, 1)
    if rewards:
        figure.add_subplot(rows, 1, 2, xlabel="update", ylabel="mean reward").plot(rewards, ".-")
    for phase, label in _LABELS.items():
        if any(shown := [iteration.phase == phase for iteration in searched]):
            axes.plot(np.where(shown, losses, np.nan), ".-", label=label, clip_on=False)
    if len(lost := np.flatnonzero(np.isinf(losses))):
        top = axes.get_xaxis_transform()
        axes.plot(lost, np.ones(len(lost)), "kx", transform=top, label="unbounded", clip_on=False)
    positive = losses[np.isfinite(losses) & (losses > 0)]
    if len(positive) and positive.max() > 100 * positive.min():
        axes.set_yscale("symlog", linthresh=positive.min())
    axes.set(xlabel="iteration", ylabel="loss", ylim=(0, None))
    axes.set_title(title, parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if searched:
        axes.legend()
    save(figure, path)
