"""A search's progress, on standard error and only on a terminal."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from marvel_gen.synthesis.tuning import Iteration

_DOING = {
    "simulation": "simulated loss",
    "proof": "abstract loss",
    "polish": "proved; polishing",
    "reward": "mean reward",
}


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[["Iteration"], None] | None]:
    """Gives the `progress` argument of a search. The bar pulses, as no search knows its length."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = title, BarColumn(20), TimeElapsedColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task, numbers = bar.add_task("starting", total=None), count()

        def show(iteration: "Iteration") -> None:
            loss = f"{iteration.loss:.3g}" if math.isfinite(iteration.loss) else "unbounded"
            doing = _DOING[iteration.phase] + f" {loss}" * (iteration.phase != "polish")
            bar.update(task, description=f"iteration {next(numbers)}, {doing}")

        yield show
