# What game code calls most: an entity's fields, and the world's look-ups.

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


cdef Site cells_site


cdef object read_field(entity, name):
    cdef PyObject** all_cells = slot_at(&cells_site, entity, "_cells")
    cdef PyObject* cells = NULL
    cdef char* cell = NULL
    cdef char code
    if all_cells != NULL and all_cells[0] != NULL and type(<object>all_cells[0]) is dict:
        cells = PyDict_GetItem(<object>all_cells[0], name)
    # A test may have put a mock in the field's place.
    cdef PyObject* reader = _PyType_Lookup(Py_TYPE(entity), name) if cells != NULL else NULL
    if reader != NULL and type(<object>reader) is FieldProperty:
        cell = cell_at(<object>cells, integer(entity, "_row"), &code)
    if cell == NULL:
        return read_attribute(entity, name)
    return cell_value(cell, code)


def quicken_reads(type kind not None, *, has_cells=False):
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
    takes = (<dict?>get(self, "_ranges")).get(name)
    if takes is not None:
        cells = (<dict?>get(self, "_cells"))[name]
        if write_as_it_is(cells, integer(self, "_row"), takes, value):
            return
    plain.Entity_setattr(self, name, value)


cdef object store_of(world, kind):
    stores = get(get(world, "_state"), "stores")
    cdef PyObject* store = PyDict_GetItem(stores, kind)
    return stores[kind] if store == NULL else <object>store


def World_tick(self):
    return get(get(self, "_state"), "tick")


def World_dt(self):
    return get(get(self, "_state"), "dt")


# What games call takes any arguments, so that a wrong call gets Python's own error from the plain function.


cdef list asked_for(world, tuple given, dict named):
    """Return the entities, or None unless the arguments are a kind and perhaps an owner."""
    if len(given) != 1 or len(named) != ("owner" in named):
        return None
    return entities_of(store_of(world, given[0]), named["owner"] if named else ANYONE)


def World_one(self, /, *given, **named):
    cdef list found = asked_for(self, given, named)
    if found is None or len(found) != 1:
        return plain.World_one(self, *given, **named)
    return found[0]


def World_all(self, /, *given, **named):
    cdef list found = asked_for(self, given, named)
    return plain.World_all(self, *given, **named) if found is None else found[:]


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


cdef bint are_exact_floats(tuple given, dict named, Py_ssize_t count, double* numbers) noexcept:
    cdef Py_ssize_t place
    if named or len(given) != count:
        return False
    for place in range(count):
        if not is_exact_float(<object>PySequence_Fast_GET_ITEM(given, place), numbers + place):
            return False
    return True


def clamp(*given, **named):
    cdef double[3] numbers  # The value, and the bounds.
    if not are_exact_floats(given, named, 3, numbers):
        return plain.clamp(*given, **named)
    if numbers[0] < numbers[1]:
        return given[1]
    return given[2] if numbers[0] > numbers[2] else given[0]


def hypot(*given, **named):
    cdef double[2] sides
    if not are_exact_floats(given, named, 2, sides):
        return plain.hypot(*given, **named)
    return sqrt(sides[0] * sides[0] + sides[1] * sides[1])
