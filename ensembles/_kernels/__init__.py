"""The hot loops, in Cython.

Each kernel is compiled twice from one source. Where the CPU has AVX2, the folder with that build
goes first on this package's search path, so every import of a kernel finds it. Both builds give
the same bits; ``ENSEMBLES_KERNELS=baseline`` forces the portable one.
"""

import os

from ensembles._kernels.cpu import has_avx2

BUILD = "avx2" if has_avx2() and os.environ.get("ENSEMBLES_KERNELS") != "baseline" else "baseline"
if BUILD == "avx2":
    __path__.insert(0, os.path.join(__path__[0], "avx2"))
