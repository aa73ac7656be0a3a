"""How this package's numba functions are compiled and cached.

numba checks a cached function against its own file only, so a change to a callee in another file
would leave stale code running. The cache folder is therefore named after all of the source.
"""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])
_PACKAGE = Path(__file__).parent.parent


@cache
def cache_folder() -> Path | None:
    """Where compiled code is kept, or None if nowhere can be written."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.glob("*/**/*.py")):
        source = path.read_bytes()
        # tape.py numbers the instructions, and those numbers are compiled in.
        if b"dynamics.jit import" in source or path.name == "tape.py":
            digest.update(source)
    root = os.environ.get("MARVEL_GEN_CACHE") or platformdirs.user_cache_dir("marvel-gen")
    folder = Path(root) / digest.hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def _compile(function: Function, **options: object) -> Function:
    # Without the runtime nothing can allocate, and passing an array costs no reference counting.
    jit = numba.njit(error_model="numpy", _nrt=False, no_cfunc_wrapper=True, **options)
    return cast(Function, jit(function))


def compiled(function: Function) -> Function:
    """For a function that only compiled code calls."""
    return _compile(function, no_cpython_wrapper=True, fastmath=False)


def compiled_sum(function: Function) -> Function:
    """For a leaf function whose sums may be taken in any order, and so in vector registers."""
    return _compile(function, no_cpython_wrapper=True, fastmath={"reassoc"})


def entry_point(function: Function) -> Function:
    """For a function that Python calls. It is cached with all that it calls, and frees the GIL."""
    folder, users_folder = cache_folder(), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder or users_folder)
    try:
        return _compile(function, cache=folder is not None, nogil=True, fastmath=False)
    finally:
        numba.config.CACHE_DIR = users_folder
