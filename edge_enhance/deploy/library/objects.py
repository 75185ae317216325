"""Compiling `steps.py` to an object file for one processor: python -m edge_enhance.deploy.library.objects NAME FILE

Numba only lowers the kernels, and LLVM optimises and emits them for the target. The vector width is fixed when the
kernels are imported, so each target needs a process of its own. This leans on Numba's private parts, and the tests
link the result.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

ENTRIES = ("measure", "plan", "work")
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class Processor(NamedTuple):
    triple: str
    cpu: str
    features: str


_X86, _BASE = "x86_64-unknown-linux-gnu", "+sse2"
_AVX2 = f"{_BASE},+avx,+avx2,+fma"
PROCESSORS = {
    "avx512": Processor(_X86, "x86-64-v4", f"{_AVX2},+avx512f,-prefer-256-bit"),
    "avx2": Processor(_X86, "x86-64-v3", _AVX2),
    "baseline": Processor(_X86, "x86-64-v2", _BASE),
    "neon": Processor("aarch64-unknown-linux-gnu", "generic", "+neon"),
}


def _finish_without_running(_context: Any, library: Any, *_: Any) -> Any:
    library._ensure_finalized()
    return [].clear  # A dispatcher wants some built-in of its own.


def _lowered(processor: Processor) -> list[tuple[str, Any]]:
    """Each entry's symbol and module."""
    # Kernels cached for this machine must not be used, and these must not be cached.
    os.environ.update(EDGE_ENHANCE_CACHE=os.devnull, NUMBA_OPT="0", NUMBA_LOOP_VECTORIZE="0", NUMBA_SLP_VECTORIZE="0")
    os.environ.update(NUMBA_BOUNDSCHECK="0", NUMBA_DISABLE_JIT="0")
    import numba
    from numba.core import codegen, cpu

    numba.config.CPU_FEATURES = processor.features
    from ...kernels import compiler, vector  # noqa: F401

    numba.config.CPU_FEATURES = None
    # Nothing is run here, and this machine may not be able to encode it.
    codegen.JITCodeLibrary._finalize_specific = lambda _: None
    cpu.CPUContext.get_executable = _finish_without_running
    from . import steps

    found = []
    for name in ENTRIES:
        entry = numba.njit("int64(int64, int64)", **_NO_WRAPPERS, **compiler.OPTIONS)(getattr(steps, name))
        (result,) = entry.overloads.values()
        found.append((result.fndesc.mangled_name, result.library.get_llvm_str()))
    return found


def compile_object(name: str) -> bytes:
    """Entries are `NAME_ENTRY`, in Numba's calling convention."""
    processor = PROCESSORS[name]
    lowered = _lowered(processor)
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(processor.triple).create_target_machine(
        processor.cpu, processor.features, opt=3, reloc="pic", codemodel="small"
    )
    module, *others = (llvm.parse_assembly(text) for _, text in lowered)
    for other in others:
        module.link_in(other)
    module.triple, module.data_layout = processor.triple, str(machine.target_data)
    exported = {symbol: f"{name}_{entry}" for entry, (symbol, _) in zip(ENTRIES, lowered)}
    for value in (*module.functions, *module.global_variables):
        if value.name in exported:
            value.name, value.visibility = exported[value.name], "hidden"
        elif not value.is_declaration:
            value.linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(compile_object(sys.argv[1]))
