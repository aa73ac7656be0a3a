"""Progress, on standard error and only on a terminal."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from marvel_gen.interrupts import has_result

if TYPE_CHECKING:
    from marvel_gen.synthesis.tuning import Iteration

_DOING = {
    "simulation": "simulated loss {}",
    "proof": "abstract loss {}",
    "polish": "proved; polishing",
    "reward": "mean reward {}",
}


@contextmanager
def _bar(title: str, doing: str) -> Iterator[Callable[..., None]]:
    """Gives `Progress.update` for one task. The bar pulses until that has a total."""
    if not sys.stderr.isatty():
        yield lambda **_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = title, BarColumn(20), TimeElapsedColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        yield partial(bar.update, bar.add_task(doing, total=None))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[["Iteration"], None]]:
    """Gives the `progress` argument of a search.

    What an oracle or an environment prints goes to standard error, clear of the result.
    """
    with _bar(title, "starting") as update, redirect_stdout(sys.stderr):
        numbers = count()

        def show(iteration: "Iteration") -> None:
            has_result.set()  # from now on, Ctrl-C leaves time to save the best so far
            loss = f"{iteration.loss:.3g}" if math.isfinite(iteration.loss) else "unbounded"
            doing = _DOING[iteration.phase].format(loss)
            update(description=f"iteration {next(numbers)}, {doing}")

        yield show


def proof_bar(title: str) -> AbstractContextManager[object]:
    """Pulses, since a proof cannot tell how far it has to go."""
    return _bar(title, "proving")


@contextmanager
def campaign_bar() -> Iterator[Callable[[float], None]]:
    """Gives the `progress` argument of `simulate`."""
    with _bar("sim", "proving") as update:
        yield lambda done: update(description=f"running, {done:.0%}", completed=done, total=1)
