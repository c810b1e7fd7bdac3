"""Link subroutines into kernels as LLVM IR, so that only kernels get machine code.

Numba's default is to optimize each function together with its callees and generate its machine
code, at every level of the call graph. Only the kernel's copy ever runs.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite.binding import Linkage
from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

_MANGLED_PREFIX = "_ZN"  # of compiled Python functions, and not of Numba's runtime


class _SubroutineLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """The kernel's module passes optimize it."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # Local linkage lets LLVM drop unused arguments, and a workspace is passed as dozens. It
        # must be private: the loader would bind other code's calls to an internal symbol too.
        for function in self._final_module.functions:
            is_linked = function.linkage == Linkage.linkonce_odr
            if is_linked and function.name.startswith(_MANGLED_PREFIX):
                function.linkage = Linkage.private
        super()._optimize_final_module()


class KernelCompiler(compiler.Compiler):
    """Numba's default pipeline, with a `_KernelLibrary`."""

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


def register_subroutine(function: Callable[..., Any], options: dict[str, Any]) -> None:
    """Let compiled code call `function`, which must have no default or variadic parameters."""

    @cache
    def compile_signature(argument_types: tuple[Any, ...]) -> Any:
        typing, target = cpu_target.typing_context, cpu_target.target_context
        flags = cpu_target.options.parse_as_flags(compiler.Flags(), {**options, "nopython": True})
        flags.no_compile = True
        library = _SubroutineLibrary(target.codegen(), function.__qualname__)
        return compiler.compile_extra(
            typing, target, function, argument_types, None, flags, {}, library
        )

    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            parameters = inspect.signature(function)
            argument_types = parameters.bind(*arguments, **keywords).args
            result = compile_signature(tuple(map(types.unliteral, argument_types)))
            return result.signature.replace(pysig=parameters)

    def emit_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compile_signature(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(emit_call)
