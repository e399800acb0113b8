# Fetches a room's objects into the processor's cache all at once, just ahead of its tick.
#
# In the time between two ticks of a room, the other rooms push its few hundred objects out of the cache. Each
# leads to the next, so the tick would wait for memory once for each, which is much of a small room's time.
# A prefetch is only a hint to the processor: an address that has gone out of date does no harm.

cdef extern from *:
    """
    #if defined(__GNUC__)
    /* Without the empty asm, the compiler takes a loop of hints to do nothing, and drops it. */
    #define truetick_prefetch(at) do { __builtin_prefetch((void *)(at)); __asm__ volatile(""); } while (0)
    #elif defined(_M_X64)
    #include <xmmintrin.h>
    #define truetick_prefetch(address) _mm_prefetch((char *)(address), _MM_HINT_T0)
    #else
    #define truetick_prefetch(address) ((void)(address))
    #endif
    """
    void truetick_prefetch(size_t address)

cdef enum:
    LINE_BYTES = 64  # The processor fetches this much at a time.
    LINES_MAX = 448  # Over: the rest are fetched as they are needed.
    FOLLOWED_ITEMS_MAX = 12  # The items of a longer list, tuple or dict are not noted.
    RELEARNING_TURNS = 128


@cython.final
cdef class Footprint:
    """The lines of memory that one room's tick, or its snapshot, was seen to use."""

    cdef size_t[LINES_MAX] lines  # In ascending order.
    cdef Py_ssize_t count
    cdef uint64_t turns  # How often it has been asked for.

    cdef void fetch(self) noexcept:
        cdef Py_ssize_t place
        for _ in range(2):  # The processor drops a hint when it has too many.
            for place in range(self.count):
                truetick_prefetch(self.lines[place])

    cdef void note(self, void* start, Py_ssize_t size) noexcept:
        cdef size_t line = <size_t>start - <size_t>start % LINE_BYTES
        cdef Py_ssize_t place
        while line < <size_t>start + size and self.count < LINES_MAX and sizeof(size_t) == 8:
            place = first_not_below(<int64_t*>self.lines, self.count, line)
            if place == self.count or self.lines[place] != line:
                memmove(self.lines + place + 1, self.lines + place, (self.count - place) * sizeof(size_t))
                self.lines[place] = line
                self.count += 1
            line += LINE_BYTES

    cdef void note_object(self, value, int depth) noexcept:
        """Note its start, and for one of Python's or numpy's containers, the start of what that holds."""
        cdef Py_ssize_t place = 0, size
        cdef PyObject* key
        cdef PyObject* item
        self.note(<PyObject*>value, 32)
        if type(value) is memoryview:
            self.note(<PyObject*>value, 160)
            self.note(PyMemoryView_GET_BUFFER(value).buf, 16)
        elif type(value) is np.ndarray:
            self.note(<PyObject*>value, 72)
            self.note(np.PyArray_DIMS(<np.ndarray>value), 16)
            self.note(np.PyArray_DATA(<np.ndarray>value), 16)
        elif type(value) is Hasher:
            for place in range((<Hasher>value).count):
                self.note(&(<Hasher>value).parts[place], 32)
                self.note((<Hasher>value).parts[place].data, 8)
        elif isinstance(value, (tuple, list)):
            size = PySequence_Fast_GET_SIZE(value)
            if depth and size <= FOLLOWED_ITEMS_MAX:
                self.note(PySequence_Fast_ITEMS(value), 8 * size)
                for place in range(size):
                    self.note_object(<object>PySequence_Fast_GET_ITEM(value, place), depth - 1)
        elif isinstance(value, dict) and depth and 0 < PyDict_GET_SIZE(value) <= FOLLOWED_ITEMS_MAX:
            self.note((<PyDictObject*>value).ma_keys, 48 + 24 * PyDict_GET_SIZE(value))
            while PyDict_Next(value, &place, &key, &item):
                self.note_object(<object>item, depth - 1)


cdef Footprint learning = None  # While it is set, `get` tells it of all that it fetches.


cdef int prefetch_for(owner) except -1:
    """Fetch what its coming work will use, or every so often begin to learn afresh what that is."""
    global learning
    if get(owner, "_footprint") is None:
        put(owner, "_footprint", Footprint())
    cdef Footprint footprint = get(owner, "_footprint")
    footprint.fetch()
    footprint.turns += 1
    learning = None
    if footprint.turns % RELEARNING_TURNS in (8, 9):  # By then its players have joined.
        learning = footprint
        if footprint.turns % RELEARNING_TURNS == 8:
            footprint.count = 0
    return 0
