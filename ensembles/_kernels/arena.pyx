"""Raw memory that lives as long as its owner, so that no kernel frees anything by hand.

NumPy allocates it: a failure is a MemoryError, large blocks get huge pages, and pages that are
never touched cost nothing.
"""

cimport numpy as cnp

import numpy as np

cnp.import_array()

cdef size_t CACHE_LINE = 64


cdef class Arena:
    def __cinit__(self):
        self.arrays = []

    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t item_size) except NULL:
        """Zeroed memory that shares no cache line with anything else."""
        block = np.zeros(count * item_size + 2 * CACHE_LINE, np.uint8)
        cdef size_t address = <size_t>self.borrow(block, np.uint8)
        return <void*>((address + CACHE_LINE - 1) & ~(CACHE_LINE - 1))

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
