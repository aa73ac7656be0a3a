"""Makes numba's first compile much shorter. It changes no result.

numba links, optimises and generates the machine code of every function, and then does it all again
inside each caller, at every level of a call chain. Here only an entry point does so, once. This
leans on numba's internals, which is why pyproject.toml caps its version.
"""

import gc
import logging
from functools import cache
from graphlib import TopologicalSorter
from types import SimpleNamespace
from typing import Any

from llvmlite.binding import Linkage
from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from marvel_gen.dynamics.jit_bundles import bundled

_PYTHON_WRAPPER = "_ZN7cpython"  # it only unpacks arguments, hundreds of them
_INLINED_BLOCKS = 12  # copying larger functions into their callers costs time and gains nothing
# These serve closures, array expressions and numba's own inlining, none of which we use.
_IDLE_PASSES = "inline_closure_likes", "nopython_rewrites", "inline_overloads"


def _must_inline(function: Any) -> bool:
    return any(b"alwaysinline" in attributes for attributes in function.attributes)


def _callers_first(entry: Any) -> list[Any]:
    """All that it calls, in this order because the linker drops what is not called yet."""
    callees, pending = {}, [entry]
    while pending:
        if (library := pending.pop()) not in callees:
            callees[library] = library._linking_libraries
            pending += callees[library]
    return list(TopologicalSorter(callees).static_order())[::-1]


class _EntryLibrary(JITCodeLibrary):  # type: ignore[misc]
    def finalize(self) -> None:
        self._linking_libraries = _callers_first(self)[1:]
        super().finalize()

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal  # so that its unused arguments can go
                if len(list(function.blocks)) > _INLINED_BLOCKS and not _must_inline(function):
                    function.add_function_attribute("noinline")
            elif function.name.startswith(_PYTHON_WRAPPER):
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _LinkOnlyLibrary(_EntryLibrary):
    @property
    def codegen(self) -> Any:
        """There is no loaded code in which to store the Python environment, and none needs it."""
        return SimpleNamespace(set_env=lambda name, environment: None)

    def finalize(self) -> None:
        """Its callees are left for the entry point to link, each of them once."""
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


@cache
def _announce() -> None:
    logging.getLogger(__name__).info("Compiling for this machine. Later runs skip this.")


class _Compiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]


class EntryCompiler(_Compiler):
    def compile_extra(self, function: Any) -> Any:
        _announce()
        self.state.library = _EntryLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # the compiler makes millions of objects, and frees few
        try:
            return super().compile_extra(function)
        finally:
            gc.freeze()  # with the next line, ages them without a second's search for garbage
            gc.unfreeze()
            if collecting:
                gc.enable()


class LinkOnlyCompiler(_Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class EntryDispatcher(CPUDispatcher):  # type: ignore[misc]
    def typeof_pyval(self, value: Any) -> Any:
        self._types_active_call.add(kind := bundled(super().typeof_pyval(value)))
        return kind


class LinkOnlyDispatcher(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """A literal argument would get a copy of the function to itself."""
        return super().get_call_template(list(map(types.unliteral, arguments)), keywords)
