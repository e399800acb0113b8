# Spawning, despawning and closing the gaps: the twins of world/store.py and column_store.py.

Loans = None
frozen_cells = None

cdef tuple ANY_OWNER = (int, 0, INT64_MAX)


def ColumnStore_init(self, kind, rows, *, read_only=None, viewer=None):
    """Only for a frame's store of plain numbers, which is made again and again."""
    cdef dict fields = kind._columns, cells = {}
    public_numbers = kind._public_numbers
    if read_only is None or type(rows) is not dict or not len(public_numbers) == len(fields) == len(rows):
        return plain.ColumnStore_init(self, kind, rows, read_only=read_only, viewer=viewer)
    for name in fields:
        cells[name] = PyMemoryView_FromObject((<dict>rows)[name])
    put(self, "kind", kind)
    put(self, "fields", fields)
    put(self, "read_only", read_only)
    put(self, "viewer", viewer)
    put(self, "state", None)
    put(self, "count", len(rows["id"]))
    put(self, "dead", set())
    put(self, "entity_by_id", {})
    put(self, "cells", cells)
    put(self, "timers", {})
    put(self, "loans", Loans())
    put(self, "_lent_writable", set())
    put(self, "needs_end_hook", False)
    put(self, "_places", None)
    put(self, "ended", [])
    put(self, "jumped", set())
    put(self, "_lists_by_owner", {})
    put(self, "_packed_columns", {})
    put(self, "_column_bytes", None)
    put(self, "query_cache", {})
    put(self, "lookup", None)
    put(self, "buffers", rows)
    put(self, "_rows", None)
    put(self, "_may_be_held", True)
    put(self, "_ranges", {})


def ColumnStore_entity(self, row):
    return entity_at(self, row)


cdef object entity_at(self, row):
    cdef dict cells = get(self, "cells"), by_id = get(self, "entity_by_id")
    entity_id = cells["id"][row]
    entity = by_id.get(entity_id)
    if entity is None:
        entity = object.__new__(get(self, "kind"))
        put(entity, "id", entity_id)
        put(entity, "alive", True)
        put(entity, "_store", self)
        put(entity, "_row", row)
        put(entity, "_cells", cells)
        put(entity, "_ranges", get(self, "_ranges"))
        by_id[entity_id] = entity
    return entity


def ColumnStore_owned_by(self, owner):
    owners = get(self, "buffers")["owner"]
    cdef Py_ssize_t row, count = integer(self, "count")
    cdef int64_t wanted
    if not is_int64(owner, &wanted) or not is_column(owners, np.NPY_INT64) or length(owners) < count:
        return plain.ColumnStore_owned_by(self, owner)
    cdef set dead = get(self, "dead")
    return [row for row in range(count) if integers(owners)[row] == wanted and row not in dead]


def ColumnStore_entities(self, owner=ANYONE):
    return entities_of(self, owner)


cdef list entities_of(store, owner):
    cdef dict lists = get(store, "_lists_by_owner")
    cdef list entities = lists.get(owner)
    if entities is not None:
        return entities
    if type(owner) is not int or get(store, "dead") or get(store, "_lent_writable"):
        return plain.ColumnStore_entities(store, owner)
    rows = range(get(store, "count")) if owner == ANYONE else ColumnStore_owned_by(store, owner)
    entities = [entity_at(store, row) for row in rows]
    if entities or owner == ANYONE:
        lists[owner] = entities
    return entities


def Store_write_new_row(self, entity_id, values):
    cdef dict cells = get(self, "cells"), ranges = get(self, "_ranges"), fields = get(self, "fields")
    cdef Py_ssize_t row = integer(self, "count")
    cdef dict buffers = get(self, "buffers")
    buffers["id"][row] = entity_id
    for name, buffer in buffers.items():
        takes = ranges.get(name)
        if name in values:
            value = values[name]
            if takes is None and name == "owner":
                takes = ANY_OWNER
            if takes is None or not write_as_it_is(cells[name], row, takes, value):
                self._write(name, row, value)
        elif name != "id":
            value = fields[name].default
            if takes is None or not write_as_it_is(cells[name], row, takes, value):
                buffer[row] = value


def Store_cut_loose(self, entity):
    cdef Py_ssize_t row = integer(entity, "_row")
    cdef dict last = {}, cells = get(self, "cells")
    cdef char code
    cdef char* cell
    for name, field in (<dict?>get(self, "fields")).items():
        cell = cell_at(cells[name], row, &code)
        last[name] = frozen_cells(field, cells[name], row) if cell == NULL else (cell_value(cell, code),)
    put(entity, "_cells", last)
    put(entity, "_ranges", {})
    put(entity, "_row", 0)
    put(entity, "alive", False)


def ColumnStore_close_gaps(self, dead):
    cdef Py_ssize_t count = integer(self, "count"), gaps = len(dead), gap, start, end, size
    if not is_column(dead, np.NPY_INT64):
        return plain.ColumnStore_close_gaps(self, dead)
    cdef int64_t* gone = integers(dead)
    for gap in range(gaps):
        if not (gone[gap - 1] if gap else -1) < gone[gap] < count:
            return plain.ColumnStore_close_gaps(self, dead)
    cdef np.ndarray buffer
    cdef dict buffers = get(self, "buffers")
    for buffer in buffers.values():
        if buffer is None or not np.PyArray_ISCARRAY(buffer) or len(buffer) < count:
            return plain.ColumnStore_close_gaps(self, dead)

    cdef char* data
    for buffer in buffers.values():
        data = <char*>np.PyArray_DATA(buffer)
        size = np.PyArray_NBYTES(buffer) // max(1, length(buffer))
        for gap in range(gaps):  # Move up the rows between this gap and the next.
            start = gone[gap] + 1
            end = gone[gap + 1] if gap + 1 < gaps else count
            if np.PyArray_TYPE(buffer) == np.NPY_OBJECT:  # Only numpy keeps the objects' counts right.
                buffer[start - gap - 1 : end - gap - 1] = buffer[start:end]
            else:
                memmove(data + (start - gap - 1) * size, data + start * size, (end - start) * size)

    for entity in (<dict?>get(self, "entity_by_id")).values():
        start = integer(entity, "_row")
        gap = first_not_below(gone, gaps, start)
        if gap:
            put(entity, "_row", start - gap)
