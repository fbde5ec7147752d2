"""What the CPU can do. Compiled for the baseline only, since it decides which build is loaded."""

from ensembles._kernels.intrinsics cimport cpu_has_avx2


def has_avx2():
    return cpu_has_avx2()
