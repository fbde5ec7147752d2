"""A team of threads that works through steps of small tasks without the GIL.

A step calls one function for each of some items; a task is a run of consecutive items.
The calling thread is worker 0: it posts a step, works on it and waits for the last task. Helpers
sit in `serve`. Each worker has a lane of consecutive tasks, so it meets the same data step after
step, and steals from other lanes when its own is empty; the caller therefore finishes alone if no
helper ever comes. Between its tasks the caller looks for Ctrl-C.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)
from cpython.time cimport monotonic

from ensembles._kernels.intrinsics cimport (
    sched_yield,
    shared_add,
    shared_exchange,
    shared_load,
    shared_replace,
    shared_store,
    spin_pause,
)

cdef double SPIN_SECONDS = 0.0005  # outlasts the Python code between two trees
cdef double SIGNAL_SECONDS = 0.1  # each look takes the GIL
cdef int PAUSES_PER_YIELD = 256  # some microseconds; yielding keeps a crowded machine moving
cdef int64_t MIN_TASK_WORK = 8192  # in CPU cycles; handing a task over takes several hundred
cdef int64_t MAX_TASK_WORK = 1 << 26  # keeps Ctrl-C prompt
cdef int64_t TASKS_PER_WORKER = 32  # bounds the wait for a step's last task


@cython.no_gc_clear
cdef class Team:
    def __cinit__(self, int size=1):
        self.arena = Arena()
        self.lanes = <Lane*>self.arena.zeros(size, sizeof(Lane))
        for worker in range(size):
            self.lanes[worker].alarm = PyThread_allocate_lock()
            if self.lanes[worker].alarm == NULL:
                raise MemoryError("cannot allocate a lock")
            self.size += 1
            PyThread_acquire_lock(self.lanes[worker].alarm, WAIT_LOCK)
        self.next_signal_check = monotonic() + SIGNAL_SECONDS

    def __dealloc__(self):
        for worker in range(self.size):
            PyThread_release_lock(self.lanes[worker].alarm)
            PyThread_free_lock(self.lanes[worker].alarm)

    def serve(self, int worker):
        """Work as a helper, numbered from 1, until `close`."""
        cdef int64_t seen
        with nogil:
            while True:
                seen = shared_load(&self.step)
                if shared_load(&self.closed):
                    break
                shared_add(&self.finished, self.work(worker))
                self.wait_for_news(worker, seen)

    def close(self):
        shared_store(&self.closed, True)
        self.announce()

    def map(self, function, items):
        """`[function(item) for item in items]`, for functions that mostly release the GIL."""
        cdef PythonCalls calls = PythonCalls(function, items)
        cdef int64_t n_items = len(calls.slots)
        with nogil:
            self.run(call_python, <void*>calls, n_items, n_items * MAX_TASK_WORK)
        if calls.error is not None:
            raise calls.error
        return calls.slots

    cdef int run(self, Job job, void* context, int64_t n_items, int64_t work) except -1 nogil:
        """Call `job` for each item, in any order. All together take about `work` CPU cycles."""
        cdef int64_t task, done = 0, n_tasks = self.tasks_for(work, n_items)
        cdef int worker
        self.job, self.context, self.n_items, self.n_tasks = job, context, n_items, n_tasks
        if self.size == 1 or n_tasks == 1:
            for task in range(n_tasks):
                self.run_task(task, 0)
                self.check_signals()
            return 0

        shared_store(&self.finished, 0)
        for worker in range(self.size):
            shared_store(
                &self.lanes[worker].tasks,
                share_start(n_tasks, self.size, worker + 1) << 32
                | share_start(n_tasks, self.size, worker),
            )
        self.announce()
        try:
            task = self.claim(0)
            while task >= 0:
                self.run_task(task, 0)
                done += 1
                self.check_signals()
                task = self.claim(0)
        finally:
            # Even on Ctrl-C: the helpers' tasks use memory that the caller is about to release.
            self.finish_step(n_tasks - done)
        return 0

    cdef void run_task(self, int64_t task, int worker) noexcept nogil:
        cdef int64_t item
        for item in range(
            share_start(self.n_items, self.n_tasks, task),
            share_start(self.n_items, self.n_tasks, task + 1),
        ):
            self.job(self.context, item, worker)

    cdef int64_t tasks_for(self, int64_t work, int64_t n_items) noexcept nogil:
        """Into how many tasks to cut `n_items` that together take about `work` CPU cycles."""
        cdef int64_t n_tasks = 1
        if self.size > 1:
            n_tasks = min(work // MIN_TASK_WORK, TASKS_PER_WORKER * self.size)
        return max(1, min(n_items, max(n_tasks, work // MAX_TASK_WORK)))

    cdef int64_t claim(self, int worker) noexcept nogil:
        """A task that nobody else has, or -1."""
        cdef int64_t* lane
        cdef int64_t tasks
        cdef int offset
        for offset in range(self.size):
            lane = &self.lanes[(worker + offset) % self.size].tasks
            tasks = shared_load(lane)
            while <int>tasks < tasks >> 32:
                # The owner takes from the front and thieves from the back.
                if offset == 0 and shared_replace(lane, tasks, tasks + 1):
                    return <int>tasks
                if offset > 0 and shared_replace(lane, tasks, tasks - (1LL << 32)):
                    return (tasks >> 32) - 1
                tasks = shared_load(lane)
        return -1

    cdef int64_t work(self, int worker) noexcept nogil:
        """Run tasks until none is left, and count them. Their step cannot end before that."""
        cdef int64_t task = self.claim(worker), done = 0
        while task >= 0:
            self.run_task(task, worker)
            done += 1
            task = self.claim(worker)
        return done

    cdef void finish_step(self, int64_t n_tasks) noexcept nogil:
        """Drop those of `n_tasks` that nobody has begun, and wait for the others."""
        cdef int pauses = 0
        while self.claim(0) >= 0:
            n_tasks -= 1
        while shared_load(&self.finished) < n_tasks:
            relax(&pauses)

    cdef int check_signals(self) except -1 nogil:
        cdef double now = monotonic()
        if now > self.next_signal_check:
            self.next_signal_check = now + SIGNAL_SECONDS
            with gil:
                PyErr_CheckSignals()
        return 0

    cdef void announce(self) noexcept nogil:
        cdef int worker
        cdef Lane* lane
        shared_add(&self.step, 1)
        for worker in range(1, self.size):
            lane = &self.lanes[worker]
            if shared_load(&lane.asleep) and shared_exchange(&lane.asleep, False):
                PyThread_release_lock(lane.alarm)

    cdef void wait_for_news(self, int worker, int64_t seen) noexcept nogil:
        cdef Lane* lane = &self.lanes[worker]
        cdef double deadline = monotonic() + SPIN_SECONDS
        cdef int pauses = 0
        while shared_load(&self.step) == seen:
            relax(&pauses)
            if pauses == 0 and monotonic() > deadline:
                shared_exchange(&lane.asleep, True)
                # If news came meanwhile, stay up, unless the caller is already ringing the alarm.
                if shared_load(&self.step) == seen or not shared_exchange(&lane.asleep, False):
                    PyThread_acquire_lock(lane.alarm, WAIT_LOCK)
                return


cdef inline void relax(int* pauses) noexcept nogil:
    spin_pause()
    pauses[0] += 1
    if pauses[0] == PAUSES_PER_YIELD:
        pauses[0] = 0
        sched_yield()


cdef class PythonCalls:
    """Each slot holds an argument, until its result replaces it."""

    cdef object function, error
    cdef list slots

    def __cinit__(self, function, items):
        self.function = function
        self.slots = list(items)


cdef void call_python(void* context, int64_t item, int _worker) noexcept nogil:
    with gil:
        calls = <PythonCalls>context
        try:
            if calls.error is None:
                calls.slots[item] = calls.function(calls.slots[item])
        except BaseException as error:
            calls.error = error
