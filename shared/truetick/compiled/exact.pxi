# What an agent in lockstep is shown of a tick: the twins of codec/exact.py.

Float = None
save_column = None


def changed_columns(dict fields not None, dict rows not None, dict sent not None):
    cdef list columns = []
    cdef char* cells
    cdef Py_ssize_t size
    for name, field in fields.items():
        column, before = rows[name], sent.get(name)
        if is_column(column, np.NPY_FLOAT64) or is_column(column, np.NPY_INT64):
            cells, size = <char*>integers(column), 8 * length(column)
            if type(before) is bytes and len(<bytes>before) == size:
                if memcmp(cells, PyBytes_AS_STRING(before), size) == 0:
                    columns.append(None)
                    continue
            data = PyBytes_FromStringAndSize(cells, size)
        else:
            data = save_column(field, column)
        columns.append(None if data == before else data)
        sent[name] = data
    return columns


def updated_rows(dict fields not None, dict old not None, columns, settings):
    # These are a stranger's bytes. Only new values for unbounded floats, in the same rows, are read here.
    if type(columns) is not tuple or len(<tuple>columns) != len(fields) or not old:
        return plain.updated_rows(fields, old, columns, settings)
    cdef dict rows = old.copy()
    cdef Py_ssize_t place = 0, count = len(old["id"])
    for name, field in fields.items():
        data = (<tuple>columns)[place]
        place += 1
        if data is None:
            continue
        if type(data) is not bytes or len(<bytes>data) != 8 * count or not is_any_float(field):
            return plain.updated_rows(fields, old, columns, settings)
        column = new_column(count, np.NPY_FLOAT64)
        memcpy(floats(column), PyBytes_AS_STRING(data), 8 * count)
        if has_unusual_float(column):
            return plain.updated_rows(fields, old, columns, settings)
        rows[name] = column
    return rows


cdef bint is_any_float(field) except -1:
    return type(field) is Float and field.min is None and field.max is None and field.wrap is None
