"""`emit`, laid out as an Arduino library."""

from dataclasses import replace
from pathlib import Path

from marvel_gen.codegen.seal import has_seal
from marvel_gen.codegen.spelling import code_name
from marvel_gen.codegen.templates import template
from marvel_gen.errors import InputError
from marvel_gen.gate.certificate import PATTERN
from marvel_gen.gate.emission import Emission, emit
from marvel_gen.gate.writing import read_text
from marvel_gen.outputs import Location, write_text
from marvel_gen.problem.model import Branches, Numbers, Problem


def emit_arduino(
    problem: Problem,
    libraries: Location = "libraries",
    *,
    numbers: Numbers | None = None,
    branches: Branches | None = None,
    name: str | None = None,
    timeout: float | None = None,
) -> Emission:
    """Write the library NAME into a sketchbook's `libraries` folder, if both gates pass.

    Its `library.properties` is written once, and is then the user's to edit.
    """
    name = code_name(problem, name)
    library = Path(libraries, name)
    sources, properties = library / "src", library / "library.properties"
    files = (path for path in library.rglob("[!.]*") if path.is_file())
    # A run that was stopped may have left code without its certificate.
    if not any(sources.glob(PATTERN)) and not all(has_seal(read_text(path)) for path in files):
        cause = "is in the way, and is not a library that marvel-gen wrote"
        raise InputError(cause, "Move it, or choose another -o or --name.", file=str(library))
    emission = emit(
        problem, sources, target="c", numbers=numbers, branches=branches, name=name, timeout=timeout
    )
    if not emission.proved or properties.exists():
        return emission
    write_text(properties, template("c/glue/library.properties.j2").render(name=name))
    return replace(
        emission, paths=(*emission.paths, properties), changed=(*emission.changed, properties)
    )
