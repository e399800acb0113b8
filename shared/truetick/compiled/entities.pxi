# What game code calls most: an entity's fields, and the world's look-ups.

cdef object Entity = None
FieldProperty = None
Table = None
ANYONE = -1


cdef object read_attribute(instance, name):
    """Do what Python does for a class that has a `__getattr__`, without looking for that on every read."""
    try:
        return PyObject_GenericGetAttr(instance, name)
    except AttributeError:
        pass
    return type(instance).__getattr__(instance, name)


# Where every entity has these slots, whatever its kind. `quicken_reads` finds them.
cdef int cells_offset, ranges_offset, row_offset


cdef inline PyObject* entity_slot(entity, int offset) noexcept:
    return (<PyObject**>(<char*><PyObject*>entity + offset))[0]


cdef inline PyObject* for_field(entity, int offset, name) except? NULL:
    """Return what the dict in that slot has for the field, or NULL."""
    cdef PyObject* by_name = entity_slot(entity, offset)
    if by_name == NULL or type(<object>by_name) is not dict:
        return NULL
    return PyDict_GetItemWithError(<object>by_name, name)


cdef inline Py_ssize_t row_of(entity) except? -1:
    cdef PyObject* row = entity_slot(entity, row_offset)
    return -1 if row == NULL else PyLong_AsSsize_t(<object>row)


cdef object read_field(entity, name):
    cdef PyObject* cells = for_field(entity, cells_offset, name)
    cdef char* cell = NULL
    cdef char code
    # A test may have put a mock in the field's place.
    cdef PyObject* reader = _PyType_Lookup(Py_TYPE(entity), name) if cells != NULL else NULL
    if reader != NULL and type(<object>reader) is FieldProperty:
        cell = cell_at(<object>cells, row_of(entity), &code)
    if cell == NULL:
        return read_attribute(entity, name)
    return cell_value(cell, code)


def quicken_reads(type kind not None, *, has_cells=False):
    global Entity, cells_offset, ranges_offset, row_offset
    if has_cells:
        Entity = kind._cells.__objclass__
        cells_offset = offset_of(Entity, "_cells")
        ranges_offset = offset_of(Entity, "_ranges")
        row_offset = offset_of(Entity, "_row")
    if kind.__getattribute__ is object.__getattribute__ and hasattr(kind, "__getattr__"):
        (<PyTypeObject*>kind).tp_getattro = read_field if has_cells else read_attribute


cdef bint write_as_it_is(cells, Py_ssize_t row, tuple takes, value) except -1:
    """Store the value and return True, if it is one that the field takes with no cleaning."""
    cdef char code
    cdef char* cell = cell_at(cells, row, &code)
    if cell == NULL or PyMemoryView_GET_BUFFER(cells).readonly:
        return False
    cdef double number
    cdef int64_t whole
    if code == b"d":
        if type(value) is float:
            number = value
        elif is_int64(value, &whole):
            number = <double>whole
        else:
            return False
        if not <double>takes[1] <= number <= <double>takes[2]:
            return False
        (<double*>cell)[0] = number + 0.0  # Adding zero turns −0.0 into 0.0.
    elif code == b"q":
        if not is_int64(value, &whole) or not <int64_t>takes[1] <= whole <= <int64_t>takes[2]:
            return False
        (<int64_t*>cell)[0] = whole
    else:
        if value is not True and value is not False:
            return False
        cell[0] = value is True
    return True


def Entity_setattr(self, name, value):
    cdef PyObject* takes = NULL
    cdef PyObject* cells = NULL
    if Entity is not None and PyObject_TypeCheck(self, <PyTypeObject*>Entity) and type(name) is str:
        takes, cells = for_field(self, ranges_offset, name), for_field(self, cells_offset, name)
    if takes != NULL and cells != NULL and write_as_it_is(<object>cells, row_of(self), <object>takes, value):
        return
    plain.Entity_setattr(self, name, value)


cdef object store_of(world, kind):
    stores = get(get(world, "_state"), "stores")
    cdef PyObject* store = PyDict_GetItemWithError(stores, kind) if isinstance(kind, type) else NULL
    return stores[kind] if store == NULL else <object>store


def World_tick(self):
    return get(get(self, "_state"), "tick")


def World_dt(self):
    return get(get(self, "_state"), "dt")


# What games call takes any arguments, so that a wrong call gets Python's own error from the plain function.

cdef object ABSENT = object()  # Stands for an argument that was not given.


cdef tuple present(tuple leading, tuple more):
    return tuple([value for value in leading if value is not ABSENT]) + more


cdef dict with_owner(dict named, owner):
    return named if owner is ABSENT else {"owner": owner, **named}


def World_one(self, asked=ABSENT, /, *more, owner=ABSENT, **named):
    cdef list found
    if not (asked is ABSENT or more or named):
        found = entities_of(store_of(self, asked), ANYONE if owner is ABSENT else owner)
        if len(found) == 1:
            return found[0]
    return plain.World_one(self, *present((asked,), more), **with_owner(named, owner))


def World_all(self, asked=ABSENT, /, *more, owner=ABSENT, **named):
    if asked is ABSENT or more or named:
        return plain.World_all(self, *present((asked,), more), **with_owner(named, owner))
    return entities_of(store_of(self, asked), ANYONE if owner is ABSENT else owner)[:]


def World_getitem(self, kind):
    store = store_of(self, kind)
    table = PyType_GenericAlloc(<PyTypeObject*><type?>Table, 0)
    put(table, "_store", store)
    return table


def Table_iter(self):
    return living(entities_of(get(self, "_store"), ANYONE))


def living(list entities):
    for entity in entities:
        if get(entity, "alive"):
            yield entity


# The two functions of `tt.math` that games call most.


cdef inline bint is_exact_float(value, double* number) noexcept:
    """Whether that is a float, or an int that one can hold exactly. If so, `number` gets it."""
    cdef int64_t whole
    if type(value) is float:
        number[0] = PyFloat_AS_DOUBLE(value)
        return True
    if is_int64(value, &whole) and -0x20000000000000 <= whole <= 0x20000000000000:
        number[0] = <double>whole
        return True
    return False


def clamp(first=ABSENT, second=ABSENT, third=ABSENT, /, *more, **named):
    cdef double value, low, high
    cdef bint has_bounds = is_exact_float(second, &low) and is_exact_float(third, &high)
    if more or named or not (has_bounds and is_exact_float(first, &value)):
        return plain.clamp(*present((first, second, third), more), **named)
    if value < low:
        return second
    return third if value > high else first


def hypot(first=ABSENT, second=ABSENT, /, *more, **named):
    cdef double x, y
    if more or named or not (is_exact_float(first, &x) and is_exact_float(second, &y)):
        return plain.hypot(*present((first, second), more), **named)
    return sqrt(x * x + y * y)
