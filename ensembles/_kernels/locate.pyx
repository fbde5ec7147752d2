"""Count the sorted edges that lie below each value: the inner loop of binning and prediction.

A monotone map sends a value to a cell of a grid, a table gives the number of edges in earlier
cells, and a binary search among the cell's own edges, mostly a single comparison, does the rest.
The cell is the leading bits of the double `value - low + offset`: a large offset makes the grid
linear and a small one logarithmic, which suits skewed features. The grid only affects speed.
"""

from libc.math cimport INFINITY, ldexp
from libc.stdint cimport uint64_t

cdef int CELLS_PER_EDGE = 8  # enough to part the quantiles of a bell curve
cdef int MAX_OCTAVES = 24  # the widest logarithmic grid that is tried
cdef double FAR = 1e150  # the grid ends here, so that its arithmetic stays finite


cdef Locator make_locator(Arena arena, const double[::1] edges) except *:
    cdef int n_edges = edges.shape[0], n_cells = CELLS_PER_EDGE * n_edges + 1
    cdef int octaves, crowding, least_crowding, edge, cell
    cdef Grid grid
    cdef Locator locator
    if n_edges > MAX_EDGES:
        raise ValueError(f"at most {MAX_EDGES} edges fit a byte")
    cdef double* padded = <double*>arena.zeros(3 * n_edges + 1, sizeof(double))
    for edge in range(3 * n_edges + 1):
        padded[edge] = edges[edge] if edge < n_edges else INFINITY

    locator.grid = make_grid(padded, n_edges, n_cells, 0)
    least_crowding = most_edges_in_a_cell(&locator.grid, padded, n_edges)
    for octaves in range(4, MAX_OCTAVES + 1, 4):
        grid = make_grid(padded, n_edges, n_cells, octaves)
        crowding = most_edges_in_a_cell(&grid, padded, n_edges)
        if crowding < least_crowding:
            least_crowding, locator.grid = crowding, grid

    cdef uint8_t* edges_before = <uint8_t*>arena.zeros(n_cells, 1)
    edge = 0
    for cell in range(n_cells):
        while edge < n_edges and cell_of(&locator.grid, padded[edge]) < <uint32_t>cell:
            edge += 1
        edges_before[cell] = edge
    locator.edges, locator.edges_before, locator.first_step = padded, edges_before, 1
    while 2 * locator.first_step <= least_crowding:
        locator.first_step *= 2
    return locator


cdef Grid make_grid(const double* edges, int n_edges, int n_cells, int octaves) noexcept nogil:
    cdef Grid grid
    cdef int trim = n_edges > 4  # the outermost edges may be far out, or infinite
    grid.low = clamp(edges[trim], -FAR, FAR)
    grid.high = clamp(edges[max(n_edges - 1 - trim, 0)], -FAR, FAR)
    cdef double margin = (grid.high - grid.low) / max(n_edges, 1)
    grid.high += margin  # room for the trimmed edges to have cells of their own
    grid.low -= ldexp(margin, -octaves)
    grid.offset = ldexp(grid.high - grid.low, -octaves)
    grid.shift = 0
    cdef uint64_t span = bits_of((grid.high - grid.low) + grid.offset) - bits_of(grid.offset)
    while span >> grid.shift >= <uint64_t>n_cells:
        grid.shift += 1
    return grid


cdef int most_edges_in_a_cell(const Grid* grid, const double* edges, int n_edges) noexcept nogil:
    cdef int edge, first = 0, most = 0
    for edge in range(n_edges):
        if cell_of(grid, edges[edge]) != cell_of(grid, edges[first]):
            first = edge
        most = max(most, edge - first + 1)
    return most


cdef bint locate(
    const Locator* locator, const double* values, int count, uint8_t missing, uint8_t* out
) noexcept nogil:
    """Write each value's bin, or `missing` for NaN, and say whether there was a NaN."""
    cdef uint32_t[MAX_RUN] places
    cdef Grid grid = locator.grid
    cdef const double* edges = locator.edges
    cdef const uint8_t* edges_before = locator.edges_before
    cdef Py_ssize_t i, place, step = locator.first_step
    cdef uint64_t any_missing = 0
    for i in range(count):
        places[i] = cell_of(&grid, values[i])
        any_missing |= values[i] != values[i]

    if step == 1:
        for i in range(count):
            place = edges_before[places[i]]
            out[i] = place + (values[i] > edges[place])
    else:
        for i in range(count):
            place = edges_before[places[i]]
            out[i] = place + step * (values[i] > edges[place + step - 1])
        while step > 1:
            step >>= 1
            for i in range(count):
                out[i] += step * (values[i] > edges[out[i] + step - 1])

    if any_missing:
        for i in range(count):
            out[i] = out[i] if values[i] == values[i] else missing
    return any_missing != 0
