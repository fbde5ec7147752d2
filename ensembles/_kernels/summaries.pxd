from libc.stdint cimport int32_t

from ensembles._kernels.criteria cimport Sample, Targets
from ensembles._kernels.medians cimport Medians


cdef struct Summary:
    double weight, impurity


cdef Summary summarise(
    const Targets* targets, const int32_t* rows, const Sample* samples, Py_ssize_t count,
    Medians medians, double* value,
) noexcept nogil
