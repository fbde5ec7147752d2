"""Read a numeric matrix or Python cells and match their categories, without NumPy's overheads.

`matrix_of` and `read` serve a few rows; anything else goes the general way.
"""

from libc.math cimport NAN

import numpy as np

from ensembles._kernels.columns cimport Columns, read_run
from ensembles._kernels.derive cimport Recipe, take_in

cnp.import_array()

cdef enum:
    RUN = 128  # rows that stay in L1 while each of their features is read

cdef int MAX_ROWS = 24  # one by one, these cost about as much as a block of a batch
FEW_ROWS = MAX_ROWS


cdef class PlainMatrix:
    """`levels` is `Schema.plain_levels`. `convert` makes a matrix of other input, or gives None.

    `deriver` supplies the features after the matrix's own.
    """

    def __cinit__(self, levels, Py_ssize_t n_features=0, convert=None, Deriver deriver=None):
        self.convert, self.deriver = convert, deriver
        self.arena, self.width = Arena(), -1 if levels is None else len(levels)
        self.levels = <Levels*>self.arena.zeros(max(self.width, n_features), sizeof(Levels))
        for feature, values in enumerate(levels or ()):
            if values is not None:
                # A last level that equals nothing gives an empty search a place to land.
                self.levels[feature].values = <const double*>self.arena.hold(
                    [*values, np.nan], np.float64
                )
                self.levels[feature].count = len(values)

    def encode(self, matrix):
        """The columns of a (features, rows) matrix of any size, with levels replaced by codes."""
        cdef Columns table = Columns(matrix)
        cdef const int[::1] features = np.array(
            [i for i in range(self.width) if self.levels[i].values != NULL], np.intc
        )
        cdef int[:, ::1] codes = np.empty((features.shape[0], table.n_rows), np.intc)
        cdef double[RUN] values
        cdef Py_ssize_t index, i, count, start = 0
        with nogil:
            while start < table.n_rows:
                count = min(<Py_ssize_t>RUN, table.n_rows - start)
                for index in range(features.shape[0]):
                    read_run(&table.at[features[index]], start, count, values)
                    for i in range(count):
                        codes[index, start + i] = code_of(self.levels[features[index]], values[i])
                start += count
        columns = list(matrix)
        for index in range(features.shape[0]):
            columns[features[index]] = codes.base[index]
        return columns

    cdef cnp.ndarray matrix_of(self, X):
        """A few rows as a matrix for `read`; None if they must go the general way."""
        if type(X) is cnp.ndarray:
            return X if self.accepts(X) else None
        return None if self.convert is None else self.convert(X)

    cdef bint accepts(self, X) noexcept:
        return (
            type(X) is cnp.ndarray
            and (<cnp.ndarray>X).ndim == 2
            and (<cnp.ndarray>X).shape[1] == self.width
            and 0 < (<cnp.ndarray>X).shape[0] <= MAX_ROWS
            and cnp.PyArray_TYPE(X) in (cnp.NPY_FLOAT64, cnp.NPY_FLOAT32)
            and cnp.PyArray_ISBEHAVED_RO(X)
        )

    cdef void read(
        self, cnp.ndarray X, Py_ssize_t row, const int* features, int count, double* out
    ) noexcept:
        """Some features of one row: numbers as they are, and levels as codes."""
        cdef const Recipe* recipe
        cdef double value
        cdef int i, turn
        for i in range(count):
            if self.deriver is None or features[i] < self.deriver.n_sources:
                out[i] = read_cell(self.levels, X, row, features[i])
                continue
            recipe = &self.deriver.recipes[features[i] - self.deriver.n_sources]
            for turn in range(recipe.n_sources):
                value = read_cell(self.levels, X, row, recipe.sources[turn])
                take_in(recipe, turn, &value, 1, out + i)


cdef inline double read_cell(
    const Levels* levels, cnp.ndarray X, Py_ssize_t row, int feature
) noexcept:
    cdef const char* at = cnp.PyArray_BYTES(X) + row * X.strides[0] + feature * X.strides[1]
    cdef bint is_double = cnp.PyArray_TYPE(X) == cnp.NPY_FLOAT64
    cdef double value = (<const double*>at)[0] if is_double else (<const float*>at)[0]
    if levels[feature].values == NULL:
        return value
    return code_of(levels[feature], value)


def code_cells(columns, Py_ssize_t n_rows, list rules):
    """Python cells as a float64 matrix, and the columns that hold something less plain.

    A column's rule is its levels' codes, or None, and the types of cell that it plainly takes.
    """
    cdef cnp.npy_intp[2] shape
    shape[0], shape[1] = n_rows, len(rules)
    matrix = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
    cdef double* out = <double*>cnp.PyArray_DATA(matrix)
    cdef Py_ssize_t feature, row
    cdef dict codes
    cdef frozenset types
    cdef list unread = []
    for feature in range(shape[1]):
        codes, types = rules[feature]
        cells = columns[feature]
        try:
            for row in range(n_rows):
                out[row * shape[1] + feature] = code_cell(cells[row], codes, types)
        except (TypeError, OverflowError):
            unread.append(feature)
    return matrix, unread


cdef inline double code_cell(cell, dict codes, frozenset types) except? -2:
    if cell is None or (type(cell) is float and <double>cell != <double>cell):
        return NAN if codes is None else -1
    if type(cell) not in types:
        raise TypeError
    return cell if codes is None else codes.get(cell, -1)


cdef inline Py_ssize_t code_of(Levels levels, double value) noexcept nogil:
    cdef Py_ssize_t code = 0, size = levels.count
    if 0 <= value < levels.count and levels.values[<int>value] == value:
        return <int>value  # the usual case: the levels are 0, 1, 2...
    while size > 1:
        code += size // 2 * (levels.values[code + size // 2] <= value)
        size -= size // 2
    return code if levels.values[code] == value else -1
