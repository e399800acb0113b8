# numpy columns and their memoryviews, and the twins that work on whole columns, as in world/rows.py.

np.import_array()

cdef extern from "numpy/arrayobject.h":
    np.npy_intp PyArray_CountNonzero(np.ndarray) except -1


cdef inline bint is_column(column, int number_type) noexcept:
    """Whether that is an array of one dimension and that type, whose values lie side by side."""
    if type(column) is not np.ndarray:
        return False
    return (
        np.PyArray_NDIM(<np.ndarray>column) == 1
        and np.PyArray_TYPE(<np.ndarray>column) == number_type
        and np.PyArray_ISCARRAY_RO(<np.ndarray>column)
    )


cdef inline bint is_matrix(matrix, Py_ssize_t rows, Py_ssize_t count) noexcept:
    """Whether that is an int64 array of that shape, with its rows end to end."""
    if type(matrix) is not np.ndarray or np.PyArray_NDIM(<np.ndarray>matrix) != 2:
        return False
    return (
        np.PyArray_DIM(<np.ndarray>matrix, 0) == rows
        and np.PyArray_DIM(<np.ndarray>matrix, 1) == count
        and np.PyArray_TYPE(<np.ndarray>matrix) == np.NPY_INT64
        and np.PyArray_ISCARRAY_RO(<np.ndarray>matrix)
    )


# These three are only for an array that has passed one of those tests, or that a twin has made.


cdef inline Py_ssize_t length(column) noexcept:
    return np.PyArray_DIM(<np.ndarray>column, 0)


cdef inline int64_t* integers(array) noexcept:
    return <int64_t*>np.PyArray_DATA(<np.ndarray>array)


cdef inline double* floats(array) noexcept:
    return <double*>np.PyArray_DATA(<np.ndarray>array)


cdef object new_column(np.npy_intp count, int number_type):
    return np.PyArray_EMPTY(1, &count, number_type, 0)


cdef object new_matrix(np.npy_intp rows, np.npy_intp count):
    cdef np.npy_intp[2] shape = [rows, count]
    return np.PyArray_EMPTY(2, shape, np.NPY_INT64, 0)


cdef inline char* cell_at(cells, Py_ssize_t row, char* code) noexcept:
    """Return where that row is, if the cells are a memoryview of numbers that has it, and otherwise NULL.

    `code` gets "d" for a float, "q" for an int and "?" for a bool.
    """
    if type(cells) is not memoryview:
        return NULL
    cdef Py_buffer* view = PyMemoryView_GET_BUFFER(cells)
    if view.ndim != 1 or not 0 <= row < view.shape[0] or view.format[1] != 0:
        return NULL
    code[0] = view.format[0]
    if code[0] == b"l" and view.itemsize == 8:
        code[0] = b"q"
    if code[0] != b"d" and code[0] != b"q" and code[0] != b"?":
        return NULL
    return <char*>view.buf + row * view.strides[0]


cdef inline object cell_value(char* cell, char code):
    if code == b"d":
        return (<double*>cell)[0]
    if code == b"q":
        return (<int64_t*>cell)[0]
    return cell[0] != 0


cdef inline Py_ssize_t first_not_below(int64_t* ascending, Py_ssize_t count, int64_t value) noexcept:
    cdef Py_ssize_t low = 0, high = count, middle
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


def positions(ids, wanted):
    if not (is_column(ids, np.NPY_INT64) and is_column(wanted, np.NPY_INT64)):
        return plain.positions(ids, wanted)
    found = new_column(length(wanted), np.NPY_INT64)
    cdef Py_ssize_t place, at = -1, count = length(ids)
    cdef int64_t entity
    for place in range(length(wanted)):
        entity = integers(wanted)[place]
        at += 1  # The next one is usually right, because both columns are in order.
        if at >= count or integers(ids)[at] != entity or (at and integers(ids)[at - 1] == entity):
            at = first_not_below(integers(ids), count, entity)
        integers(found)[place] = at if at < count and integers(ids)[at] == entity else -1
    return found


cdef object picked(column, index):
    """Return `column[index]`, for an `index` that is a column of int64."""
    cdef int number_type = np.NPY_FLOAT64 if is_column(column, np.NPY_FLOAT64) else np.NPY_INT64
    if not is_column(column, number_type):
        return column[index]
    result = new_column(length(index), number_type)
    cdef Py_ssize_t place
    cdef int64_t row
    for place in range(length(index)):
        row = integers(index)[place]
        if not 0 <= row < length(column):
            return column[index]
        integers(result)[place] = integers(column)[row]
    return result


def take(rows, index):
    if type(rows) is not dict or not is_column(index, np.NPY_INT64):
        return plain.take(rows, index)
    return {name: picked(column, index) for name, column in (<dict>rows).items()}


cdef object end_to_end(list columns):
    """Return `np.concatenate(columns)`."""
    cdef int number_type = np.NPY_FLOAT64 if is_column(columns[0], np.NPY_FLOAT64) else np.NPY_INT64
    cdef Py_ssize_t count = 0
    for column in columns:
        if not is_column(column, number_type):
            return concatenate(columns)
        count += length(column)
    joined = new_column(count, number_type)
    count = 0
    for column in columns:
        memcpy(integers(joined) + count, integers(column), 8 * length(column))
        count += length(column)
    return joined


def join(parts):
    if len(parts) == 1:
        return parts[0]
    return {name: end_to_end([part[name] for part in parts]) for name in parts[0]}


def owned_by(rows, player):
    owners = rows["owner"]
    cdef int64_t owner
    if not (is_column(owners, np.NPY_INT64) and is_int64(player, &owner)):
        return plain.owned_by(rows, player)
    cdef Py_ssize_t row, count = 0
    for row in range(length(owners)):
        count += integers(owners)[row] == owner
    index = new_column(count, np.NPY_INT64)
    count = 0
    for row in range(length(owners)):
        if integers(owners)[row] == owner:
            integers(index)[count] = row
            count += 1
    return {name: picked(column, index) for name, column in rows.items()}


def copy_rows(rows):
    return {name: copy_of(column) for name, column in rows.items()}


cdef object copy_of(column):
    if not (is_column(column, np.NPY_FLOAT64) or is_column(column, np.NPY_INT64)):
        return column.copy()
    return end_to_end([column])


def check_finite(field, column):
    if not (is_column(column, np.NPY_FLOAT64) and np.PyArray_ISWRITEABLE(column)):
        return plain.check_finite(field, column)
    if has_unusual_float(column):
        plain.check_finite(field, column)


cdef bint has_unusual_float(column) noexcept:
    cdef uint64_t* bits = <uint64_t*>integers(column)
    cdef uint64_t unusual = 0
    cdef Py_ssize_t row
    for row in range(length(column)):
        # The highest bit is set in the first line by an exponent of all ones, and in the second by −0.0.
        unusual |= (bits[row] & 0x7FF0000000000000ULL) + 0x0010000000000000ULL
        unusual |= bits[row] & ~(bits[row] - 1)
    return unusual >> 63


def floats_from(words, spare_bits, scale, low):
    if not (is_column(words, np.NPY_UINT64) and type(scale) is type(low) is float and 0 < spare_bits < 64):
        return plain.floats_from(words, spare_bits, scale, low)
    values = new_column(length(words), np.NPY_FLOAT64)
    cdef double* out = floats(values)
    cdef uint64_t* drawn = <uint64_t*>integers(words)
    cdef double times = scale, plus = low
    cdef int shift = spare_bits
    cdef Py_ssize_t row
    for row in range(length(words)):
        out[row] = <double><int64_t>(drawn[row] >> shift) * times + plus
    return values
