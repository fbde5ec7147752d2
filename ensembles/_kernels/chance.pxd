from libc.stdint cimport uint64_t

from ensembles._kernels.criteria cimport Node
from ensembles._kernels.ranks cimport Gathered
from ensembles._kernels.scans cimport Scanner


cdef double try_random_cut(
    Node* node, Gathered* gathered, const double* values, uint64_t bits, Scanner scanner
) noexcept nogil
