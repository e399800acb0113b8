# Who is near a place: the twins of world/space/sorted_table.py, and of what simulation/sight.py
# makes of the answer.

cdef enum:
    CANDIDATES_MAX = 512


cdef inline Py_ssize_t first_float_not_below(double* ascending, Py_ssize_t count, double value) noexcept:
    cdef Py_ssize_t low = 0, high = count, middle
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline int lowest_bit(uint64_t bits) noexcept:
    """Return the place of the lowest bit that is set. Alone it is a power of two, so a float's exponent."""
    cdef double alone = <double>(bits & (0 - bits))
    memcpy(&bits, &alone, 8)
    return <int>(bits >> 52) - 1023


@cython.cdivision(True)
cdef inline double shortest(double change, double period) noexcept:
    return change - period * rint(change / period) if period else change


def SortedTable_in_strip(self, double x, double y, double distance, double reach):
    xs, ys, rows = self._x, self._y, self._rows
    are_floats = is_column(xs, np.NPY_FLOAT64) and is_column(ys, np.NPY_FLOAT64)
    if not (are_floats and is_column(rows, np.NPY_INT64)):
        return plain.SortedTable_in_strip(self, x, y, distance, reach)
    cdef Py_ssize_t count = min(length(xs), length(ys), length(rows)), words = count // 64 + 1
    cdef double width = self._periods[0] or 0.0, height = self._periods[1] or 0.0, dx, dy
    cdef Py_ssize_t first = first_float_not_below(floats(xs), count, x - reach)
    cdef Py_ssize_t end = first_float_not_below(floats(xs), count, x + reach)
    cdef Py_ssize_t[CANDIDATES_MAX] candidates
    cdef Py_ssize_t start, place, candidate, candidate_count, word, found = 0
    cdef uint64_t row, is_near

    # Setting a bit for each row that is found puts them in order without a sort.
    cdef uint64_t* bits = <uint64_t*>PyMem_Calloc(words, 8)
    if bits == NULL:
        raise MemoryError
    try:
        for start in range(first, end, CANDIDATES_MAX):
            # Most of the strip is too far up or down. With no branch, the processor need not guess.
            candidate_count = 0
            for place in range(start, min(start + CANDIDATES_MAX, end)):
                candidates[candidate_count] = place
                candidate_count += fabs(shortest(floats(ys)[place] - y, height)) <= reach
            for candidate in range(candidate_count):
                place = candidates[candidate]
                dx, dy = shortest(floats(xs)[place] - x, width), shortest(floats(ys)[place] - y, height)
                row = <uint64_t>integers(rows)[place]
                if row < <uint64_t>count:
                    is_near = sqrt(dx * dx + dy * dy) <= distance
                    bits[row >> 6] |= is_near << (row & 63)
                    found += is_near
        near = new_column(found, np.NPY_INT64)
        place = 0
        for word in range(words):
            while bits[word]:
                integers(near)[place] = 64 * word + lowest_bit(bits[word])
                bits[word] &= bits[word] - 1
                place += 1
    finally:
        PyMem_Free(bits)
    return near


def Sight_chosen_rows(self, kind, choice):
    if not is_column(choice, np.NPY_INT64):
        return plain.Sight_chosen_rows(self, kind, choice)
    cdef int64_t last = -1, count = get(get(self, "_state"), "stores")[kind].count
    cdef Py_ssize_t place
    for place in range(length(choice)):
        if not last < integers(choice)[place] < count:
            return plain.Sight_chosen_rows(self, kind, choice)
        last = integers(choice)[place]
    return np.PyArray_Copy(choice)  # The game may change its own array later.


def has_row(rows, row):
    cdef int64_t wanted
    if not (is_column(rows, np.NPY_INT64) and is_int64(row, &wanted)):
        return plain.has_row(rows, row)
    cdef Py_ssize_t at = first_not_below(integers(rows), length(rows), wanted)
    return at < length(rows) and integers(rows)[at] == wanted
