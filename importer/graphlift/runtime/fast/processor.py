"""The processor that kernels are compiled for, and LLVM, which compiles them.

LLVM comes with numba, whose settings apply here too. numba itself is not imported: it is slow to load, and large.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import threading
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

NAME = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
FEATURES = os.environ.get("NUMBA_CPU_FEATURES", "" if NAME == "generic" else llvm.get_host_cpu_features().flatten())
TRIPLE = llvm.get_process_triple()


def has(feature: str) -> bool:
    return f"+{feature}" in FEATURES.split(",")


LANES = 16 if has("avx512f") else 8  # floats in a vector. LLVM splits it for narrower registers

_lock = threading.Lock()
_addresses: dict[str, int] = {}


def address_of(code: str) -> int:
    """Where the function that `code` defines, as `@kernel`, can be called."""
    name = "kernel_" + hashlib.sha256(f"{llvmlite.__version__} {TRIPLE} {NAME} {FEATURES} {code}".encode()).hexdigest()
    with _lock:
        if name not in _addresses:
            _engine().add_object_file(llvm.ObjectFileRef.from_data(_cached(name, code.replace("@kernel", f"@{name}"))))
            _engine().finalize_object()
            _addresses[name] = _engine().get_function_address(name)
        return _addresses[name]


def compiled(code: str, machine: Any) -> bytes:
    """LLVM's text as an object file for `machine`."""
    module = llvm.parse_assembly(code)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False  # kernels do their own
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))


@cache
def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(TRIPLE).create_target_machine(NAME, FEATURES, jit=True)


@cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


def _cached(name: str, code: str) -> bytes:
    """The object file for `code`. It is kept behind its checksum, so that a half-written one is never run."""
    caches = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    path = Path(caches, "graphlift", name)
    with contextlib.suppress(OSError):
        kept = path.read_bytes()
        if hashlib.sha256(kept[32:]).digest() == kept[:32]:
            return kept[32:]
    made = compiled(code, _machine())
    with contextlib.suppress(OSError):  # without a folder to write to, each process compiles for itself
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(made).digest() + made)
    return made
