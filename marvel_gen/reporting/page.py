"""`report`: one self-contained HTML page for a design review."""

import base64
import io
from importlib import resources

import jinja2
from matplotlib.figure import Figure

from hil_sim.system import TIE
from marvel_gen import __version__
from marvel_gen.gate import Emission, prove
from marvel_gen.outputs import Location, require_apart, write_text
from marvel_gen.problem.claims import claims
from marvel_gen.problem.model import Branches, Numbers, Problem, Target
from marvel_gen.program.syntax import program_source
from marvel_gen.reporting import figures
from marvel_gen.reporting.paths import paths_in
from marvel_gen.reporting.scene import scene_of_verdict
from marvel_gen.simulation.footprint import footprint


def report(
    problem: Problem,
    output: Location,
    *,
    target: Target | None = None,
    numbers: Numbers | None = None,
    branches: Branches | None = None,
    timeout: float | None = None,
) -> Emission:
    """Run both gates and write the page, whatever they say. No code is written, or shown."""
    require_apart([problem.path], [output])
    emission = prove(problem, target=target, numbers=numbers, branches=branches, timeout=timeout)
    result = emission.verification
    scene = scene_of_verdict(problem, result)
    paths = paths_in(scene, result.kernel)
    template = resources.files("marvel_gen.reporting").joinpath("page.html.j2").read_text("utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    assert problem.controller
    gains = {name: gain.value for name, gain in problem.controller.gains.items()}
    page = environment.from_string(template).render(
        problem=problem,
        emission=emission,
        result=result,
        verdict="unknown" if result.proved and not emission.proved else result.verdict,
        claims=claims(problem),
        program=program_source(problem.controller.program).strip(),
        numbers={**gains, **problem.controller.constants},
        footprint=footprint(emission),
        scene=scene,
        overview=_embedded(figures.overview(scene)),
        branch_map=_embedded(figures.branch_map(scene, paths)) if paths.taken else None,
        paths=paths.shares,
        tie=TIE,
        version=__version__,
    )
    write_text(output, page)
    return emission


def _embedded(figure: Figure) -> str:
    figure.savefig(picture := io.BytesIO(), format="png", dpi=figures.DPI)
    return f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
