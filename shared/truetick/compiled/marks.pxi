# The marks of spawns and despawns: the twins of `tick_marks` in world/blend.py, and of codec/marks.py.

MARK_TICK = None


cdef dict marks_of(dict rows, Py_ssize_t first, Py_ssize_t end, int64_t tick):
    """Return a copy of that stretch of the rows, as marks."""
    index, ticks = new_column(end - first, np.NPY_INT64), new_column(end - first, np.NPY_INT64)
    cdef Py_ssize_t place
    for place in range(end - first):
        integers(index)[place] = first + place
        integers(ticks)[place] = tick
    cdef dict marks = {name: picked(column, index) for name, column in rows.items()}
    marks[MARK_TICK] = ticks
    return marks


def tick_marks(store, tick, first_new_id):
    cdef list ended = get(store, "ended")
    cdef dict buffers = get(store, "buffers")
    cdef Py_ssize_t first, count = integer(store, "count")
    ids = buffers["id"]
    # With no teleport, and gaps that were closed just once, the ids that ended are in order.
    is_usual = not (get(store, "dead") or get(store, "jumped")) and len(ended) <= 1
    if not (is_usual and is_column(ids, np.NPY_INT64) and length(ids) >= count):
        return plain.tick_marks(store, tick, first_new_id)
    first = first_not_below(integers(ids), count, first_new_id)
    starts = marks_of(buffers, first, count, tick) if first < count else None
    if not ended:
        return starts, None
    ids = ended[0]["id"]
    if not is_column(ids, np.NPY_INT64):
        return plain.tick_marks(store, tick, first_new_id)
    return starts, marks_of(ended[0], 0, first_not_below(integers(ids), length(ids), first_new_id), tick)


def encode_marks(layout, marks, ticks, nearby, tick):
    ids, numbers, extras = items_of(marks)
    nearby_ids, nearby_numbers, _ = items_of(nearby)
    cdef Py_ssize_t field, row, fields = len(numbers), count = len(ids), nearby_count = len(nearby_ids)
    found = positions(nearby_ids, ids)
    if extras or not (
        is_column(ticks, np.NPY_INT64)
        and is_column(found, np.NPY_INT64)
        and length(ticks) == length(found) == count
        and is_matrix(numbers, fields, count)
        and is_matrix(nearby_numbers, fields, nearby_count)
    ):
        return plain.encode_marks(layout, marks, ticks, nearby, tick)
    matrix = new_matrix(1 + fields, count)
    cdef uint64_t* out = <uint64_t*>integers(matrix)
    for row in range(count):
        out[row] = <int64_t>tick - integers(ticks)[row]
        for field in range(fields):
            out[(1 + field) * count + row] = integers(numbers)[field * count + row]
            at = integers(found)[row]
            if at >= 0:
                out[(1 + field) * count + row] -= integers(nearby_numbers)[field * nearby_count + at]
    return [pack_run(ids), planes_of(integers(matrix), 1 + fields, count), None]
