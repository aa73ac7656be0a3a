"""How this package's numba functions are compiled and cached.

numba checks a cached function against its own file only, so a change to a callee in another file
would leave stale code running. The cache folder is therefore named after all of the source.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import platformdirs
from numba.core import caching

from marvel_gen.dynamics.jit_pipeline import (
    EntryCompiler,
    EntryDispatcher,
    LinkOnlyCompiler,
    LinkOnlyDispatcher,
)

Function = TypeVar("Function", bound=Callable[..., Any])
_PACKAGE = Path(__file__).parent.parent
# Compiled code takes its constants and its form from these.
_COMPILED_IN = "tape.py", "series.py", "layout.py", "jit_bundles.py", "jit_pipeline.py"
# Without the runtime nothing can allocate, and passing an array costs no reference counting.
_OPTIONS = {
    "nopython": True,
    "error_model": "numpy",
    "_nrt": False,
    "fastmath": False,
    "no_cfunc_wrapper": True,
}


@cache
def cache_folder() -> Path:
    """Where compiled code is kept."""
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.glob("*/**/*.py")):
        source = path.read_bytes()
        if b"dynamics.jit import" in source or path.name in _COMPILED_IN:
            digest.update(source)
    root = os.environ.get("MARVEL_GEN_CACHE") or platformdirs.user_cache_dir("marvel-gen")
    return Path(root) / digest.hexdigest()[:16]


def _link_only(function: Function, **choices: object) -> Function:
    options = {**_OPTIONS, "no_cpython_wrapper": True, **choices}
    return cast(Function, LinkOnlyDispatcher(function, {}, options, LinkOnlyCompiler))


def compiled(function: Function) -> Function:
    """For a function that only compiled code calls."""
    return _link_only(function)


def inlined(function: Function) -> Function:
    """Like `compiled`, for a few instructions that hot loops run."""
    return _link_only(function, forceinline=True)


def compiled_sum(function: Function) -> Function:
    """For a leaf function whose sums may be taken in any order, and so in vector registers."""
    return _link_only(function, fastmath={"reassoc"})


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Ignores where the source lies, so that installs share a cache."""

    def __init__(self, function: Any, path: str) -> None:
        super().__init__(function, path)
        self._cache_path = str(cache_folder())

    @classmethod
    def from_function(cls, function: Any, path: str) -> "_Locator":
        return cls(function, path)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = (_Locator,)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that it needs to compile, a third of a whole `emit`."""
        try:
            return self._load_overload(signature, context)
        except (OSError, EOFError, UnpicklingError):  # as after a power cut
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """A full or read-only disk costs only time."""
        with suppress(OSError, EOFError, UnpicklingError):
            super().save_overload(signature, result)


def entry_point(function: Function) -> Function:
    """For a function that Python calls. It is cached with all that it calls, and frees the GIL."""
    dispatcher = EntryDispatcher(function, {}, {**_OPTIONS, "nogil": True}, EntryCompiler)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)
