# The digest of a world: the twin of simulation/hashing.py.

cdef enum:
    REMEMBERED_BYTES_MAX = 104  # So that a `Part` is two lines of the processor's cache.

cdef struct Part:
    char* data  # For a short column of numbers, its memory. Otherwise NULL.
    Py_ssize_t size
    uint64_t hash
    char[REMEMBERED_BYTES_MAX] hashed  # What that memory held when it was last hashed.


@cython.final
cdef class Hasher:
    """Most short columns are the same as on the last tick, and comparing one is quicker than hashing it."""

    cdef Py_ssize_t count
    cdef Part* parts
    cdef list lists  # The `column_bytes` of each store, which keep alive the memory that `parts` point to.

    def __cinit__(self, Py_ssize_t count):
        self.parts = <Part*>PyMem_Calloc(count, sizeof(Part))
        if self.parts == NULL:
            raise MemoryError
        self.count = count
        self.lists = []

    def __dealloc__(self):
        PyMem_Free(self.parts)

    cpdef digest(self, tuple first_hashes, list stores):
        cdef Py_ssize_t index, place, part = len(first_hashes)
        cdef list columns, lists = []
        for store in stores:
            lists.append(get(store, "_column_bytes") or store.column_bytes())
            part += len(<list?>lists[-1])
        if part != self.count:
            raise ValueError(f"a digest has {self.count} parts, not {part}")
        before, self.lists = self.lists, []  # If hashing fails, nothing counts as remembered.

        packed = PyBytes_FromStringAndSize(NULL, 8 * self.count)
        for part in range(len(first_hashes)):
            self.parts[part].hash = first_hashes[part]
        part = len(first_hashes)
        cdef bint is_same, is_in_place = len(before) == len(lists)
        for index in range(len(lists)):
            columns = lists[index]
            is_in_place = is_in_place and len(before[index]) == len(columns)
            is_same = is_in_place and before[index] is columns
            for place in range(len(columns)):
                if not (is_same and is_unchanged(&self.parts[part])):
                    hash_afresh(&self.parts[part], columns[place])
                part += 1
        self.lists = lists

        for part in range(self.count):
            memcpy(PyBytes_AS_STRING(packed) + 8 * part, &self.parts[part].hash, 8)
        cdef bytes whole = xxh3_64_digest(packed)
        digest = PyBytes_FromStringAndSize(NULL, 8 + self.count)
        memcpy(PyBytes_AS_STRING(digest), PyBytes_AS_STRING(whole), 8)
        for part in range(self.count):
            PyBytes_AS_STRING(digest)[8 + part] = <char>self.parts[part].hash
        return digest


cdef inline bint is_unchanged(Part* part) noexcept:
    return part.data != NULL and memcmp(part.data, part.hashed, part.size) == 0


cdef int hash_afresh(Part* part, column) except -1:
    part.data = NULL
    part.hash = xxh3_64_intdigest(column)
    if type(column) is not memoryview:
        return 0
    cdef Py_buffer* view = PyMemoryView_GET_BUFFER(column)
    if view.ndim == 1 and view.len <= REMEMBERED_BYTES_MAX and view.strides[0] == view.itemsize:
        part.data = <char*>view.buf
        part.size = view.len
        memcpy(part.hashed, part.data, part.size)
    return 0
