# Quick access to the engine's own Python objects, which the twins share with the plain code.

cdef extern from "structmember.h":
    enum: T_OBJECT_EX

    ctypedef struct PyMemberDef:
        int type
        Py_ssize_t offset

    ctypedef struct PyMemberDescrObject:
        PyMemberDef* d_member

# Compiled code that writes `peer.sent_tick` looks the name up each time, and is slower at it than the
# interpreter is. `get(peer, "sent_tick")` does as the interpreter does: each place where it is written
# remembers where in the object that slot was. `integer`, `put` and `add_to` do likewise.

cdef extern from *:
    """
    typedef struct { unsigned int version; int offset; } Site;
    #define SITES_MAX 1024
    static Site sites[SITES_MAX];
    #define SITE_AT(number) (sites + (number) + 0 * sizeof(char[(number) < SITES_MAX ? 1 : -1]))
    #define truetick_get(instance, name) get_at(SITE_AT(__COUNTER__), instance, name)
    #define truetick_integer(instance, name) integer_at(SITE_AT(__COUNTER__), instance, name)
    #define truetick_put(instance, name, value) put_at(SITE_AT(__COUNTER__), instance, name, value)
    #define truetick_add_to(instance, name, amount) add_at(SITE_AT(__COUNTER__), instance, name, amount)
    """
    ctypedef struct Site:
        unsigned int version  # Python gives each class a number, and a new one whenever the class changes.
        int offset  # Or 0 if the name is not among the class's `__slots__`.

    object get "truetick_get"(instance, str name)
    int64_t integer "truetick_integer"(instance, str name) except? -1
    # For a slot, this goes round the class's `__setattr__`.
    int put "truetick_put"(instance, str name, value) except -1
    int add_to "truetick_add_to"(instance, str name, int64_t amount) except -1

cdef enum:
    RECENT_MAX = 509

# For a site that sees several classes in turn, as one that reads entities does.
cdef struct Recent:
    Site* site
    Site found

cdef Recent[RECENT_MAX] recent


cdef int offset_of(kind, str name) except -1:
    """Return where the class's instances have that slot, or 0 if it is none."""
    member = getattr(kind, name, None)
    if type(member) is MemberDescriptorType and issubclass(kind, member.__objclass__):
        if (<PyMemberDescrObject*>member).d_member.type == T_OBJECT_EX:
            return (<PyMemberDescrObject*>member).d_member.offset
    return 0


cdef int find_slot(Site* site, instance, str name) except -1:
    cdef unsigned int version = Py_TYPE(instance).tp_version_tag
    cdef Recent* entry = &recent[<unsigned int>(<size_t>site * 8 + version) % <unsigned int>RECENT_MAX]
    if version and entry.site == site and entry.found.version == version:
        site[0] = entry.found
        return 0
    cdef int offset = offset_of(type(instance), name)  # This gives the class a version, if it had none.
    site[0] = Site(Py_TYPE(instance).tp_version_tag, offset)
    entry.site, entry.found = site, site[0]
    return 0


cdef inline PyObject** slot_at(Site* site, instance, str name) except? NULL:
    """Return NULL if that name is no slot."""
    if site.version != Py_TYPE(instance).tp_version_tag or not site.version:
        find_slot(site, instance, name)
    return <PyObject**>(<char*><PyObject*>instance + site.offset) if site.offset else NULL


cdef inline object get_at "get_at"(Site* site, instance, str name):
    cdef PyObject* value
    if site.version == Py_TYPE(instance).tp_version_tag and site.version and site.offset and learning is None:
        value = (<PyObject**>(<char*><PyObject*>instance + site.offset))[0]
        if value != NULL:
            return <object>value
    return get_slowly(site, instance, name)


cdef object get_slowly(Site* site, instance, str name):
    cdef PyObject** slot = slot_at(site, instance, name)
    if slot == NULL or slot[0] == NULL:
        return getattr(instance, name)
    if learning is not None:
        learning.note(slot, 8)
        learning.note_object(<object>slot[0], 2)
    return <object>slot[0]


cdef int64_t integer_at "integer_at"(Site* site, instance, str name) except? -1:
    return get_at(site, instance, name)


cdef int put_at "put_at"(Site* site, instance, str name, value) except -1:
    cdef PyObject** slot = slot_at(site, instance, name)
    if slot == NULL:
        setattr(instance, name, value)
        return 0
    cdef PyObject* old = slot[0]
    Py_INCREF(value)
    slot[0] = <PyObject*>value
    Py_XDECREF(old)
    return 0


cdef int add_at "add_at"(Site* site, instance, str name, int64_t amount) except -1:
    return put_at(site, instance, name, integer_at(site, instance, name) + amount)


cdef object named_tuple(type kind, tuple values):
    """Return `kind(*values)`, without the cost of a named tuple's `__new__`, which is Python code."""
    made = PyType_GenericAlloc(<PyTypeObject*>kind, len(values))
    cdef Py_ssize_t place
    for place in range(len(values)):
        Py_INCREF(values[place])
        PyTuple_SET_ITEM(made, place, values[place])
    return made


cdef inline tuple items_of(named):
    """Return a named tuple as the tuple that it is, which is quicker to index."""
    if not isinstance(named, tuple):
        raise TypeError("expected a tuple")
    return <tuple>named


cdef inline bint is_int64(value, int64_t* number) noexcept:
    """Whether that is a plain int that fits in 64 bits. If so, `number` gets it."""
    cdef int overflow = 0
    if type(value) is not int:
        return False
    number[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
    return not overflow
