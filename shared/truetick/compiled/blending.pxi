# What a client does to a few rows on every frame: the twins of world/blend.py.


def advance(rows, change, share, fields):
    if type(share) is not float:
        return plain.advance(rows, change, share, fields)
    cdef dict moved = dict(rows)
    cdef double part = share
    cdef Py_ssize_t row
    for name, field in fields.items():
        start, step = rows[name], change[name]
        if field.wrap is not None or field.min is not None or field.max is not None:
            moved[name] = plain.advance(rows, change, share, {name: field})[name]
            continue
        are_floats = is_column(start, np.NPY_FLOAT64) and is_column(step, np.NPY_FLOAT64)
        if not are_floats or length(start) != length(step):
            return plain.advance(rows, change, share, fields)
        column = new_column(length(start), np.NPY_FLOAT64)
        for row in range(length(start)):
            floats(column)[row] = floats(start)[row] + floats(step)[row] * part
        moved[name] = column
    return moved


def with_own(rows, own, player, alive):
    # Usually the player's entities are the same ones in the past as in the present, so only values change.
    ids, owners = rows["id"], rows["owner"]
    found = positions(ids, own["id"])
    if not (is_column(owners, np.NPY_INT64) and is_column(found, np.NPY_INT64) and len(ids) == len(owners)):
        return plain.with_own(rows, own, player, alive)
    cdef int64_t owner = player, at
    cdef Py_ssize_t row, unmatched = 0
    for row in range(length(owners)):
        unmatched += integers(owners)[row] == owner
    for row in range(length(found)):
        at = integers(found)[row]
        if at < 0 or (row and at <= integers(found)[row - 1]) or integers(owners)[at] != owner:
            return plain.with_own(rows, own, player, alive)
    if unmatched != length(found):
        return plain.with_own(rows, own, player, alive)
    cdef dict mixed = {}
    for name, column in rows.items():
        mixed[name] = column.copy()
        mixed[name][found] = own[name]
    return mixed
