"""Compile the kernels: once for any CPU and, on x86-64, once more for AVX2."""

import os
import platform
import shutil
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

PACKAGE = "ensembles._kernels"
KERNELS = Path("ensembles/_kernels")
SHARED_UTILITY = f"{PACKAGE}._cython_utility"

# A fused multiply-add rounds differently, so it would make models depend on the CPU. Ignoring
# floating-point traps, and undoing Python's own -fwrapv, changes no value and lets loops vectorise.
FLAGS = ["-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno", "-fno-wrapv"]
FLAGS += ["-O3", "-funroll-loops", "-g0"]
# These loop over a node's rows, and most nodes are tiny: choosing where to enter an unrolled loop
# costs them more than unrolling saves.
NOT_UNROLLED = {"cart", "chance", "criteria", "glance", "lanes", "ordering", "scans", "splitter"}
NOT_UNROLLED |= {"average", "packed", "summaries"}  # likewise for a few walks, or a leaf's values
AVX2_FLAGS = ["-mavx2", "-mbmi", "-mbmi2"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
}
GENERATED = "build/cython"

# `make sanitize` sets this. Such a build loads only after the sanitizer's own library.
if sanitizer := os.environ.get("ENSEMBLES_SANITIZER"):
    checks = {"address": "address,undefined", "thread": "thread"}[sanitizer]
    FLAGS += ["-O1", "-fno-unroll-loops", "-g1", f"-fsanitize={checks}", "-fno-sanitize-recover"]
    DIRECTIVES |= {"boundscheck": True, "initializedcheck": True, "show_performance_hints": False}
    GENERATED = "build/cython-checked"


def extension(name: str, sources: list[str], flags: list[str]) -> Extension:
    if name.rpartition(".")[2] in NOT_UNROLLED:
        flags = [*flags, "-fno-unroll-loops"]
    return Extension(
        name,
        sources,
        include_dirs=[str(KERNELS), np.get_include()],
        depends=[str(KERNELS / "intrinsics.h")],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=flags,
        extra_link_args=[flag for flag in flags if flag.startswith("-fsanitize")],
    )


def avx2_twin(baseline: Extension) -> Extension:
    """The same generated C under a second path, so that it gets its own object file."""
    source = Path(baseline.sources[0])
    copy = source.parent / "avx2" / source.name
    copy.parent.mkdir(exist_ok=True)
    shutil.copy2(source, copy)
    return extension(f"{PACKAGE}.avx2.{source.stem}", [str(copy)], FLAGS + AVX2_FLAGS)


kernels = [
    extension(f"{PACKAGE}.{path.stem}", [str(path)], FLAGS) for path in KERNELS.glob("*.pyx")
]
modules = cythonize(
    [*kernels, extension(SHARED_UTILITY, [f"{GENERATED}/_cython_utility.c"], ["-O1", "-g0"])],
    build_dir=GENERATED,
    compiler_directives=DIRECTIVES,
    shared_utility_qualified_name=SHARED_UTILITY,
)
if platform.machine().lower() in ("x86_64", "amd64"):
    modules += [avx2_twin(m) for m in modules if m.name not in (SHARED_UTILITY, f"{PACKAGE}.cpu")]

setup(ext_modules=modules, options={"build_ext": {"parallel": os.cpu_count()}})
