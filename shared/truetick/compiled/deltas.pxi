# The delta encoder, and byte planes: the twins of codec/layout.py, delta.py, batch.py and planes.py.
#
# Sums that may overflow are done on unsigned integers, which wrap at 64 bits as numpy's do.

Baseline = None
WireRows = None
pack_extras = None


cdef inline uint64_t zigzag(int64_t value) noexcept:
    return (<uint64_t>value << 1) ^ <uint64_t>(value >> 63)


cdef int width_of(int64_t* values, Py_ssize_t count) noexcept:
    cdef uint64_t bits = 0
    cdef Py_ssize_t place
    cdef int width = 0
    for place in range(count):
        bits |= zigzag(values[place])
    while bits:
        bits >>= 8
        width += 1
    return width


cdef bytes planes_of(int64_t* matrix, Py_ssize_t rows, Py_ssize_t count):
    cdef Py_ssize_t row, place, size = rows
    cdef int plane
    widths = PyBytes_FromStringAndSize(NULL, rows)
    cdef char* width = PyBytes_AS_STRING(widths)
    for row in range(rows):
        width[row] = width_of(matrix + row * count, count)
        size += width[row] * count
    packed = PyBytes_FromStringAndSize(NULL, size)
    cdef uint8_t* out = <uint8_t*>PyBytes_AS_STRING(packed)
    memcpy(out, width, rows)
    out += rows
    for row in range(rows):
        for plane in range(width[row]):
            for place in range(count):
                out[place] = <uint8_t>(zigzag(matrix[row * count + place]) >> 8 * plane)
            out += count
    return packed


cdef list run_of(int64_t* values, Py_ssize_t count):
    """This overwrites the values with their steps."""
    cdef int64_t first = values[0] if count else 0
    cdef Py_ssize_t place
    for place in range(count - 1, 0, -1):
        values[place] = <int64_t>(<uint64_t>values[place] - <uint64_t>values[place - 1])
    if count:
        values[0] = 0
    return [count, first, planes_of(values, 1, count)]


def pack_planes(matrix):
    if type(matrix) is not np.ndarray or np.PyArray_NDIM(matrix) != 2:
        return plain.pack_planes(matrix)
    cdef Py_ssize_t rows = length(matrix), count = np.PyArray_DIM(matrix, 1)
    if not is_matrix(matrix, rows, count):
        return plain.pack_planes(matrix)
    return planes_of(integers(matrix), rows, count)


def pack_run(values):
    if not is_column(values, np.NPY_INT64):
        return plain.pack_run(values)
    steps = np.PyArray_Copy(values)
    return run_of(integers(steps), length(steps))


def unpack_planes(packed, Py_ssize_t row_count, Py_ssize_t count):
    # These are a stranger's bytes. Nothing is read beyond the widths until the length has been checked.
    if type(packed) is not bytes or not 0 < row_count <= len(packed) or not 0 <= count < 2**31:
        return plain.unpack_planes(packed, row_count, count)
    cdef uint8_t* widths = <uint8_t*>PyBytes_AS_STRING(packed)
    cdef Py_ssize_t row, place, left = len(packed) - row_count
    for row in range(row_count):
        left -= widths[row] * count
        if widths[row] > 8 or left < 0:
            return plain.unpack_planes(packed, row_count, count)
    if left:
        return plain.unpack_planes(packed, row_count, count)

    matrix = new_matrix(row_count, count)
    cdef uint64_t* values = <uint64_t*>integers(matrix)
    cdef uint8_t* source = widths + row_count
    cdef int plane
    for row in range(row_count):
        memset(values, 0, 8 * count)
        for plane in range(widths[row]):
            for place in range(count):
                values[place] |= <uint64_t>source[place] << 8 * plane
            source += count
        for place in range(count):
            values[place] = (values[place] >> 1) ^ (0 - (values[place] & 1))
        values += count
    return matrix


cdef inline bint same_ids(ids, other) noexcept:
    if not is_column(other, np.NPY_INT64) or length(other) != length(ids):
        return False
    return ids is other or memcmp(integers(ids), integers(other), 8 * length(ids)) == 0


