"""Raw memory that lives as long as its owner, so that no kernel frees anything by hand.

NumPy allocates it: a failure is a MemoryError, large blocks get huge pages, and pages that are
never touched cost nothing.
"""

cimport cython
cimport numpy as cnp
from cpython.pyport cimport PY_SSIZE_T_MAX

import numpy as np

cnp.import_array()

cdef Py_ssize_t CACHE_LINE = 64


cdef extern from "sanitizer.h":
    const bint IS_SANITIZED
    void forbid_memory(void* at, size_t size)
    void allow_memory(void* at, size_t size)


@cython.no_gc  # or the collector may empty the list before `__dealloc__` reads it
cdef class Arena:
    def __cinit__(self):
        self.arrays = []

    def __dealloc__(self):
        if IS_SANITIZED:  # NumPy reuses small blocks without the sanitizer's knowledge
            for array in self.arrays:
                allow_memory(cnp.PyArray_DATA(array), cnp.PyArray_NBYTES(array))

    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t item_size) except NULL:
        """Zeroed memory that shares no cache line with anything else."""
        if count < 0 or count > (PY_SSIZE_T_MAX - 2 * CACHE_LINE) // max(item_size, 1):
            raise MemoryError(f"cannot allocate {count} items of {item_size} bytes")
        cdef Py_ssize_t size = count * item_size
        block = np.zeros(size + 2 * CACHE_LINE, np.uint8)
        self.arrays.append(block)
        cdef char* first = <char*>cnp.PyArray_DATA(block)
        cdef char* start = first + (-<size_t>first & (CACHE_LINE - 1))
        forbid_memory(first, size + 2 * CACHE_LINE)
        allow_memory(start, size)
        return start

    cdef void* hold(self, values, dtype) except NULL:
        """`values` as a C array to read, converted only if it is not one already."""
        array = np.require(values, dtype, ["C", "A"])
        self.arrays.append(array)
        return cnp.PyArray_DATA(array)

    cdef void* borrow(self, array, dtype) except NULL:
        """The memory of an array that the kernel writes to, which therefore cannot be a copy."""
        if array.dtype != dtype or not array.flags.carray:
            raise TypeError(f"expected a writable C array of {np.dtype(dtype)}")
        return self.hold(array, dtype)
