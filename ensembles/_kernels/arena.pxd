cdef class Arena:
    cdef list arrays

    cdef void* zeros(self, Py_ssize_t count, Py_ssize_t item_size) except NULL
    cdef void* hold(self, values, dtype) except NULL
    cdef void* borrow(self, array, dtype) except NULL