cdef void quantise(
    double* values, int64_t* out, Py_ssize_t count, double scale, double limit, int64_t turn
) noexcept:
    cdef Py_ssize_t row
    for row in range(count):
        out[row] = llrint(min(max(values[row], -limit), limit) * scale)
    if turn > 0:
        for row in range(count):
            if not 0 <= out[row] < turn:
                out[row] %= turn  # Cython's remainder has Python's sign.


def Layout_capture(self, rows, old_ids=None):
    return capture(self, rows, old_ids)


cdef object capture(self, rows, old_ids):
    ids = rows["id"]
    if not is_column(ids, np.NPY_INT64):
        return plain.Layout_capture(self, rows, old_ids)
    cdef list ways = get(self, "ways")
    cdef Py_ssize_t row, count = length(ids)
    numbers = new_matrix(len(ways), count)
    cdef int64_t* out = integers(numbers)
    for way in ways:
        name, indexes, scale, limit, turn, _ = items_of(way)
        column = rows[name]
        if len(column) != count:
            return plain.Layout_capture(self, rows, old_ids)
        if indexes is not None:
            for row in range(count):
                out[row] = indexes[column[row]]
        elif scale and is_column(column, np.NPY_FLOAT64):
            quantise(floats(column), out, count, scale, limit, turn)
        elif not scale and (is_column(column, np.NPY_INT64) or is_column(column, np.NPY_FLOAT64)):
            memcpy(out, integers(column), 8 * count)
        elif not scale and is_column(column, np.NPY_BOOL):
            for row in range(count):
                out[row] = (<uint8_t*>np.PyArray_DATA(column))[row] != 0
        else:
            return plain.Layout_capture(self, rows, old_ids)
        out += count
    ids = old_ids if same_ids(ids, old_ids) else np.PyArray_Copy(ids)
    extras = [rows[name].copy() for name in <dict?>get(self, "extra")]
    return named_tuple(WireRows, (ids, numbers, extras))


cdef object delta_of(layout, old, new):
    """Return what `encode_delta` does, or None to leave it to the plain function."""
    old_rows, old_slope = items_of(old)
    old_ids, old_numbers, old_extras = items_of(old_rows)
    ids, numbers, extras = items_of(new)
    has_slope = get(layout, "has_slope")
    if not (is_column(ids, np.NPY_INT64) and is_column(old_ids, np.NPY_INT64)):
        return None
    cdef Py_ssize_t fields = len(has_slope), count = length(ids), old_count = length(old_ids)
    if not (
        is_matrix(has_slope, fields, 1)
        and is_matrix(numbers, fields, count)
        and is_matrix(old_numbers, fields, old_count)
        and is_matrix(old_slope, fields, old_count)
    ):
        return None
    cdef bint are_same = same_ids(ids, old_ids)
    if extras and not are_same:
        return None

    cdef dict parts = {}
    slope = new_matrix(fields, count)
    # First each row's old row, and then room for the largest matrix or run that is packed.
    cdef int64_t* old_row_of = <int64_t*>PyMem_Malloc(8 * (count + max(old_count, (fields + 1) * count) + 1))
    if old_row_of == NULL:
        raise MemoryError
    cdef int64_t* misses = old_row_of + count
    cdef Py_ssize_t field
    cdef uint64_t any_miss = 0
    try:
        if not are_same:
            match_rows(old_ids, ids, numbers, old_row_of, misses, parts)
        for field in range(fields):
            any_miss |= find_misses(
                <uint64_t*>integers(numbers) + field * count,
                <uint64_t*>integers(old_numbers) + field * old_count,
                <uint64_t*>integers(old_slope) + field * old_count,
                NULL if are_same else old_row_of,
                count,
                <uint64_t*>integers(slope) + field * count,
                <uint64_t*>misses + field * count,
            )
            if not integers(has_slope)[field]:
                memset(integers(slope) + field * count, 0, 8 * count)
        if any_miss:
            parts["miss"] = planes_of(misses, fields, count)
    finally:
        PyMem_Free(old_row_of)

    if extras:
        packed_extras = pack_extras(get(layout, "extra"), extras, old_extras)
        if packed_extras:
            parts["extra"] = packed_extras
    return parts, named_tuple(Baseline, (new, slope))


