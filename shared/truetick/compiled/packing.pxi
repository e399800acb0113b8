# msgpack for the short, plain values of a steady tick. The library takes ten times as long over each.

cdef enum:
    PACKED_BYTES_MAX = 4096
    HEAD_BYTES_MAX = 9  # Of any number, or of what comes before some bytes or an array's items.
    DEPTH_MAX = 8


cdef char* write_big_endian(char* out, int head, uint64_t value, int size) noexcept:
    cdef int place
    out[0] = <char>head
    for place in range(size):
        out[size - place] = <char>(value >> 8 * place)
    return out + 1 + size


cdef char* write_integer(char* out, int64_t value) noexcept:
    if -32 <= value < 128:
        return write_big_endian(out, <int>value, 0, 0)
    cdef int size_class = 0
    cdef uint64_t bits = value if value >= 0 else <uint64_t>~value << 1  # A sign takes one more bit.
    while size_class < 3 and bits >> (8 << size_class):
        size_class += 1
    return write_big_endian(out, (0xCC if value >= 0 else 0xD0) + size_class, value, 1 << size_class)


cdef char* write_value(char* out, char* end, value, int depth) noexcept:
    """Return where it ends, or NULL if it does not fit or is for the library to pack."""
    cdef int64_t whole
    cdef double number
    cdef Py_ssize_t size, place = 0
    cdef PyObject* key
    cdef PyObject* item
    if out == NULL or end - out < HEAD_BYTES_MAX or depth > DEPTH_MAX:
        return NULL
    if is_int64(value, &whole):
        return write_integer(out, whole)
    if type(value) is tuple or type(value) is list:
        size = PySequence_Fast_GET_SIZE(value)
        out = write_big_endian(out, 0x90 + size, 0, 0) if size < 16 else write_big_endian(out, 0xDC, size, 2)
        for place in range(size):
            out = write_value(out, end, <object>PySequence_Fast_GET_ITEM(value, place), depth + 1)
            if out == NULL:
                break
        return out
    if type(value) is bytes:
        size = len(<bytes>value)
        out = write_big_endian(out, 0xC4, size, 1) if size < 256 else write_big_endian(out, 0xC5, size, 2)
        return write_bytes(out, end, PyBytes_AS_STRING(value), size)
    if type(value) is float:
        number = PyFloat_AS_DOUBLE(value)
        memcpy(&whole, &number, 8)
        return write_big_endian(out, 0xCB, whole, 8)
    if value is None or value is False or value is True:
        return write_big_endian(out, 0xC0 if value is None else 0xC2 + (value is True), 0, 0)
    if type(value) is str and PyUnicode_IS_ASCII(value) and PyUnicode_GET_LENGTH(value) < 32:
        size = PyUnicode_GET_LENGTH(value)
        return write_bytes(write_big_endian(out, 0xA0 + size, 0, 0), end, <char*>PyUnicode_DATA(value), size)
    if type(value) is dict and len(<dict>value) < 16:
        out = write_big_endian(out, 0x80 + len(<dict>value), 0, 0)
        while PyDict_Next(value, &place, &key, &item):
            out = write_value(write_value(out, end, <object>key, depth + 1), end, <object>item, depth + 1)
        return out
    return NULL


cdef char* write_bytes(char* out, char* end, char* data, Py_ssize_t size) noexcept:
    if end - out < size:
        return NULL
    memcpy(out, data, size)
    return out + size


cdef bytes packed_by(owner, value):
    """Return `owner._pack(value)`."""
    cdef char[PACKED_BYTES_MAX] data
    cdef char* end = write_value(data, data + PACKED_BYTES_MAX, value, 0)
    if end == NULL:
        return get(owner, "_pack")(value)
    return PyBytes_FromStringAndSize(data, end - data)
