"""A NumPy allocator that maps large arrays to files, so that the system can page them out.

Kernels get their memory from NumPy too, so a whole fit goes out of core with no other change.
A file loses its name as soon as it is made: its space returns when the array is freed, or when the
process ends in any way. The space is claimed at once, because writing to a mapped hole on a full
disk would kill the process.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_New, PyCapsule_SetContext
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.errno cimport EINTR, errno
from libc.stdint cimport uint8_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, strcpy
from posix.mman cimport MAP_FAILED, MAP_SHARED, PROT_READ, PROT_WRITE, mmap, munmap
from posix.stdlib cimport mkstemp
from posix.unistd cimport close, unlink, write

import os

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* ctx
        void* (*malloc)(void*, size_t) noexcept nogil
        void* (*calloc)(void*, size_t, size_t) noexcept nogil
        void* (*realloc)(void*, void*, size_t) noexcept nogil
        void (*free)(void*, void*, size_t) noexcept nogil

    ctypedef struct PyDataMem_Handler:
        char[127] name
        uint8_t version
        PyDataMemAllocator allocator

    object PyDataMem_SetHandler(object handler)

cdef enum:
    HEADER_BYTES = 64  # keeps the data aligned
    MAX_PATH = 4096
    ZERO_BYTES = 1 << 21

cdef char[ZERO_BYTES] ZEROS

cdef struct Header:
    size_t size  # NumPy does not promise to free a block with the size that it asked for
    bint is_mapped


cdef class Allocator:
    """Arrays of `least_bytes` or more go to files in `folder`.

    When that fails NumPy raises a MemoryError, and `error_number` and `failed_bytes` say why;
    or `interruption` does, if a signal's handler raised while a file was being made.
    """

    cdef PyDataMem_Handler handler
    cdef char[MAX_PATH] template
    cdef public size_t least_bytes
    cdef readonly size_t mapped_bytes, failed_bytes
    cdef readonly int error_number
    cdef readonly object interruption

    def __cinit__(self, folder, size_t least_bytes):
        cdef bytes template = os.fsencode(os.path.join(folder, "ensembles-XXXXXX"))
        if len(template) >= MAX_PATH:
            raise ValueError(f"The path of the folder {folder!r} is too long.")
        strcpy(self.template, template)
        self.least_bytes = least_bytes
        strcpy(self.handler.name, b"ensembles")
        self.handler.version = 1
        self.handler.allocator = PyDataMemAllocator(<void*>self, take, take_zeros, resize, release)

    def capsule(self):
        """For `set_handler`. Each array keeps it, and so this object, alive."""
        capsule = PyCapsule_New(&self.handler, "mem_handler", drop_owner)
        PyCapsule_SetContext(capsule, <void*>self)
        Py_INCREF(self)
        return capsule

    cdef void* allocate(self, size_t size, bint zeroed) noexcept nogil:
        cdef bint is_mapped = size >= self.least_bytes
        cdef Header* header
        size += HEADER_BYTES
        if is_mapped:
            header = <Header*>self.map_file(size)
        else:
            header = <Header*>(calloc(size, 1) if zeroed else malloc(size))
        if header == NULL:
            return NULL
        header[0] = Header(size, is_mapped)
        if is_mapped:
            with gil:
                self.mapped_bytes += size
        return <char*>header + HEADER_BYTES

    cdef void* map_file(self, size_t size) noexcept nogil:
        cdef char[MAX_PATH] path
        cdef void* block = MAP_FAILED
        strcpy(path, self.template)
        cdef int file = mkstemp(path)
        if file >= 0 and unlink(path) == 0 and self.claim(file, size):
            block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
        if block == MAP_FAILED:
            self.error_number, self.failed_bytes = errno, size
        if file >= 0:
            close(file)
        return NULL if block == MAP_FAILED else block

    cdef bint claim(self, int file, size_t size) noexcept nogil:
        """Write zeros: as fast as `posix_fallocate` and its page faults, and works everywhere."""
        cdef ssize_t written
        while size > 0:
            written = write(file, ZEROS, min(size, <size_t>ZERO_BYTES))
            if written < 0 and errno != EINTR:
                return False
            size -= max(written, 0)
            with gil:
                try:
                    PyErr_CheckSignals()
                except BaseException as error:
                    self.interruption = error
                    return False
        return True


def set_handler(capsule):
    """Make new arrays of this thread's context with a handler, and return the one before."""
    return PyDataMem_SetHandler(capsule)


cdef void drop_owner(object capsule) noexcept:
    Py_DECREF(<object>PyCapsule_GetContext(capsule))


cdef void* take(void* allocator, size_t size) noexcept nogil:
    return (<Allocator>allocator).allocate(size, False)


cdef void* take_zeros(void* allocator, size_t count, size_t item_size) noexcept nogil:
    return (<Allocator>allocator).allocate(count * item_size, True)


cdef void* resize(void* allocator, void* old, size_t size) noexcept nogil:
    cdef void* new = take(allocator, size)
    if new != NULL and old != NULL:
        memcpy(new, old, min(size, header_of(old).size - HEADER_BYTES))
        release(allocator, old, 0)
    return new


cdef void release(void* allocator, void* data, size_t _size) noexcept nogil:
    if data == NULL:
        return
    cdef Header header = header_of(data)[0]
    if header.is_mapped:
        munmap(header_of(data), header.size)
        with gil:
            (<Allocator>allocator).mapped_bytes -= header.size
    else:
        free(header_of(data))


cdef inline Header* header_of(void* data) noexcept nogil:
    return <Header*>(<char*>data - HEADER_BYTES)