cdef int match_rows(old_ids, ids, numbers, int64_t* old_row_of, int64_t* scratch, dict parts) except -1:
    """Find each row's old row, or −1, by walking along the ids. Add the parts `gone` and `new`."""
    cdef Py_ssize_t count = length(ids), old_count = length(old_ids), fields = length(numbers)
    cdef Py_ssize_t row, field, old_row = 0, gone = 0, added = 0
    cdef bint is_gone, is_new
    cdef int64_t* before = integers(old_ids)
    cdef int64_t* after = integers(ids)
    row = 0
    while row < count and old_row < old_count:  # It has no branch, since which column is ahead is a toss-up.
        is_gone, is_new = before[old_row] < after[row], before[old_row] > after[row]
        scratch[gone] = old_row
        gone += is_gone
        old_row_of[row] = -1 if is_new else old_row
        row += not is_gone
        old_row += not is_new
    for row in range(row, count):
        old_row_of[row] = -1
    for old_row in range(old_row, old_count):
        scratch[gone] = old_row
        gone += 1
    if gone:
        parts["gone"] = run_of(scratch, gone)

    cdef int64_t* added_rows = scratch
    for row in range(count):
        if old_row_of[row] < 0:
            added_rows[added] = row
            added += 1
    if added:
        for field in range(fields):
            for row in range(added):
                scratch[(field + 1) * added + row] = integers(numbers)[field * count + added_rows[row]]
        for row in range(added):
            scratch[row] = integers(ids)[added_rows[row]]
        parts["new"] = [run_of(scratch, added), planes_of(scratch + added, fields, added)]
    return 0


cdef uint64_t find_misses(
    uint64_t* numbers,
    uint64_t* old_numbers,
    uint64_t* old_slope,
    int64_t* old_row_of,
    Py_ssize_t count,
    uint64_t* changes,
    uint64_t* misses,
) noexcept:
    """Fill in one field's changes and misses. Return 0 if every miss is."""
    cdef uint64_t any_miss = 0
    cdef Py_ssize_t row, old_row
    for row in range(count):
        old_row = row if old_row_of == NULL else old_row_of[row]
        if old_row < 0:
            changes[row] = 0
            misses[row] = 0
        else:
            changes[row] = numbers[row] - old_numbers[old_row]
            misses[row] = changes[row] - old_slope[old_row]
            any_miss |= misses[row]
    return any_miss


def encode_delta(layout, old, new):
    return delta_of(layout, old, new) or plain.encode_delta(layout, old, new)


cdef void gather(int64_t* values, int64_t* rows, Py_ssize_t count, int64_t* out) noexcept:
    cdef Py_ssize_t place
    for place in range(count):
        out[place] = values[rows[place]]


def encode_deltas(layout, olds, whole, seen):
    all_ids, all_numbers, extras = items_of(whole)
    cdef Py_ssize_t field, place, fields = len(all_numbers), count = len(all_ids)
    if extras or len(olds) != len(seen) or not is_matrix(all_numbers, fields, count):
        return plain.encode_deltas(layout, olds, whole, seen)
    cdef list encoded = []
    cdef int64_t row
    for old, rows in zip(olds, seen):
        if not is_column(rows, np.NPY_INT64):
            return plain.encode_deltas(layout, olds, whole, seen)
        numbers = new_matrix(fields, length(rows))
        for place in range(length(rows)):
            row = integers(rows)[place]
            if not 0 <= row < count:
                return plain.encode_deltas(layout, olds, whole, seen)
        for field in range(fields):
            out = integers(numbers) + field * length(rows)
            gather(integers(all_numbers) + field * count, integers(rows), length(rows), out)
        new = named_tuple(WireRows, (picked(all_ids, rows), numbers, []))
        encoded.append(delta_of(layout, old, new) or plain.encode_delta(layout, old, new))
    return encoded
