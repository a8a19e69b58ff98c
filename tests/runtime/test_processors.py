"""The kernels on other processors than this one."""

import os
import platform
import subprocess
import sys

import llvmlite.binding as llvm
import pytest

# Between them, these reach every kernel.
CHOSEN = "(winograd and same) or (four_bits and uint8) or (exact and 13-70-33-uint8) or attrs3 or one_trace or any_size"

RUN = """
import pathlib, sys, pytest
from graphlift.runtime.fast import processor

lanes, folder = sys.argv[1:3]
processor.LANES, address_of = int(lanes), processor.address_of

def keeping(code):
    pathlib.Path(folder, f"{hash(code)}.ll").write_text(code)
    return address_of(code)

processor.address_of = keeping
sys.exit(pytest.main(sys.argv[3:]))
"""


def kernels_tested_with(lanes, features, folder):
    """Runs the chosen tests on this processor with only these features, and returns the kernels' code."""
    tests = ["-q", "-p", "no:cacheprovider", os.path.join(os.path.dirname(__file__), "test_fast.py"), "-k", CHOSEN]
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-c", RUN, str(lanes), str(folder), *tests], env=environment, check=True)
    return [path.read_text() for path in folder.glob("*.ll")]


def compiles(kernels, triple, features):
    from graphlift.runtime.fast import processor

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine("generic", features)
    return len(kernels) > 10 and all(processor.compiled(code, machine) for code in kernels)


def test_without_any_extension_and_for_arm(tmp_path):
    kernels = kernels_tested_with(8, "", tmp_path)
    pause = "call void @llvm.x86.sse2.pause()"  # left out where the processor is no x86
    assert compiles([code.replace(pause, "") for code in kernels], "aarch64-unknown-linux-gnu", "+neon")


@pytest.mark.skipif(platform.machine() != "x86_64" or not llvm.get_host_cpu_features().get("avx2"), reason="needs AVX2")
@pytest.mark.parametrize("lanes", [8, 16])
def test_with_avx2_and_with_the_vectors_of_avx512(lanes, tmp_path):
    kernels = kernels_tested_with(lanes, "+avx2,+fma", tmp_path)
    assert lanes == 8 or compiles(kernels, "x86_64-unknown-linux-gnu", "+avx512f,+avx512bw,+avx512vnni,+fma")
