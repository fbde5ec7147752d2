from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t

from ensembles._kernels.arena cimport Arena

# `worker` is below `Team.size`, and no two calls with the same worker run at once.
ctypedef void (*Job)(void* context, int64_t item, int worker) noexcept nogil


cdef struct Lane:
    int64_t tasks  # the end of this worker's tasks in the high half, the next one in the low half
    int64_t asleep
    PyThread_type_lock alarm
    char[104] padding  # two cache lines a lane, since CPUs fetch lines in pairs


cdef class Team:
    cdef readonly int size
    cdef Arena arena
    cdef Lane* lanes
    cdef Job job
    cdef void* context
    cdef int64_t n_items, n_tasks
    cdef int64_t step, finished, closed
    cdef double next_signal_check

    cdef int run(self, Job job, void* context, int64_t n_items, int64_t work) except -1 nogil
    cdef void run_task(self, int64_t task, int worker) noexcept nogil
    cdef int64_t tasks_for(self, int64_t work, int64_t n_items) noexcept nogil
    cdef int64_t claim(self, int worker) noexcept nogil
    cdef int check_signals(self) except -1 nogil
    cdef void finish_step(self, int64_t n_tasks) noexcept nogil
    cdef int64_t work(self, int worker) noexcept nogil
    cdef void announce(self) noexcept nogil
    cdef void wait_for_news(self, int worker, int64_t seen) noexcept nogil


cdef inline int64_t share_start(int64_t n_items, int64_t n_shares, int64_t share) noexcept nogil:
    """Where one of `n_shares` even shares of `n_items` begins."""
    return n_items * share // n_shares
