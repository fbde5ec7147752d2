# The path of a depth-first pass over one tree, and the steps along it. shap.pyx has the terms.

from libc.stdint cimport int32_t, uint8_t

# Only the type matters: for one row, code is compiled without the loops over rows.
ctypedef char OneRow
ctypedef int ManyRows
ctypedef fused Size:
    OneRow
    ManyRows


cdef struct Frame:
    # One split on the current path. Its children that are not constant come first.
    int32_t[2] children
    double[2] constants
    int n_subtrees, n_visited
    Py_ssize_t place
    Frame* earlier  # the nearest split above on the same feature
    double first_share, share, child_share
    const double* alive
    double* child_alive  # (rows,)
    double* pull
    double* known  # (points,)
    double* slope
    double* reach  # (points, rows)
    double* mean  # where the result goes; the first child writes there too
    double* second_mean


cdef struct Pass:
    # A worker's memory, and the block and tree that it is at.
    Frame* frames
    Frame** latest  # by place
    double* values  # (places, rows)
    double* sums
    double* ones
    double* root_mean
    double* constant  # by split of the tree: the value of all leaves below it, or NaN
    uint8_t* marks  # by level + 1
    const double* points  # followed by their weights
    Py_ssize_t n_rows, n_points, first_split, first_leaf, column


cdef inline Py_ssize_t rows_of(const Pass* at, Size size) noexcept nogil:
    if Size is OneRow:
        return 1
    else:
        return at.n_rows


cdef inline void follow_feature(const Pass* at, Frame* frame) noexcept nogil:
    """Go on from what the splits above on the same feature have left."""
    frame.earlier, at.latest[frame.place] = at.latest[frame.place], frame
    frame.share = frame.earlier.child_share if frame.earlier else 1
    frame.alive = frame.earlier.child_alive if frame.earlier else at.ones
    frame.child_share = frame.share * frame.first_share

    cdef Py_ssize_t point
    cdef double t, inverse, share = frame.share
    for point in range(at.n_points):
        t = at.points[point]
        inverse = 1 / (t + (1 - t) * share)
        frame.known[point], frame.slope[point] = t * inverse, share * inverse * inverse


cdef inline void descend(const Pass* at, Frame* frame, Size size) noexcept nogil:
    """Prepare the frame below for the next child."""
    cdef Py_ssize_t point, row, n_rows = rows_of(at, size)
    cdef double known, sign = 1, share = frame.first_share
    cdef const double* reach = frame.reach
    cdef const double* pull = frame.pull
    cdef double* below = frame[1].reach
    frame[1].mean = frame.mean
    if frame.n_visited:
        sign, share, frame[1].mean = -1, 1 - share, frame.second_mean
        frame.child_share = frame.share * share
        for row in range(n_rows):
            frame.child_alive[row] = frame.alive[row] - frame.child_alive[row]
    frame.n_visited += 1
    for point in range(at.n_points):
        known = sign * frame.known[point]
        for row in range(n_rows):
            below[row] = reach[row] * (share + pull[row] * known)
        reach, below = reach + n_rows, below + n_rows


cdef inline void leave(
    const Pass* at, const Frame* frame, int n_subtrees, Size size
) noexcept nogil:
    """Credit the split's feature and find its mean. `n_subtrees` is a constant where inlined."""
    cdef Py_ssize_t point, row, n_rows = rows_of(at, size)
    cdef double known, slope, gap, share = frame.first_share
    cdef double first = frame.constants[0], second = frame.constants[1]
    cdef const double* reach = frame.reach
    cdef const double* pull = frame.pull
    cdef const double* second_mean = frame.second_mean
    cdef double* mean = frame.mean
    cdef double* sums = at.sums + frame.place * n_rows
    for point in range(at.n_points):
        known, slope = frame.known[point], frame.slope[point]
        for row in range(n_rows):
            if n_subtrees > 0:
                first = mean[row]
            if n_subtrees > 1:
                second = second_mean[row]
            gap = first - second
            sums[row] += reach[row] * pull[row] * (slope * gap)
            mean[row] = second + (share + pull[row] * known) * gap
        reach, mean, second_mean = reach + n_rows, mean + n_rows, second_mean + n_rows
    at.latest[frame.place] = frame.earlier
